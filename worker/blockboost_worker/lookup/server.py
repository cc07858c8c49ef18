"""`POST /lookup`: the live records that a record would pair with. Nothing is stored."""

import hmac
import logging
import threading
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from waitress.server import create_server

from blockboost import BlockBoostError
from blockboost_worker.lookup.search import Query
from blockboost_worker.messages.reader import MAX_PAYLOAD_BYTES
from blockboost_worker.runtime import metrics
from blockboost_worker.settings.lookup import LookupSettings, is_loopback
from blockboost_worker.stream.worker import Worker

_TIMEOUT_SECONDS = 5
_EXTRA_HEADERS = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", "Bearer")],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "POST")],
    HTTPStatus.SERVICE_UNAVAILABLE: [("Retry-After", "1")],
}


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        self.status, self.reason = status, reason


class _Endpoint:
    def __init__(self, worker: Worker, token: bytes) -> None:
        self._worker, self._token = worker, token

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        try:
            self._admit(request)
            with metrics.LOOKUP_SECONDS.time():
                status, answer = HTTPStatus.OK, self._search(request)
        except _Refusal as refusal:
            status, answer = refusal.status, {"error": refusal.reason}
        except BlockBoostError as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        headers = [("Content-Type", "application/json"), *_EXTRA_HEADERS.get(status, [])]
        start(f"{status.value} {status.phrase}", headers)
        return [msgspec.json.encode(answer) + b"\n"]

    def _admit(self, request: WSGIEnvironment) -> None:
        if self._token:
            scheme, _, token = request.get("HTTP_AUTHORIZATION", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode("latin-1"), self._token):
                raise _Refusal(HTTPStatus.UNAUTHORIZED, "send the header Authorization: Bearer TOKEN")
        # A web page can make a browser call loopback, but only under the page's own name or with an Origin.
        elif "HTTP_ORIGIN" in request or not is_loopback(_host_name(request.get("HTTP_HOST", "localhost"))):
            raise _Refusal(HTTPStatus.FORBIDDEN, "without --lookup-token, only local programs are answered")
        if request["PATH_INFO"] != "/lookup":
            raise _Refusal(HTTPStatus.NOT_FOUND, "try POST /lookup")
        if request["REQUEST_METHOD"] != "POST":
            raise _Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "POST the record as a JSON object")

    def _search(self, request: WSGIEnvironment) -> dict[str, Any]:
        topic = dict(parse_qsl(request.get("QUERY_STRING", ""))).get("topic")
        query = Query.parse(request["wsgi.input"].read(), topic, self._worker.settings)
        if not self._worker.ready.is_set():
            raise _Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the worker is starting or stopping")
        answer = self._worker.between_batches(query.answer)
        try:
            return answer.result(_TIMEOUT_SECONDS)
        except TimeoutError:
            answer.cancel()
            raise _Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the worker is waiting for Kafka") from None


def serve_lookups(worker: Worker, settings: LookupSettings) -> None:
    """Serves on threads of its own until the process ends."""
    if (worker.settings.shards or 1) > 1:
        raise BlockBoostError(
            "a shard holds only some of the records, so --lookup-port needs a single worker"
        )
    host, port = settings.lookup_host, settings.lookup_port
    try:
        server = create_server(
            _Endpoint(worker, settings.token),
            host=host,
            port=port,
            max_request_body_size=MAX_PAYLOAD_BYTES,
            ident="blockboost",
        )
    except (OSError, ValueError) as error:
        raise BlockBoostError(f"cannot serve look-ups on {host} port {port}: {error}") from None
    # It warns of every request that has to queue.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    threading.Thread(target=server.run, name="lookups", daemon=True).start()


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
