"""A hash table from 32-bit keys to slots, in buckets of one cache line.

An entry is key << 32 | value; zero is empty. The value is a slot or, with LISTED set, the place in the
table's pool of a list: its length, then its slots from oldest to newest. Entries are never taken out one by
one: those of dead slots are passed over until `rebuild` drops them.
"""

import numpy as np

from blockboost.compiling import kernel, step
from blockboost.indexing import pages
from blockboost.indexing.layout import LOWER
from blockboost.simd import LINE, find_in_line, get, put

LISTED = 1 << 31
FULLEST = 0.85
# Columns of the row through which kernels reach a table.
ENTRIES, LINES, KEYS, POOL, POOL_SIZE, POOL_USED, COLUMNS = range(7)


@step
def home(key: int, lines: int) -> int:
    """Where a key's first bucket starts. It rises with the key, so a rebuild reads and writes in order."""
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
def _rebuild(
    old: np.ndarray, old_pool: np.ndarray, dead: np.ndarray, new: np.ndarray, pool: np.ndarray
) -> tuple[int, int]:
    """Copy entries, leaving out slots whose bit is set in `dead`. Returns the keys and pool items used."""
    keys = used = 0
    lines, sweeping = len(new) // LINE, len(dead) > 0
    for at in range(len(old)):
        entry = get(old, at)
        if entry == 0:
            continue
        value = entry & LOWER
        if value & LISTED:
            length, first = 0, value - LISTED + 1
            for item in range(first, first + get(old_pool, first - 1)):
                slot = get(old_pool, item)
                put(pool, used + 1 + length, slot)
                length += not (sweeping and get(dead, slot >> 3) >> (slot & 7) & 1)
            if length == 0:
                continue
            put(pool, used, length)
            value = get(pool, used + 1) if length == 1 else LISTED + used
            used += 0 if length == 1 else room_for(length)
        elif sweeping and get(dead, value >> 3) >> (value & 7) & 1:
            continue
        filled = home(entry >> 32 & LOWER, lines)
        while get(new, filled):
            filled = filled + 1 if filled + 1 < len(new) else 0
        put(new, filled, entry & ~LOWER | value)
        keys += 1
    return keys, used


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


class Table:
    """Owns one table's arrays, and keeps `row` pointing at them."""

    def __init__(self, row: np.ndarray, stagger: float = 0) -> None:
        """`stagger`, from 0 to 1, keeps tables that fill alike from growing in the same batch."""
        self.row, self._stagger = row, stagger
        self.entries, self.pool = np.zeros(0, np.int64), pages.Growing(np.uint32)
        self.rebuild(0)

    @property
    def nbytes(self) -> int:
        return self.entries.nbytes + 4 * int(self.row[POOL_USED])

    def make_room(self, keys: int) -> None:
        needed = self.row[KEYS] + keys
        if needed > FULLEST * len(self.entries):
            # Small tables double, for speed; large ones grow by less, for memory.
            growth = 2 if needed < 2**20 else 1.3
            self.rebuild(int(needed * growth ** (1 + self._stagger / 3)))

    def reserve(self, keys: int) -> None:
        if keys > FULLEST * len(self.entries):
            self.rebuild(keys)

    def reserve_pool(self, items: int) -> None:
        self.pool.reserve(int(self.row[POOL_USED]) + items)
        self.row[POOL], self.row[POOL_SIZE] = self.pool.array.ctypes.data, len(self.pool.array)

    def rebuild(self, keys: int, dead: np.ndarray | None = None) -> None:
        """Move to a table with room for `keys`, without the slots whose bit is set in `dead`."""
        entries = pages.zeros(LINE * (2 + int(keys / FULLEST / LINE)), np.int64)
        pool = pages.Growing(np.uint32)
        pool.reserve(int(self.row[POOL_USED]) + 4)
        dead = np.zeros(0, np.uint8) if dead is None else dead
        self.row[[KEYS, POOL_USED]] = _rebuild(self.entries, self.pool.array, dead, entries, pool.array)
        self.entries, self.pool = entries, pool
        self.row[ENTRIES], self.row[LINES] = entries.ctypes.data, len(entries) // LINE
        self.reserve_pool(0)

    def sweep(self, dead: np.ndarray) -> None:
        self.rebuild(min(int(1.3 * self.row[KEYS]), int(FULLEST * (len(self.entries) - LINE))), dead)

    def sort_lists(self, sequences: np.ndarray) -> None:
        _sort_lists(self.entries, self.pool.array, sequences)
