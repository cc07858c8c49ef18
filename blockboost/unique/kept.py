"""The live records that were kept, by identity and by digest.

Each distinct digest has a number, and the kept records with one digest form a doubly linked list. That list
is nearly always one record long, but updates can make kept records equal. Numbers and slots count from 1
here, and 0 is none.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from blockboost.kernels import arrow, pages
from blockboost.kernels.compiling import kernel, step
from blockboost.kernels.identities import Identities
from blockboost.unique.digests import Rule

# What must be stored of a record, for a later process to go on.
SAVED = np.dtype(
    [
        ("digest", "<i8", 2),  # zero if nothing is remembered
        ("original", "<i8", 2),  # if a probability dropped it, the digest of the record that it duplicates
        ("message", "<i8"),  # a number that the caller gave the last of its messages that was kept
    ]
)
_RECORD = np.dtype(
    [(name, "i4") for name in ("digest", "original", "previous", "next")]
    + [("time", "i8"), ("message", "i8")]
)
_BY_PROBABILITY = int(Rule.UNIQUE_PROBABILITY)
_MAX_WALK = 16  # records of one digest to check for one within the window


class _Rows(NamedTuple):
    slots: np.ndarray
    digests: np.ndarray  # 0 for a delete
    times: np.ndarray
    messages: np.ndarray
    window: int


@step
def _is_kept(records: np.ndarray, slot: int) -> bool:
    return records[slot].digest != 0 and records[slot].original == 0


@step
def _remember(records: np.ndarray, heads: np.ndarray, slot: int, digest: int, original: int) -> None:
    record = records[slot]
    if _is_kept(records, slot):
        records[record.next].previous = record.previous
        if record.previous:
            records[record.previous].next = record.next
        else:
            heads[record.digest] = record.next
    record.digest, record.original = digest, original
    if _is_kept(records, slot):
        record.previous, record.next = 0, heads[digest]
        records[record.next].previous = heads[digest] = slot


@step
def _within_window(records: np.ndarray, slot: int, rows: _Rows, row: int) -> int:
    """The first record from `slot` on in its list that is near enough in time, or 0. Newer come first."""
    for _ in range(_MAX_WALK):
        if not slot or not rows.window or abs(records[slot].time - rows.times[row]) <= rows.window:
            return slot
        slot = records[slot].next
    return 0


@kernel
def _judge(
    records: np.ndarray,
    heads: np.ndarray,
    rows: _Rows,
    pair_rows: np.ndarray,
    pair_slots: np.ndarray,
    rules: np.ndarray,
    originals: np.ndarray,
) -> None:
    """Set each row's original, and its rule to the one that dropped it. `pair_rows` ascend."""
    stop = 0
    for row in range(len(rules)):
        slot, digest, start = rows.slots[row], rows.digests[row], stop
        while stop < len(pair_rows) and pair_rows[stop] == row:
            stop += 1
        record, original = records[slot], 0
        holder = _within_window(records, heads[digest], rows, row)
        if _is_kept(records, slot):
            # Readers hold this record, so they must get every change to it, even one into a copy.
            is_recent = not rows.window or abs(record.time - rows.times[row]) <= rows.window
            original = slot if rules[row] and record.digest == digest and is_recent else 0
        elif rules[row] and holder:
            original = holder
            _remember(records, heads, slot, 0, 0)
        elif digest:
            if record.digest == digest:
                original = _within_window(records, heads[record.original], rows, row)
            for pair in range(start, stop):
                if not original and _is_kept(records, pair_slots[pair]):
                    original = pair_slots[pair]
            if original:
                rules[row] = _BY_PROBABILITY
                _remember(records, heads, slot, digest, records[original].digest)
        originals[row], record.time = original, rows.times[row]
        if not original:
            rules[row], record.message = 0, rows.messages[row]
            _remember(records, heads, slot, digest, 0)


@kernel
def _remember_all(
    records: np.ndarray, heads: np.ndarray, slots: np.ndarray, digests: np.ndarray, originals: np.ndarray
) -> None:
    for row in range(len(slots)):
        _remember(records, heads, slots[row], digests[row], originals[row])


