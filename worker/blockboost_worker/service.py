"""What every long-running command does around its loop: logs, signals and the metrics port."""

import gc
import logging
import signal
import sys
import threading

from blockboost.errors import BlockBoostError
from blockboost_worker.stream.settings import ReadingSettings


def log_and_catch_signals() -> threading.Event:
    """Returns the event that SIGTERM and Ctrl-C set."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def start_service(settings: ReadingSettings) -> threading.Event:
    """Returns the event that asks the process to stop."""
    from prometheus_client import start_http_server

    stop = log_and_catch_signals()
    if settings.metrics_port:
        try:
            start_http_server(settings.metrics_port, settings.metrics_host)
        except OSError as error:
            raise BlockBoostError(f"cannot serve metrics on port {settings.metrics_port}: {error}") from None
    # A batch is many short-lived objects with no cycles, and threads hand it on many times a second.
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.001)
    return stop
