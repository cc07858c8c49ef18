"""The part of Confluent Schema Registry's documented REST API that a reader uses, served on loopback."""

import base64
import io
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro


class SchemaRegistry:
    """While `status` is set, every request gets it. With `login`, requests need that USER:PASSWORD."""

    def __init__(self, login=None):
        self.status = None
        self._authorization = login and "Basic " + base64.b64encode(login.encode()).decode()
        self._schemas = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, kind="AVRO"):
        """The five bytes that name the schema at the start of a message."""
        # The registry leaves the type out for Avro.
        self._schemas.append(
            {"schema": json.dumps(schema)} | ({} if kind == "AVRO" else {"schemaType": kind})
        )
        return b"\0" + len(self._schemas).to_bytes(4)

    def header(self, prefix):
        """The header's value that names the same schema by its GUID."""
        return b"\1" + uuid.UUID(int=int.from_bytes(prefix)).bytes

    def avro_writer(self, schema):
        prefix, parsed = self.register(schema), fastavro.parse_schema(schema)

        def write(document):
            body = io.BytesIO()
            fastavro.schemaless_writer(body, parsed, document)
            return prefix + body.getvalue()

        return write

    def json_writer(self, schema):
        prefix = self.register(schema, "JSON")
        return lambda document: prefix + json.dumps(document).encode()

    def _answer(self, path, authorization):
        if self.status:
            return self.status, {"error_code": 50001, "message": "Error in the backend data store"}
        if self._authorization not in (None, authorization):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        found = re.match(r"/schemas/(ids|guids)/([-\w]+)", path)
        if not found:
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        number = int(found[2]) if found[1] == "ids" else uuid.UUID(found[2]).int
        if not 1 <= number <= len(self._schemas):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 200, self._schemas[number - 1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, answer = self.server.answer(self.path, self.headers["Authorization"])
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
