"""A broker that wants TLS with a client certificate, a SASL login, and rights for that login."""

import base64
import contextlib
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType

from tests.kafka.broker import Cluster

PASSWORD = "correct-horse"
_SECURITY = "org.apache.kafka.common.security"


def make_certificate(folder, name):
    """A self-signed certificate for loopback: its file, and one that also holds its key."""
    certificate, both = folder / f"{name}.crt", folder / f"{name}.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", both, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    both.write_text(both.read_text() + certificate.read_text())
    return certificate, both


class SecuredCluster(Cluster):
    """`listener_bootstrap` is the secured address. The harness itself uses the open one, with every right."""

    def __init__(self, folder):
        self._authority, broker = make_certificate(folder, "broker")
        trusted, self._client = make_certificate(folder, "client")
        own = "listener.name.sasl_ssl."
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": broker,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": trusted,
            f"{own}ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN,OAUTHBEARER",
            f"{own}scram-sha-512.sasl.jaas.config": f"{_SECURITY}.scram.ScramLoginModule required;",
            f"{own}plain.sasl.jaas.config": f"{_SECURITY}.plain.PlainLoginModule required "
            f'user_ann="{PASSWORD}" user_bob="{PASSWORD}";',
            f"{own}oauthbearer.sasl.jaas.config": f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";',
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        scram = ["--add-scram", f"SCRAM-SHA-512=[name=ann,password={PASSWORD}]"]
        super().__init__(folder, settings=settings, listener="SASL_SSL", format_arguments=scram)

    def login(self):
        """librdkafka's settings for the user ann."""
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self._authority),
            "ssl.certificate.location": str(self._client),
            "ssl.key.location": str(self._client),
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": "ann",
            "sasl.password": PASSWORD,
        }

    def allow(self, user, resource_type, prefix, operations):
        rules = [
            AclBinding(
                resource_type,
                prefix,
                ResourcePatternType.PREFIXED,
                f"User:{user}",
                "*",
                AclOperation[operation],
                AclPermissionType.ALLOW,
            )
            for operation in operations
        ]
        for answer in self.admin.create_acls(rules).values():
            answer.result()


@contextlib.contextmanager
def token_endpoint(user):
    """The URL of an OAuth server that gives anyone an unsigned token, which this broker accepts."""
    claims = {"sub": user, "iat": int(time.time()) - 60, "exp": int(time.time()) + 3600}
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)]
    body = b'{"access_token": "%b.%b."}' % tuple(part.rstrip(b"=") for part in parts)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()
