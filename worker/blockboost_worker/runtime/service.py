"""What the worker, the hasher and the resolver share: the run loop, and the process around it."""

import contextlib
import gc
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod

from blockboost import BlockBoostError
from blockboost_worker.runtime.health import HEALTH
from blockboost_worker.runtime.logs import start_logging
from blockboost_worker.settings.application import ServiceSettings

# An idle process still commits this often, which is how it learns that it was fenced.
HEARTBEAT_SECONDS = 2.0


class Stopped(Exception):
    """The process was asked to stop while it waited."""


class Service(ABC):
    """`run` returns once `stop` is set and all that was applied is committed."""

    def __init__(self, stop: threading.Event | None) -> None:
        self.stop = stop or threading.Event()
        self.ready = threading.Event()
        """Set once the start is over, and for as long as messages are being taken."""
        self.last_turn = time.monotonic()
        self.committed = 0
        """Messages that are done. For all but a hasher, it counts from the application's first."""

    def run(self) -> None:
        HEALTH.watch(self)
        with contextlib.suppress(Stopped), contextlib.ExitStack() as stack:
            self._start(stack)
            stack.callback(self.ready.clear)
            self.ready.set()
            try:
                while not self.stop.is_set():
                    self.last_turn = time.monotonic()
                    self._turn()
            except (Stopped, BlockBoostError):
                self._finish()
                raise
            self._finish()

    @abstractmethod
    def _start(self, stack: contextlib.ExitStack) -> None:
        """Connect and restore. What must be closed goes on the stack."""

    @abstractmethod
    def _turn(self) -> None:
        """Take one batch, or wait a moment for one. Raising `Stopped` ends the run."""

    @abstractmethod
    def _finish(self) -> None:
        """Wait until the work so far is committed."""


def log_and_catch_signals() -> threading.Event:
    """Returns the event that SIGTERM and Ctrl-C set."""
    start_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def prepare_process(settings: ServiceSettings) -> threading.Event:
    """Start the logs and the metrics port. Returns the event that asks the process to stop."""
    stop = log_and_catch_signals()
    if settings.metrics_port:
        from blockboost_worker.runtime.monitoring import MetricsServer

        MetricsServer(settings.metrics_host, settings.metrics_port, HEALTH)
    # A batch is many short-lived objects with no cycles, and threads hand it on many times a second.
    gc.set_threshold(100_000)
    sys.setswitchinterval(0.001)
    return stop
