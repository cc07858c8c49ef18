"""The index behind the Python API, `dedupe`, the worker and its shards."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.indexing.probing import Prober
from blockboost.indexing.store import DELETED, NEW, UNCHANGED, UPDATED, Store
from blockboost.indexing.verifying import CodeRows, Found, PairLimits, verify
from blockboost.kernels.buckets import HashTable
from blockboost.model import Model

_ALL = 2**62
_DEAD_SHARE = 0.125  # of the live records, at which a sweep begins


@dataclass(frozen=True)
class Changes:
    """What a batch did. Pairs come by row, nearest first."""

    outcomes: np.ndarray  # [row] Outcome
    rows: np.ndarray  # [pair] the batch row of the later record
    left: pa.Array  # [pair] the earlier record's identity
    distance: np.ndarray  # [pair]
    probability: np.ndarray  # [pair]
    evidence: np.ndarray  # [pair, field] 0 missing, 1 agrees, 2 differs
    visited: int  # index entries
    capped: int  # rows that met a bucket's cap
    without_evidence: int  # rows that can match nothing


class Index:
    """Live records by identity, and the codes within δ of a new one. For one thread at a time.

    Pairs depend only on the model and on the live records with their sequences: never on batch size,
    table size or slot numbers, nor on whether the records were applied or loaded.
    """

    def __init__(self, model: Model, window: int = 0) -> None:
        """Under a `window`, records pair only if their times are at most that far apart."""
        self.model, self.window = model, window
        self._limits = PairLimits(model.metric.terms, model.metric.limit(model.delta), model.link, window)
        self._store = Store(model.metric.stored, keeps_times=window > 0)
        self._prober = Prober(model.parts.plan, model.metric.stored)
        self._unsorted = False
        self._last_sequence = -_ALL
        self._sweeping = np.zeros(0, np.uint8)
        self._unswept: list[HashTable] = []
        self._sweep_credit = 0.0

    def __len__(self) -> int:
        return self._store.live

    @property
    def nbytes(self) -> int:
        return self._store.nbytes + sum(table.nbytes for table in self._prober.tables)

    def reserve(self, records: int) -> None:
        """Size the tables for this many records in all, which saves growing them step by step."""
        self._store.identities.table.reserve(records)
        for table in self._prober.tables:
            table.reserve(records // 2)  # missing values and shared keys leave fewer keys than records

    def apply(
        self,
        identities: pa.Array,
        codes: np.ndarray,
        sequences: np.ndarray,
        *,
        times: np.ndarray | None = None,
        deletes: np.ndarray | None = None,
        owned: np.ndarray | None = None,
        probe: bool = True,
    ) -> Changes:
        """Insert, update or delete each row in order, and find its pairs with the records before it.

        A new record gets its `top` nearest, an updated one all within δ. An unchanged one gets none, but
        takes its new sequence and time. With `owned`, every row probes, only those rows are stored, and none
        counts as unchanged.
        """
        batch = self._batch(codes, sequences, times)
        if np.any(np.diff(batch.sequences, prepend=self._last_sequence) <= 0):
            raise BlockBoostError("sequences must rise from one record to the next")
        self.settle()
        return self._apply(identities, batch, deletes, owned, probe)

    def load(
        self,
        identities: pa.Array,
        codes: np.ndarray,
        sequences: np.ndarray,
        *,
        times: np.ndarray | None = None,
        deletes: np.ndarray | None = None,
    ) -> None:
        """Restore records in any order of sequence; the last given for an identity stands."""
        batch = self._batch(codes, sequences, times)
        stored = batch.sequences[~_column(deletes, len(codes), False)]
        self._unsorted |= bool(np.any(np.diff(stored, prepend=self._last_sequence) <= 0))
        self._apply(identities, batch, deletes, None, probe=False)

    def settle(self) -> None:
        """Finish loading. The next probe would do so itself."""
        if self._unsorted and self.model.parts.plan.cap:
            for table in self._prober.tables:
                table.sort_lists(self._store.sequences)
        self._unsorted = False

    def search(self, codes: np.ndarray, *, times: np.ndarray | None = None, exact: bool = False) -> Changes:
        """Each code's `top` nearest, without inserting it. Without times, the window does not apply."""
        batch = self._batch(
            codes, np.full(len(codes), _ALL), np.zeros(len(codes)) if times is None else times
        )
        limits = self._limits._replace(window=0) if times is None else self._limits
        outcomes = np.full(len(codes), NEW, np.uint8)
        return self._changes(batch, outcomes, *self._search(limits, batch, self.model.top, exact))

    def nearest(self, codes: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A bare `search`: the rows, the sequences of their neighbours, and the distances."""
        batch = self._batch(codes, np.full(len(codes), _ALL), None)
        found, _, _ = self._search(self._limits, batch, top, exact=False)
        return found.rows, self._store.sequences[found.slots], self.model.metric.distance(found.differences)

    def holds(self, identities: pa.Array, sequences: np.ndarray) -> np.ndarray:
        """Whether each identity is live, in the version with that sequence."""
        return self._store.holds(identities, sequences)

    def expire(self, before: int) -> pa.Array:
        """Remove the records whose time is before this one, and return their identities, oldest first."""
        slots = np.flatnonzero(self._store.times < before)
        slots = slots[np.argsort(self._store.sequences[slots])]
        identities = self._store.identities.take(slots)
        self._retire(slots, len(slots))
        return identities

    def _batch(self, codes: np.ndarray, sequences: np.ndarray, times: np.ndarray | None) -> CodeRows:
        if times is None and self.window:
            raise BlockBoostError("an index with a window needs the records' times")
        count = len(codes)
        return CodeRows(self.model.check_codes(codes), _column(sequences, count, 0), _column(times, count, 0))

    def _apply(self, identities: pa.Array, batch: CodeRows, deletes: Any, owned: Any, probe: bool) -> Changes:
        count = len(batch.codes)
        if len(identities) != count:
            raise BlockBoostError(f"got {len(identities)} identities for {count} codes")
        deletes = _column(deletes, count, False)
        slots, outcomes, replaced = self._store.admit(
            identities, *batch, deletes, _column(owned, count, True)
        )
        if owned is not None:
            outcomes[outcomes == UNCHANGED] = UPDATED
        max_pairs = probe * np.where(outcomes == NEW, self.model.top, np.where(outcomes == UPDATED, _ALL, 0))
        changes = self._changes(batch, outcomes, *self._probe(self._limits, batch, slots, max_pairs))
        self._last_sequence = int(batch.sequences[~deletes].max(initial=self._last_sequence))
        self._retire(replaced, count)
        return changes

    def _search(self, limits: PairLimits, batch: CodeRows, top: int, exact: bool) -> tuple[Found, int, int]:
        self.settle()
        return self._probe(
            limits, batch, np.full(len(batch.codes), -1), np.full(len(batch.codes), top), exact
        )

    def _probe(
        self,
        limits: PairLimits,
        batch: CodeRows,
        slots: np.ndarray,
        max_pairs: np.ndarray,
        scan: bool = False,
    ) -> tuple[Found, int, int]:
        """The pairs, the entries visited and the rows capped."""
        stored = CodeRows(self._store.rows, self._store.sequences, self._store.times)
        pieces, visited, capped = [Found(*np.empty((3, 0), np.int64))], 0, np.zeros(len(slots), bool)
        if scan or not self._prober.tables:
            pieces += verify(limits, stored, batch, max_pairs, 0, len(slots))
            visited = int(np.maximum(0, len(self) - np.cumsum(slots[::-1] >= 0)[::-1])[max_pairs > 0].sum())
        else:
            for start, stop, ends, candidates in self._prober.run(
                batch.codes, slots, max_pairs > 0, stored.codes, capped
            ):
                pieces += verify(limits, stored, batch, max_pairs, start, stop, ends, candidates)
                visited += int(ends[stop])
        return Found(*map(np.concatenate, zip(*pieces, strict=True))), visited, int(capped.sum())

    def _changes(
        self, batch: CodeRows, outcomes: np.ndarray, found: Found, visited: int, capped: int
    ) -> Changes:
        metric = self.model.metric
        distance = metric.distance(found.differences)
        by_field = metric.by_field(self._store.rows, found.slots, batch.codes, found.rows)
        probability, evidence = self.model.scorer.score(distance, by_field)
        blank = int(np.count_nonzero(~self.model.can_pair(batch.codes) & (outcomes != DELETED)))
        left = self._store.identities.take(found.slots)
        return Changes(outcomes, found.rows, left, distance, probability, evidence, visited, capped, blank)

    def _retire(self, slots: np.ndarray, work: int) -> None:
        """Reclaim dead slots a table at a time, spread over the rows that follow, so that no batch stalls."""
        store = self._store
        store.mark_dead(slots)
        due = max(16, _DEAD_SHARE * store.live)
        if not self._unswept and store.dead_count >= due:
            self._sweeping = store.begin_sweep()
            self._unswept = [*self._prober.tables, store.identities.table]
            self._sweep_credit = 0
        self._sweep_credit += 2 * work * (len(self._prober.tables) + 1) / due
        while self._unswept and self._sweep_credit >= 1:
            self._sweep_credit -= 1
            newer = np.zeros(store.slots // 8 + 1 - len(self._sweeping), np.uint8)
            self._unswept.pop().sweep(np.concatenate([self._sweeping, newer]))
            if not self._unswept:
                store.release(self._sweeping)


def _column(values: Any, count: int, default: int | bool) -> np.ndarray:
    """A fresh array of one type, so that kernels are compiled once."""
    column = np.full(count, default) if values is None else np.array(values, type(default))
    if column.shape != (count,):
        raise BlockBoostError(f"got {column.size} values for {count} codes")
    return column
