"""What every long-running command does around its loop: logs, signals and the metrics port."""

import gc
import signal
import sys
import threading

from blockboost_worker.health import HEALTH
from blockboost_worker.logs import start_logging
from blockboost_worker.stream.settings import ServiceSettings


def log_and_catch_signals() -> threading.Event:
    """Returns the event that SIGTERM and Ctrl-C set."""
    start_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def start_service(settings: ServiceSettings) -> threading.Event:
    """Returns the event that asks the process to stop. Give the loop to `HEALTH.watch` before running it."""
    stop = log_and_catch_signals()
    if settings.metrics_port:
        from blockboost_worker.monitoring import MetricsServer

        MetricsServer(settings.metrics_host, settings.metrics_port, HEALTH)
    # A batch is many short-lived objects with no cycles, and threads hand it on many times a second.
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.001)
    return stop
