"""A hash table from 32-bit keys to slots, in buckets of one cache line.

An entry is key << 32 | value; zero is empty. The value is a slot or, with LISTED set, the place in the
table's pool of a list: its length, then its slots from oldest to newest. Entries are never taken out one by
one: those of dead slots are passed over until a sweep drops them.
"""

import numpy as np

from blockboost.kernels import pages
from blockboost.kernels.code_layout import LOWER
from blockboost.kernels.compiling import kernel, step
from blockboost.kernels.simd import LINE, find_in_line, get, put

LISTED = 1 << 31
MAX_LOAD = 0.85
# Columns of the row through which kernels reach a table.
ENTRIES, LINES, KEYS, POOL, POOL_SIZE, POOL_USED, COLUMNS = range(7)


@step
def home(key: int, lines: int) -> int:
    """Where a key's first bucket starts. It rises with the key, so a rehash reads and writes in order."""
    return (key * lines >> 32) * LINE


@step
def find(entries: np.ndarray, lines: int, key: int) -> int:
    """The place of the key's entry, or of the empty one where it belongs."""
    start = home(key, lines)
    while True:
        place = find_in_line(entries, start, key)
        if place < LINE:
            return start + place
        start = start + LINE if start + LINE < lines * LINE else 0


@step
def room_for(length: int) -> int:
    """The pool items that a list of this length takes."""
    room = 4
    while room <= length:
        room *= 2
    return room


@kernel
def _sweep(entries: np.ndarray, old_pool: np.ndarray, dead: np.ndarray, pool: np.ndarray) -> int:
    """Drop the slots whose bit is set in `dead`, moving lists to `pool`. Returns the pool items used.

    This leaves gaps in the buckets, so the entries must be rehashed next.
    """
    used = 0
    for at in range(len(entries)):
        entry = get(entries, at)
        value = entry & LOWER
        if value & LISTED:
            length, first = 0, value - LISTED + 1
            for item in range(first, first + get(old_pool, first - 1)):
                slot = get(old_pool, item)
                put(pool, used + 1 + length, slot)
                length += 1 - (get(dead, slot >> 3) >> (slot & 7) & 1)
            put(pool, used, length)
            value = get(pool, used + 1) if length == 1 else LISTED + used
            put(entries, at, entry & ~LOWER | value if length else 0)
            used += room_for(length) if length > 1 else 0
        else:
            put(entries, at, 0 if get(dead, value >> 3) >> (value & 7) & 1 else entry)
    return used


@kernel
def _rehash(old: np.ndarray, new: np.ndarray, filled: np.ndarray) -> int:
    """filled[line] counts the entries in each of `new`'s buckets. Returns the number of keys."""
    keys = 0
    for at in range(len(old)):
        entry = get(old, at)
        if entry:
            line = home(entry >> 32 & LOWER, len(filled)) // LINE
            while get(filled, line) == LINE:
                line = line + 1 if line + 1 < len(filled) else 0
            put(new, line * LINE + get(filled, line), entry)
            put(filled, line, get(filled, line) + 1)
            keys += 1
    return keys


@step
def _sift(slots: np.ndarray, first: int, root: int, length: int, sequences: np.ndarray) -> None:
    slot = slots[first + root]
    while 2 * root + 1 < length:
        child = 2 * root + 1
        child += child + 1 < length and sequences[slots[first + child + 1]] > sequences[slots[first + child]]
        if sequences[slots[first + child]] <= sequences[slot]:
            break
        slots[first + root], root = slots[first + child], child
    slots[first + root] = slot


@kernel
def _sort_lists(entries: np.ndarray, pool: np.ndarray, sequences: np.ndarray) -> None:
    """Heapsort each list in place by sequence."""
    for entry in entries:
        if entry & LISTED:
            first = (entry & LISTED - 1) + 1
            length = np.int64(pool[first - 1])
            for turn in range(length + length // 2 - 1, 0, -1):
                if turn < length:
                    pool[first], pool[first + turn] = pool[first + turn], pool[first]
                _sift(pool, first, max(0, turn - length), min(turn, length), sequences)


class HashTable:
    """Owns one table's arrays, and keeps `row` pointing at them."""

    def __init__(self, row: np.ndarray, stagger: float = 0) -> None:
        """`stagger`, from 0 to 1, keeps tables that fill alike from growing in the same batch."""
        self.row, self._stagger = row, stagger
        self.entries, self.pool = np.zeros(0, np.int64), pages.Growing(np.uint32)
        self.resize(0)
        self.reserve_pool(0)

    @property
    def nbytes(self) -> int:
        return self.entries.nbytes + 4 * int(self.row[POOL_USED])

    def make_room(self, keys: int) -> None:
        needed = self.row[KEYS] + keys
        if needed > MAX_LOAD * len(self.entries):
            # Small tables double, for speed; large ones grow by less, for memory.
            growth = 2 if needed < 2**20 else 1.3
            self.resize(int(needed * growth ** (1 + self._stagger / 3)))

    def reserve(self, keys: int) -> None:
        if keys > MAX_LOAD * len(self.entries):
            self.resize(keys)

    def reserve_pool(self, items: int) -> None:
        self.pool.reserve(int(self.row[POOL_USED]) + items)
        self.row[POOL], self.row[POOL_SIZE] = self.pool.array.ctypes.data, len(self.pool.array)

    def resize(self, keys: int) -> None:
        lines = 2 + int(keys / MAX_LOAD / LINE)
        entries = pages.zeros(LINE * lines, np.int64)
        self.row[KEYS] = _rehash(self.entries, entries, np.zeros(lines, np.uint8))
        self.entries, self.row[ENTRIES], self.row[LINES] = entries, entries.ctypes.data, lines

    def sweep(self, dead: np.ndarray) -> None:
        """Forget the slots whose bit is set in `dead`."""
        pool = pages.Growing(np.uint32)
        pool.reserve(int(self.row[POOL_USED]) + 4)
        self.row[POOL_USED], self.pool = _sweep(self.entries, self.pool.array, dead, pool.array), pool
        self.reserve_pool(0)
        self.resize(
            min(int(1.5 * np.count_nonzero(self.entries)), int(MAX_LOAD * (len(self.entries) - LINE)))
        )

    def sort_lists(self, sequences: np.ndarray) -> None:
        _sort_lists(self.entries, self.pool.array, sequences)
