"""Things that happen now and then: a timer, and the report of progress on long work."""

import logging
import time
from datetime import timedelta

log = logging.getLogger(__name__)

_REPORT_SECONDS = 10.0


class Every:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = time.monotonic()

    def due(self) -> bool:
        now = time.monotonic()
        if now - self._last < self._seconds:
            return False
        self._last = now
        return True


class ProgressReport:
    """Logs the work left and the time that it will take, while there is more than a moment of it."""

    def __init__(self, doing: str) -> None:
        self._doing = doing
        self._last: tuple[float, int, int] | None = None

    def update(self, done: int, left: int) -> None:
        now = time.monotonic()
        then, done_then, left_then = self._last = self._last or (now, done, left)
        if now - then < _REPORT_SECONDS:
            return
        self._last = (now, done, left)
        rate, gain = (done - done_then) / (now - then), (left_then - left) / (now - then)
        if left > max(rate, 1000):
            outlook = f"about {timedelta(seconds=round(left / gain))} to go" if gain > 0 else "not gaining"
            log.info(f"{self._doing}: {done:,} done, {left:,} left, {rate:,.0f} a second, {outlook}")