class KeptRecords:
    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._identities, self._digests = Identities(), Identities()
        self._records, self._heads = pages.Growing(_RECORD), pages.Growing(np.int32)
        self._next_compaction = 1000

    def __len__(self) -> int:
        records, _ = self._arrays()
        return int(np.count_nonzero((records["digest"] > 0) & (records["original"] == 0)))

    def judge(
        self,
        identities: pa.Array,
        digests: np.ndarray,
        rules: np.ndarray,
        pairs: tuple[np.ndarray, pa.Array],
        times: np.ndarray,
        messages: np.ndarray,
        window: int,
    ) -> tuple[np.ndarray, pa.Array]:
        """Each row's `Rule`, and the identities that the dropped rows duplicate. A zero digest deletes.

        `pairs` are ascending rows, each with an identity that the row duplicates if that record is kept.
        """
        self._compact()
        slots, numbers = self._identities.add(identities) + 1, self._numbers_for(digests)
        rows = _Rows(slots, numbers, np.array(times, int), np.array(messages, int), window)
        pair_rows, pair_slots = np.array(pairs[0], int), self._identities.find(pairs[1]) + 1
        rules, originals = np.array(rules, np.uint8), np.empty(len(rules), np.int64)
        _judge(*self._arrays(), rows, pair_rows, pair_slots, rules, originals)
        return rules, self._identities.take(originals[originals > 0] - 1).cast(pa.string())

    def expire(self, before: int) -> None:
        records, heads = self._arrays()
        slots = np.flatnonzero((records["time"] < before) & (records["digest"] > 0))
        _remember_all(records, heads, slots, *np.zeros((2, len(slots)), np.int64))

    def saved_of(self, identities: pa.Array) -> np.ndarray:
        return _saved(self._arrays()[0][self._identities.find(identities) + 1], self._digests)

    def load(self, identities: pa.Array, saved: np.ndarray, times: np.ndarray) -> None:
        """Take in what `saved_of` gave, from the oldest record on."""
        known = np.flatnonzero(saved["digest"][:, 0])
        slots, saved = self._identities.add(arrow.take(identities, known)) + 1, saved[known]
        numbers = self._numbers_for(saved["digest"]), self._numbers_for(saved["original"])
        records, heads = self._arrays()
        _remember_all(records, heads, slots, *numbers)
        records["time"][slots], records["message"][slots] = times[known], saved["message"]

    def _numbers_for(self, digests: np.ndarray) -> np.ndarray:
        numbers, known = np.zeros(len(digests), np.int64), np.flatnonzero(digests[:, 0])
        numbers[known] = self._digests.add(arrow.binary_of_rows(digests[known])) + 1
        return numbers

    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The records by slot, and the first kept record of each digest."""
        return self._records.first(1 + len(self._identities)), self._heads.first(1 + len(self._digests))

    def _compact(self) -> None:
        """Give back the memory of forgotten records and digests, once they are a third of all."""
        size = max(len(self._identities), len(self._digests))
        if size < self._next_compaction:
            return
        identities, digests, (records, _) = self._identities, self._digests, self._arrays()
        slots = np.flatnonzero(records["digest"])
        if size > 1.5 * (len(slots) + np.count_nonzero(records["original"][slots])):
            self._clear()
            for some in arrow.in_parts(slots[np.argsort(records["time"][slots], stable=True)]):
                self.load(identities.take(some - 1), _saved(records[some], digests), records["time"][some])
        self._next_compaction = 1000 + int(1.2 * max(len(self._identities), len(self._digests)))


def _saved(records: np.ndarray, digests: Identities) -> np.ndarray:
    saved = np.zeros(len(records), SAVED)
    for name in ("digest", "original"):
        known = np.flatnonzero(records[name])
        saved[name][known] = arrow.rows_of_binary(digests.take(records[name][known] - 1), np.int64).reshape(
            -1, 2
        )
    saved["message"] = records["message"] * ((records["digest"] > 0) & (records["original"] == 0))
    return saved
