"""The live records: a slot each for the code, sequence, time and identity."""

from enum import IntEnum

import numpy as np
import pyarrow as pa

from blockboost import strings
from blockboost.compiling import kernel, step
from blockboost.errors import BlockBoostError
from blockboost.hashing.encoder import hash_bytes
from blockboost.indexing import pages
from blockboost.indexing.buckets import COLUMNS, KEYS, Table, home
from blockboost.indexing.layout import ALIVE, LOWER, SOURCE
from blockboost.simd import LINE, get, prefetch, put

MOST_SLOTS = 2**31 - 2
LENGTH_BITS = 24  # a slot's name is where its identity starts << LENGTH_BITS | its length
LENGTH = (1 << LENGTH_BITS) - 1
_AHEAD = 12


class Outcome(IntEnum):
    NEW = 0
    UPDATED = 1
    UNCHANGED = 2
    DELETED = 3


NEW, UPDATED, UNCHANGED, DELETED = map(int, Outcome)


@step
def _is_named(name: int, arena: np.ndarray, data: np.ndarray, start: int, stop: int) -> bool:
    if name & LENGTH != stop - start:
        return False
    differing = 0
    for at in range(stop - start):
        differing |= get(arena, (name >> LENGTH_BITS) + at) ^ get(data, start + at)
    return differing == 0


@kernel
def _admit(
    data: np.ndarray,
    bounds: np.ndarray,
    codes: np.ndarray,
    deletes: np.ndarray,
    owned: np.ndarray,
    slots: np.ndarray,
    entries: np.ndarray,
    rows: np.ndarray,
    names: np.ndarray,
    arena: np.ndarray,
    used: int,
    outcomes: np.ndarray,
    replaced: np.ndarray,
) -> tuple[int, int]:
    """Store each row in its slot (-1 for none) and end the life of the slot that had its identity.

    Returns the arena's new size and the number of entries added.
    """
    lines, width, added = len(entries) // LINE, rows.shape[1], 0
    for row in range(len(slots)):
        replaced[row] = (
            hash_bytes(data, bounds[row], bounds[row + 1]) | 1
        ) & LOWER  # the key, until its turn
    for row in range(len(slots)):
        prefetch(entries, home(replaced[min(row + _AHEAD, len(slots) - 1)], lines))
        key, slot, start, stop = replaced[row], slots[row], bounds[row], bounds[row + 1]
        outcomes[row], replaced[row] = DELETED if deletes[row] else NEW, -1
        if not owned[row]:
            continue
        place = home(key, lines)
        while entries[place] and not (
            entries[place] >> 32 & LOWER == key
            and _is_named(names[entries[place] & LOWER], arena, data, start, stop)
        ):
            place = place + 1 if place + 1 < len(entries) else 0
        old = entries[place] & LOWER
        if entries[place] and rows[old, SOURCE] >> 32 == ALIVE:
            rows[old, SOURCE] &= LOWER
            differing = 0
            for word in range(width):
                differing |= rows[old, word] ^ codes[row, word]
            rows[old, SOURCE] |= row << 32
            replaced[row] = old
            if not deletes[row]:
                outcomes[row] = UPDATED if differing else UNCHANGED
        if slot >= 0:
            added += entries[place] == 0
            entries[place], names[slot] = key << 32 | slot, used << LENGTH_BITS | stop - start
            for at in range(stop - start):
                put(arena, used + at, get(data, start + at))
            used += stop - start
            for word in range(width):
                put(rows, slot * width + word, get(codes, row * codes.shape[1] + word))
            rows[slot, SOURCE] = rows[slot, SOURCE] & LOWER | ALIVE << 32
    return used, added


@kernel
def _copy_names(names: np.ndarray, arena: np.ndarray, bounds: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(names)):
        prefetch(arena, names[min(row + _AHEAD, len(names) - 1)] >> LENGTH_BITS)
        for at in range(names[row] & LENGTH):
            put(data, bounds[row] + at, get(arena, (names[row] >> LENGTH_BITS) + at))


