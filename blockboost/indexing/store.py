"""The live records: a slot each for the code, sequence, time and identity."""

from enum import IntEnum

import numpy as np
import pyarrow as pa

from blockboost.kernels import pages
from blockboost.kernels.code_layout import ALIVE, LOWER, SOURCE
from blockboost.kernels.compiling import kernel
from blockboost.kernels.identities import Identities, Lookups, find_entry, set_entry
from blockboost.kernels.simd import get, put


class Outcome(IntEnum):
    """What a row did to the index. The ledger stores these numbers."""

    NEW = 0
    UPDATED = 1
    UNCHANGED = 2
    DELETED = 3


NEW, UPDATED, UNCHANGED, DELETED = map(int, Outcome)


@kernel
def _admit(
    table: Lookups,
    codes: np.ndarray,
    deletes: np.ndarray,
    owned: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    outcomes: np.ndarray,
    replaced: np.ndarray,
) -> None:
    """Store each row's code in its slot (-1 for none), and end the life of the slot that had its identity."""
    width = rows.shape[1]
    for row in range(len(slots)):
        outcomes[row], replaced[row] = DELETED if deletes[row] else NEW, -1
        if not owned[row]:
            continue
        slot, place = slots[row], find_entry(table, row)
        old = table.entries[place] & LOWER
        if table.entries[place] and rows[old, SOURCE] >> 32 == ALIVE:
            rows[old, SOURCE] &= LOWER
            differing = 0
            for word in range(width):
                differing |= rows[old, word] ^ codes[row, word]
            rows[old, SOURCE] |= row << 32
            replaced[row] = old
            if not deletes[row]:
                outcomes[row] = UPDATED if differing else UNCHANGED
        if slot >= 0:
            set_entry(table, row, place, slot)
            for word in range(width):
                put(rows, slot * width + word, get(codes, row * codes.shape[1] + word))
            rows[slot, SOURCE] = rows[slot, SOURCE] & LOWER | ALIVE << 32


class Store:
    """A slot is written once. An update takes a new one, and the old is free again after a sweep."""

    def __init__(self, width: int, keeps_times: bool) -> None:
        self.width, self._keeps_times = width, keeps_times
        self.slots = 0  # ever used
        self.live = 0
        self.identities, self._rows = Identities(), pages.Growing(np.int64)
        self._sequences, self._times = pages.Growing(np.int64), pages.Growing(np.int64)
        self._free = np.empty(0, np.int32)
        self._dead = pages.Growing(bool)  # awaiting a sweep
        self.dead_count = 0

    @property
    def rows(self) -> np.ndarray:
        return self._rows.array[: self.slots * self.width].reshape(-1, self.width)

    @property
    def sequences(self) -> np.ndarray:
        return self._sequences.array[: self.slots]

    @property
    def times(self) -> np.ndarray:
        return self._times.array[: self.slots * self._keeps_times]

    @property
    def nbytes(self) -> int:
        per_slot = 8 * (self.width + 2 + self._keeps_times)
        return self.slots * per_slot + self._free.nbytes + self.identities.nbytes

    def admit(
        self,
        identities: pa.Array,
        codes: np.ndarray,
        sequences: np.ndarray,
        times: np.ndarray,
        deletes: np.ndarray,
        owned: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's slot (-1 for none) and outcome, and the slots to `mark_dead` after probing."""
        stored = np.flatnonzero(owned & ~deletes)
        table = self.identities.prepare(identities, len(stored), self.slots + len(stored))
        slots = np.full(len(codes), -1, np.int64)
        slots[stored] = taken = self._take_slots(len(stored))
        self.sequences[taken] = sequences[stored]
        if self._keeps_times:
            self.times[taken] = times[stored]
        outcomes, replaced = np.empty(len(codes), np.uint8), np.empty(len(codes), np.int64)
        _admit(table, codes, deletes, owned, slots, self.rows, outcomes, replaced)
        return slots, outcomes, replaced[replaced >= 0]

    def holds(self, identities: pa.Array, sequences: np.ndarray) -> np.ndarray:
        slots = self.identities.find(identities)
        known = slots >= 0
        slots = slots[known]
        known[known] = (self.rows[slots, SOURCE] >> 32 == ALIVE) & (self.sequences[slots] == sequences[known])
        return known

    def mark_dead(self, slots: np.ndarray) -> None:
        self.rows[slots, SOURCE] &= LOWER
        if self._keeps_times:
            self.times[slots] = np.iinfo(np.int64).max  # never to expire again
        self._dead.array[slots] = True
        self.dead_count += len(slots)
        self.live -= len(slots)

    def begin_sweep(self) -> np.ndarray:
        """A bit per slot, set for those that died since the last sweep began."""
        dead = np.packbits(self._dead.array[: self.slots], bitorder="little")
        self._dead.array[: self.slots] = False
        self.dead_count = 0
        return dead

    def release(self, dead: np.ndarray) -> None:
        """Free the slots of a sweep, which no table names any more."""
        slots = np.flatnonzero(np.unpackbits(dead, bitorder="little")).astype(np.int32)
        self._free = np.concatenate([slots, self._free])
        self.identities.release(slots, self.slots)

    def _take_slots(self, count: int) -> np.ndarray:
        reused = min(count, len(self._free))
        total = self.slots + count - reused
        slots = np.concatenate([self._free[:reused], np.arange(self.slots, total)])
        self._free, self.slots, self.live = self._free[reused:], total, self.live + count
        self._rows.reserve(total * self.width)
        self._times.reserve(total * self._keeps_times)
        for column in (self._sequences, self._dead):
            column.reserve(total)
        return slots
