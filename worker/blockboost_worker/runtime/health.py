"""Whether this process is alive and ready, for `/healthz`, `/readyz` and the gauge of readiness.

A restart costs a restore, so only a loop that hangs is unhealthy. Waiting for Kafka, for records to train
on or for other shards is healthy, and only makes the process unready.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from blockboost_worker.runtime.service import Service

STALL_SECONDS = 300
_OUTAGE_SECONDS = 15


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._loop: Service | None = None
        self._last_wait, self._last_outage = clock(), -math.inf

    def watch(self, loop: "Service") -> None:
        self._loop = loop

    def note_wait(self) -> None:
        """The caller waits on purpose. Only the loop's thread counts, or a helper would hide its hanging."""
        if threading.current_thread() is threading.main_thread():
            self._last_wait = self._clock()

    def note_outage(self) -> None:
        """Kafka has not answered some thread, which the loop may be waiting for."""
        self._last_outage = self._clock()

    def why_unhealthy(self) -> str | None:
        last_sign = max(self._last_wait, self._last_outage, self._loop.last_turn if self._loop else -math.inf)
        seconds = self._clock() - last_sign
        return f"the loop has not turned for {seconds:.0f} s" if seconds > STALL_SECONDS else None

    def why_unready(self) -> str | None:
        if self._loop and self._loop.stop.is_set():
            return "stopping"
        if self._clock() - self._last_outage < _OUTAGE_SECONDS:
            return "waiting for Kafka"
        if not (self._loop and self._loop.ready.is_set()):
            return "starting, training or restoring"
        return self.why_unhealthy()


HEALTH = Health()
