"""The one table from an identity, or any other string of bytes, to a slot and back."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow, pages
from blockboost.kernels.buckets import COLUMNS, KEYS, HashTable, home
from blockboost.kernels.code_layout import LOWER
from blockboost.kernels.compiling import kernel, step
from blockboost.kernels.hashes import hash_spans
from blockboost.kernels.simd import LINE, get, prefetch, put

MAX_SLOTS = 2**31 - 2
_LENGTH_BITS = 24
_LENGTH = (1 << _LENGTH_BITS) - 1
_AHEAD = 12  # rows, by which memory is fetched early


class Lookups(NamedTuple):
    """A batch of identities, and the table as kernels see it."""

    data: np.ndarray
    bounds: np.ndarray  # [row + 1] into data
    keys: np.ndarray  # [row] 32-bit hashes
    entries: np.ndarray  # key << 32 | slot
    header: np.ndarray  # the hash table's, which counts its keys
    spans: np.ndarray  # [slot] where its identity starts in the arena << _LENGTH_BITS | its length
    arena: np.ndarray
    used: np.ndarray  # [1] bytes of the arena


@step
def find_entry(table: Lookups, row: int) -> int:
    """The place in `entries` of the row's identity, or of the empty entry where it belongs."""
    entries, key, start = table.entries, table.keys[row], table.bounds[row]
    lines, length = len(entries) // LINE, table.bounds[row + 1] - start
    prefetch(entries, home(table.keys[min(row + _AHEAD, len(table.keys) - 1)], lines))
    place = home(key, lines)
    while entries[place]:
        if entries[place] >> 32 & LOWER == key:
            span = table.spans[entries[place] & LOWER]
            differing = span & _LENGTH ^ length
            for at in range(0 if differing else length):
                differing |= get(table.arena, (span >> _LENGTH_BITS) + at) ^ get(table.data, start + at)
            if not differing:
                break
        place = place + 1 if place + 1 < len(entries) else 0
    return place


@step
def set_entry(table: Lookups, row: int, place: int, slot: int) -> None:
    """Give the row's identity this slot. `place` is what `find_entry` returned."""
    start, length, used = table.bounds[row], table.bounds[row + 1] - table.bounds[row], table.used[0]
    table.header[KEYS] += table.entries[place] == 0
    table.entries[place], table.spans[slot] = table.keys[row] << 32 | slot, used << _LENGTH_BITS | length
    for at in range(length):
        put(table.arena, used + at, get(table.data, start + at))
    table.used[0] += length


@kernel
def _look_up(table: Lookups, adding: bool, slots: np.ndarray) -> None:
    for row in range(len(slots)):
        place = find_entry(table, row)
        if adding and not table.entries[place]:
            set_entry(table, row, place, table.header[KEYS])
        slots[row] = table.entries[place] & LOWER if table.entries[place] else -1


@kernel
def _copy(spans: np.ndarray, arena: np.ndarray, bounds: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(spans)):
        prefetch(arena, spans[min(row + _AHEAD, len(spans) - 1)] >> _LENGTH_BITS)
        for at in range(spans[row] & _LENGTH):
            put(data, bounds[row] + at, get(arena, (spans[row] >> _LENGTH_BITS) + at))


class Identities:
    """`add` numbers identities from 0 as they come. The index picks slots itself, by `set_entry`."""

    def __init__(self) -> None:
        self.table = HashTable(np.zeros(COLUMNS, np.int64))
        self._spans, self._arena = pages.Growing(np.int64), pages.Growing(np.uint8)
        self._used, self._wasted = np.zeros(1, np.int64), 0

    def __len__(self) -> int:
        return int(self.table.row[KEYS])

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + int(self._used[0])

    def add(self, identities: pa.Array) -> np.ndarray:
        """The slot of each identity, new or not."""
        slots = np.empty(len(identities), np.int64)
        _look_up(self.prepare(identities, len(slots), len(self) + len(slots)), True, slots)
        return slots

    def find(self, identities: pa.Array) -> np.ndarray:
        """The slot of each identity, or -1."""
        slots = np.empty(len(identities), np.int64)
        _look_up(self.prepare(identities, 0, 0), False, slots)
        return slots

    def prepare(self, identities: pa.Array, new: int, slots: int) -> Lookups:
        """With room to set `new` of these identities, to slots below `slots`."""
        data, bounds = arrow.bytes_of(identities)
        if np.diff(bounds).max(initial=0) > _LENGTH:
            raise BlockBoostError(f"an id is longer than {_LENGTH:,} bytes")
        if slots > MAX_SLOTS:
            raise BlockBoostError(f"one process holds at most {MAX_SLOTS:,} records")
        self.table.make_room(new)
        self._spans.reserve(slots)
        self._arena.reserve(int(self._used[0]) + len(data))
        stored = self.table.entries, self.table.row, self._spans.array, self._arena.array, self._used
        return Lookups(data, bounds, hash_spans(data, bounds) & LOWER, *stored)

    def take(self, slots: np.ndarray) -> pa.Array:
        bounds = self._bounds(self._spans.array[slots])
        data = np.empty(bounds[-1], np.uint8)
        _copy(self._spans.array[slots], self._arena.array, bounds, data)
        return arrow.from_bytes(data, bounds)

    def release(self, slots: np.ndarray, count: int) -> None:
        """Free the text of these of the `count` slots, once the hash table has been swept of them."""
        spans = self._spans.array[:count]
        self._wasted += int((spans[slots] & _LENGTH).sum())
        spans[slots] = 0
        if self._wasted > self._used[0] // 2:
            self._arena, old, bounds = pages.Growing(np.uint8), self._arena, self._bounds(spans)
            self._arena.reserve(int(bounds[-1]))
            _copy(spans, old.array, bounds, self._arena.array)
            spans[:] = bounds[:-1] << _LENGTH_BITS | spans & _LENGTH
            self._used[0], self._wasted = bounds[-1], 0

    @staticmethod
    def _bounds(spans: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(spans & _LENGTH)])
