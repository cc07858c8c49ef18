"""Puts the ledgers and events of all shards back into the one order in which messages were applied."""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blockboost import BlockBoostError
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader, offset_of
from blockboost_worker.resolver.pairs import REMEDY, PairReader
from blockboost_worker.stored.ledger import LedgerEntry, decode_entry
from blockboost_worker.stored.resolver_checkpoint import Cursor

_ENTRIES_PER_POLL = 200


@dataclass(frozen=True)
class LedgerBatch:
    """Consecutive messages with their pairs, and then perhaps an expiry."""

    rows: pa.RecordBatch
    pairs: pa.Table
    expired_before: int | None
    cursor: Cursor


class LedgerMerger:
    def __init__(self, app: Application, cursor: Cursor, least_probability: float) -> None:
        self._app, self._done = app, cursor.sequence
        self._ledger = TopicReader(app, app.topics.ledger, [0], {0: cursor.ledger_offset}, remedy=REMEDY)
        self._pairs = PairReader(app, cursor.event_offsets, cursor.sequence, least_probability)
        # By shard, each with its offset.
        self._waiting: dict[int, deque[tuple[int, LedgerEntry]]] = defaultdict(deque)
        self.window = 0
        """The worker's, as of the newest ledger entry read."""
        self._reached: dict[int, list[int]] = {}  # by generation and shard

    def close(self) -> None:
        self._ledger.close()
        self._pairs.close()

    def lag(self) -> int:
        """About how many ledger entries are still to be applied."""
        return self._ledger.remaining(self._ledger.ends(committed=True)) + sum(
            map(len, self._waiting.values())
        )

    def next(self, most: int) -> LedgerBatch | None:
        """Up to `most` further messages that every shard has committed. It waits only a moment for some."""
        while self._committed() - self._done < most and self._read_ledger():
            self._app.pause(0)
        committed = self._committed()
        through = self._first_expiry(min(committed, self._done + most))
        parts, expired_before = self._take_rows(through)
        if through == self._done and expired_before is None:
            return None
        if sum(map(len, parts)) != through - self._done:
            raise BlockBoostError(
                f"{self._app.topics.ledger} lacks messages after sequence {self._done}: {REMEDY}"
            )
        rows = pa.concat_batches(parts)
        if len(self._waiting) > 1:
            rows = rows.sort_by("sequence")

        self._pairs.follow_partitions()
        shards = next((len(each) for each in self._reached.values() if min(each) >= through), 1)
        pairs = self._pairs.take(through, committed, shards)
        self._done = through
        offsets = [entries[0][0] for entries in self._waiting.values() if entries]
        cursor = Cursor(through, min(offsets, default=self._ledger.offsets[0]), self._pairs.offsets())
        return LedgerBatch(rows, pairs, expired_before, cursor)

    def _committed(self) -> int:
        """A generation begins only when all shards of the one before have stopped at one sequence."""
        return max([self._done, *map(min, self._reached.values())])

    def _read_ledger(self) -> bool:
        """Returns whether more entries are ready and would help; behind a shard that is down, none would."""
        messages, before = self._ledger.poll(_ENTRIES_PER_POLL), self._committed()
        for message in messages:
            entry = decode_entry(message.value() or b"")
            header, self.window = entry.header, entry.header.window
            self._reached.setdefault(header.generation, [-1] * header.shards)[header.shard] = (
                header.last_sequence
            )
            if header.last_sequence >= self._done:
                self._waiting[header.shard].append((offset_of(message), entry))
        return len(messages) == _ENTRIES_PER_POLL and self._committed() > before

    def _first_expiry(self, through: int) -> int:
        """The sequence after which records next expire, if that comes before `through`."""
        for entries in self._waiting.values():
            for _, entry in entries:
                if entry.header.last_sequence > through:
                    break
                if entry.header.expired_before is not None:
                    through = entry.header.last_sequence
        return through

    def _take_rows(self, through: int) -> tuple[list[pa.RecordBatch], int | None]:
        parts, expiries = [], []
        for entries in self._waiting.values():
            while entries:
                _, entry = entries[0]
                start, stop = np.searchsorted(
                    as_numpy(entry.rows["sequence"]), [self._done, through], "right"
                )
                parts.append(entry.rows[start:stop])
                if entry.header.last_sequence > through:
                    break
                entries.popleft()
                expiries.append(entry.header.expired_before)
        return parts, max((time for time in expiries if time is not None), default=None)