class Store:
    """A slot is written once. An update takes a new one, and the old is free again after a sweep."""

    def __init__(self, width: int, keeps_times: bool) -> None:
        self.width, self._keeps_times = width, keeps_times
        self.slots = 0  # ever used
        self.live = 0
        self.by_identity = Table(np.zeros(COLUMNS, np.int64))
        self._rows, self._names = pages.Growing(np.int64), pages.Growing(np.int64)
        self._sequences, self._times = pages.Growing(np.int64), pages.Growing(np.int64)
        self._arena, self._arena_used, self._arena_waste = pages.Growing(np.uint8), 0, 0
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
        return self.slots * per_slot + self._arena_used + self._free.nbytes + self.by_identity.nbytes

    def admit(
        self,
        identities: pa.Array,
        codes: np.ndarray,
        sequences: np.ndarray,
        times: np.ndarray,
        deletes: np.ndarray,
        owned: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's slot (-1 for none) and outcome, and the slots to `bury` once the batch has probed."""
        data, (bounds,) = strings.flatten([identities], len(identities))
        if np.diff(bounds).max(initial=0) > LENGTH:
            raise BlockBoostError(f"an id is longer than {LENGTH:,} bytes")
        stored = np.flatnonzero(owned & ~deletes)
        slots = np.full(len(codes), -1, np.int64)
        slots[stored] = taken = self._take_slots(len(stored))
        self.sequences[taken] = sequences[stored]
        if self._keeps_times:
            self.times[taken] = times[stored]
        self._arena.reserve(self._arena_used + len(data))
        self.by_identity.make_room(len(stored))
        outcomes, replaced = np.empty(len(codes), np.uint8), np.empty(len(codes), np.int64)
        kept = self.by_identity.entries, self.rows, self._names.array, self._arena.array, self._arena_used
        self._arena_used, added = _admit(
            data, bounds, codes, deletes, owned, slots, *kept, outcomes, replaced
        )
        self.by_identity.row[KEYS] += added
        return slots, outcomes, replaced[replaced >= 0]

    def bury(self, slots: np.ndarray) -> None:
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
        names = self._names.array[: self.slots]
        self._arena_waste += int((names[slots] & LENGTH).sum())
        names[slots] = 0
        if self._arena_waste > self._arena_used // 2:
            self._arena, old = pages.Growing(np.uint8), self._arena
            self._arena.reserve(self._arena_used - self._arena_waste)
            bounds = _name_bounds(names)
            _copy_names(names, old.array, bounds, self._arena.array)
            names[:] = bounds[:-1] << LENGTH_BITS | names & LENGTH
            self._arena_used, self._arena_waste = int(bounds[-1]), 0

    def identities(self, slots: np.ndarray) -> pa.Array:
        names = self._names.array[slots]
        bounds = _name_bounds(names)
        data = np.empty(bounds[-1], np.uint8)
        _copy_names(names, self._arena.array, bounds, data)
        return strings.from_bytes(data, bounds)

    def _take_slots(self, count: int) -> np.ndarray:
        reused = min(count, len(self._free))
        total = self.slots + count - reused
        if total > MOST_SLOTS:
            raise BlockBoostError(f"an index holds at most {MOST_SLOTS:,} records; use shards")
        slots = np.concatenate([self._free[:reused], np.arange(self.slots, total)])
        self._free, self.slots, self.live = self._free[reused:], total, self.live + count
        self._rows.reserve(total * self.width)
        self._times.reserve(total * self._keeps_times)
        for column in (self._names, self._sequences, self._dead):
            column.reserve(total)
        return slots


def _name_bounds(names: np.ndarray) -> np.ndarray:
    bounds = np.zeros(len(names) + 1, np.int64)
    np.cumsum(names & LENGTH, out=bounds[1:])
    return bounds
