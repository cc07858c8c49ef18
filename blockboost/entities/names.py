"""Gives each identity a slot, counting from 0 in the order in which they are first seen."""

import numpy as np
import pyarrow as pa

from blockboost import strings
from blockboost.compiling import kernel, step
from blockboost.errors import BlockBoostError
from blockboost.hashing.encoder import hash_bytes
from blockboost.indexing import pages
from blockboost.indexing.buckets import COLUMNS, KEYS, Table, home
from blockboost.indexing.layout import LOWER
from blockboost.simd import LINE, prefetch

_MOST_SLOTS = 2**31 - 2
_AHEAD = 12


@kernel
def _hash_all(data: np.ndarray, bounds: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(data, bounds[row], bounds[row + 1]) | 1


def hash_spans(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """An odd number for each data[bounds[i]:bounds[i + 1]]."""
    hashes = np.empty(len(bounds) - 1, np.int64)
    _hash_all(data, bounds, hashes)
    return hashes


@step
def _is_named(slot: int, text: np.ndarray, starts: np.ndarray, data: np.ndarray, at: int, stop: int) -> bool:
    if starts[slot + 1] - starts[slot] != stop - at:
        return False
    differing = 0
    for place in range(stop - at):
        differing |= text[starts[slot] + place] ^ data[at + place]
    return differing == 0


@kernel
def _look_up(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    entries: np.ndarray,
    text: np.ndarray,
    starts: np.ndarray,
    count: int,
    adding: bool,
) -> int:
    """Replace each row's key in `slots` by its slot, or by -1. Returns the new count of names."""
    lines = len(entries) // LINE
    for row in range(len(slots)):
        prefetch(entries, home(slots[min(row + _AHEAD, len(slots) - 1)], lines))
        key, start, stop = slots[row], bounds[row], bounds[row + 1]
        place = home(key, lines)
        while entries[place] and not (
            entries[place] >> 32 & LOWER == key
            and _is_named(entries[place] & LOWER, text, starts, data, start, stop)
        ):
            place = place + 1 if place + 1 < len(entries) else 0
        if adding and not entries[place]:
            entries[place] = key << 32 | count
            for at in range(stop - start):
                text[starts[count] + at] = data[start + at]
            starts[count + 1] = starts[count] + stop - start
            count += 1
        slots[row] = entries[place] & LOWER if entries[place] else -1
    return count


class Names:
    def __init__(self) -> None:
        self._table = Table(np.zeros(COLUMNS, np.int64))
        self._text, self._starts = pages.Growing(np.uint8), pages.Growing(np.int64)

    def __len__(self) -> int:
        return int(self._table.row[KEYS])

    def add(self, identities: pa.Array) -> np.ndarray:
        """The slot of each identity, new or not."""
        if len(self) + len(identities) > _MOST_SLOTS:
            raise BlockBoostError(f"entities are kept for at most {_MOST_SLOTS:,} records")
        return self._look_up(identities, adding=True)

    def find(self, identities: pa.Array) -> np.ndarray:
        """The slot of each identity, or -1."""
        return self._look_up(identities, adding=False)

    def take(self, slots: np.ndarray) -> pa.Array:
        buffers = [None, pa.py_buffer(self._starts.array), pa.py_buffer(self._text.array)]
        names = pa.Array.from_buffers(pa.large_string(), len(self), buffers)
        return names.take(strings.from_numbers(slots))

    def _look_up(self, identities: pa.Array, adding: bool) -> np.ndarray:
        data, (bounds,) = strings.flatten([identities], len(identities))
        slots, count = hash_spans(data, bounds) & LOWER, len(self)
        if adding:
            self._table.make_room(len(slots))
            self._text.reserve(int(self._starts.array[count]) + len(data))
            self._starts.reserve(count + len(slots) + 1)
        kept = self._table.entries, self._text.array, self._starts.array
        self._table.row[KEYS] = _look_up(data, bounds, slots, *kept, count, adding)
        return slots
