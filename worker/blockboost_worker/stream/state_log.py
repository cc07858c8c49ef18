"""A worker's log of segments. It grows at its end, and is cleaned from its beginning.

To clean a segment, those of its rows that the index still holds are written again at the end, and the segment
gets a tombstone. A delete's row can go then too, since all that it deleted lay before it.
"""

import time
from collections.abc import Iterator
from copy import copy

from blockboost import Index
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import offset_of
from blockboost_worker.kafka.writes import Write
from blockboost_worker.own_topics.state import SegmentReader, read_log
from blockboost_worker.runtime import metrics
from blockboost_worker.stored.checkpoint import StateLog
from blockboost_worker.stored.state import (
    SEGMENT_BYTES,
    StateRows,
    pack_segments,
    segment_key,
    unpack_segments,
)

ROWS_PER_LIVE_RECORD = 1.5
SPARE_ROWS = 1000
_DELETE_WEIGHT = 1 / 8  # of a record's row, since it has no values to store or to hash
# Cleaning reads this many bytes for each one added, which outruns the growth even where all rows are live.
_PACE = 4
_BEHIND = 1.2  # times the rows allowed
_MAX_SEGMENTS_AT_ONCE = 2000
_FETCH_SECONDS = 0.05
_MIN_BYTES_PER_SECOND = 2e6
_SAVED_SECONDS = 0.25
# Shares of the erasure delay. The rest of it is the broker's: see kafka/topics.py.
WAIT_TO_ERASE, _TIME_TO_ERASE = 1 / 8, 1 / 16


class LogWriter:
    """It changes `log`, so its writes must be submitted with the checkpoint that holds `log`."""

    def __init__(self, app: Application, generation: int, shard: int, log: StateLog) -> None:
        self._app, self._generation, self._shard, self._log = app, generation, shard, log
        self._reader: SegmentReader | None = None
        self._added_bytes, self._credit, self._earned_until = 0, 0.0, time.monotonic()

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def read(self, doing: str) -> Iterator[StateRows]:
        """The log as it is now, for any thread. It must be committed, and not be cleaned meanwhile."""
        return read_log(self._app, self._generation, self._shard, copy(self._log), doing)

    def start_afresh(self) -> Write:
        """Give up whatever the log holds."""
        log, place = self._log, (self._app.topics.state, self._shard)
        log.offset, log.records, log.deletes, log.size = self._app.cluster.ends([place])[place], 0, 0, 0
        return self._drop_before(log.end)

    def append(self, rows: StateRows, replaces: bool = False) -> Write:
        """`replaces` says that earlier rows are now dead, whose values must be erased."""
        log, segments = self._log, pack_segments(rows)
        if replaces and log.dead_since is None:
            log.dead_since = time.time()
        self._count(rows, segments, 1)
        self._added_bytes += sum(map(len, segments))
        log.end += len(segments)
        return self._write(segments, log.end - len(segments))

    def clean(self, index: Index) -> list[Write]:
        """One short step, if any is due. `index` must hold just the log's live records."""
        log, delay = self._log, self._app.settings.erasure_delay.total_seconds()
        if log.dead_since is not None and time.time() - log.dead_since > WAIT_TO_ERASE * delay:
            log.dead_since, log.erase_before = None, log.end
        rows, allowed = (
            log.records + _DELETE_WEIGHT * log.deletes,
            ROWS_PER_LIVE_RECORD * len(index) + SPARE_ROWS,
        )
        self._earn(max(_MIN_BYTES_PER_SECOND, log.size / (_TIME_TO_ERASE * delay)), rows > allowed)
        budget = self._credit * (self._credit >= SEGMENT_BYTES)
        if log.first >= log.erase_before:
            # Going further than needed would write rows again that are soon to die, as under a window.
            budget = min(budget, log.size * (rows - allowed) / max(1, rows))
        # Only where it has fallen behind does it hold up the input, by waiting for segments to arrive.
        timeout = _FETCH_SECONDS if rows > _BEHIND * allowed and self._added_bytes > SEGMENT_BYTES else 0
        writes = []
        if budget > 0 and (segments := self._oldest(budget, timeout)):
            oldest = unpack_segments(segments)
            self._count(oldest, segments, -1)
            self._credit -= sum(map(len, segments))
            writes = [self.append(oldest.live_in(index)), self._drop_before(log.first + len(segments))]
        self._added_bytes = 0
        metrics.STATE_ROWS.set(log.records + log.deletes)
        return writes

    def _earn(self, rate: float, is_too_long: bool) -> None:
        """The credit is the bytes that may be cleaned now. Going faster would only delay the input."""
        before, self._earned_until = self._earned_until, time.monotonic()
        most = max(SEGMENT_BYTES, rate * _SAVED_SECONDS)
        self._credit = min(most, self._credit + rate * (self._earned_until - before))
        self._credit += _PACE * self._added_bytes * is_too_long

    def _oldest(self, budget: float, timeout: float) -> list[bytes]:
        """Up to about this many bytes. It stops at the first that does not arrive in time."""
        log, segments = self._log, list[bytes]()
        self._reader = self._reader or SegmentReader(self._app, self._generation, self._shard, log)
        for _ in range(_MAX_SEGMENTS_AT_ONCE):
            if budget <= 0 or not (messages := self._reader.take_one(timeout)):
                break
            segments += self._reader.segments_among(messages, log.end)
            log.offset = offset_of(messages[-1]) + 1
            budget -= len(messages[-1])
        return segments

    def _count(self, rows: StateRows, segments: list[bytes], sign: int) -> None:
        self._log.size += sign * sum(map(len, segments))
        deletes = int(rows.deletes.sum())
        self._log.records += sign * (len(rows) - deletes)
        self._log.deletes += sign * deletes

    def _drop_before(self, number: int) -> Write:
        first, self._log.first = self._log.first, number
        return self._write([None] * (number - first), first)

    def _write(self, values: list[bytes] | list[None], first: int) -> Write:
        keys = [segment_key(self._generation, self._shard, first + at) for at in range(len(values))]
        return Write(self._app.topics.state, values, keys, [self._shard] * len(keys))
