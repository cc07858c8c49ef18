"""The metrics port: `/metrics`, `/healthz` and `/readyz`."""

import socket
import socketserver
import threading
from http import HTTPStatus
from typing import Any

from prometheus_client import MetricsHandler

from blockboost import BlockBoostError
from blockboost_worker.runtime.health import Health


class _Handler(MetricsHandler):
    server: "MetricsServer"
    timeout = 10

    def do_GET(self) -> None:
        checks = {"/healthz": self.server.health.why_unhealthy, "/readyz": self.server.health.why_unready}
        path = self.path.partition("?")[0]
        if path == "/metrics":
            super().do_GET()
        elif path not in checks:
            self._answer(HTTPStatus.NOT_FOUND, "try /metrics, /healthz or /readyz")
        elif problem := checks[path]():
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, problem)
        else:
            self._answer(HTTPStatus.OK, "ok")

    def _answer(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())


class MetricsServer(socketserver.ThreadingTCPServer):
    """Serves on threads of its own from the moment that it is made."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, health: Health) -> None:
        self.health = health
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise BlockBoostError(f"cannot serve metrics on {host} port {port}: {error.strerror}") from None
        threading.Thread(target=self.serve_forever, name="metrics", daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A scraper that hangs up early is not worth a traceback in the log."""
