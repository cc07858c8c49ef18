"""Finds candidates by their substring keys, and files each record under its own."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from blockboost.hashing.encoder import bit_keys
from blockboost.kernels.buckets import (
    COLUMNS,
    ENTRIES,
    KEYS,
    LINES,
    LISTED,
    MAX_LOAD,
    POOL,
    POOL_SIZE,
    POOL_USED,
    HashTable,
    find,
    home,
    room_for,
)
from blockboost.kernels.code_layout import LOWER, SOURCE
from blockboost.kernels.compiling import kernel, step
from blockboost.kernels.simd import LINE, get, pointer, prefetch, put
from blockboost.model_file.parts import Plan

_AHEAD = 2  # rows
_OUT_OF_CANDIDATES, _DONE = -1, -2


@step
def _spread(key: int) -> int:
    """Keys are odd, and stay odd and distinct."""
    return key * 0x9E3779B1 & LOWER


@step
def _listed(row: int, tables: int) -> int:
    """Where a row in flight has its number of keys, followed by table << 32 | key for each."""
    return (row & 3) * (tables + 2)


@step
def _unpack(in_flight: np.ndarray, item: int) -> tuple[np.uint64, int]:
    return np.uint64(get(in_flight, item) >> 32), get(in_flight, item) & LOWER


@step
def _newest_alive(pool: np.ndarray, at: int, cap: int, row: int, rows: np.ndarray) -> tuple[int, bool]:
    """Drop dead slots from the end of a long list until it ends in `cap` live ones, or all are live.

    Returns its new length, and whether a live slot lies beyond the cap. What is dead for this row is dead for
    every later one, so the same dead slots are never walked twice.
    """
    length = get(pool, at)
    read = write = at + length
    while read > at and at + length - write <= cap:
        slot = get(pool, read)
        read -= 1
        if row < rows[slot, SOURCE] >> 32:
            put(pool, write, slot)
            write -= 1
    alive = at + length - write
    if write > read:
        for item in range(1, alive + 1):
            put(pool, read + item, get(pool, write + item))
        put(pool, at, read - at + alive)
    return read - at + alive, alive > cap


@kernel
def _probe_and_insert(
    tables: np.ndarray,
    flips: np.ndarray,
    cap: int,
    keys: np.ndarray,
    key_start: int,
    slots: np.ndarray,
    probes: np.ndarray,
    rows: np.ndarray,
    first_row: int,
    in_flight: np.ndarray,
    places: np.ndarray,
    candidates: np.ndarray,
    ends: np.ndarray,
    capped: np.ndarray,
) -> tuple[int, int, int]:
    """keys[row, key_start + table]; flips[n, (table, what to XOR into the key)] are further probes.

    Row r's candidates end at ends[r + 1]. A row is done whole or not at all: returns the row at which it
    stopped, and the table whose pool needs more items (or one of the two negative codes), and how many.
    """
    table_count, count, width = len(tables), 0, keys.shape[1]
    ends[first_row] = 0
    for row in range(first_row - _AHEAD, len(keys)):
        # Three rows are in flight: one's buckets are fetched, the next one's lists, and the last is probed.
        listed = _listed(row + _AHEAD, table_count)
        size = 0
        for number in range(table_count if row + _AHEAD < len(keys) else 0):
            key = get(keys, (row + _AHEAD) * width + key_start + number)
            put(in_flight, listed + 1 + size, number << 32 | key)
            size += key != 0
        put(in_flight, listed, size)
        for item in range(listed + 1, listed + 1 + size):
            table, key = _unpack(in_flight, item)
            entries = pointer(tables[table, ENTRIES], np.int64)
            start = home(_spread(key), tables[table, LINES])
            prefetch(entries, start)
            prefetch(entries, start + LINE)
        if row + 1 < first_row:
            continue
        listed = _listed(row + 1, table_count)
        for item in range(listed + 1, listed + 1 + get(in_flight, listed)):
            table, key = _unpack(in_flight, item)
            entries = pointer(tables[table, ENTRIES], np.int64)
            entry = get(entries, find(entries, tables[table, LINES], _spread(key)))
            prefetch(pointer(tables[table, POOL], np.uint32), (entry & LISTED - 1) * (entry >> 31 & 1))
        if row < first_row:
            continue

        listed = _listed(row, table_count)
        size, probing = get(in_flight, listed), probes[row]
        for probe in range(size + (len(flips) if probing else 0)):
            if probe < size:
                table, key = _unpack(in_flight, listed + 1 + probe)
            else:
                table = np.uint64(flips[probe - size, 0])
                key = get(keys, row * width + key_start + flips[probe - size, 0])
                if key == 0:
                    continue
                key ^= flips[probe - size, 1]
            entries, pool = pointer(tables[table, ENTRIES], np.int64), pointer(tables[table, POOL], np.uint32)
            place = find(entries, tables[table, LINES], _spread(key))
            entry = get(entries, place)
            put(places, min(probe, table_count), place)
            if entry == 0:
                continue
            at, length = entry & LISTED - 1, 1
            if entry & LISTED:
                length = get(pool, at)
                if probing and 0 < cap < length:
                    length, beyond = _newest_alive(pool, at, cap, row, rows)
                    capped[row] |= beyond
            if tables[table, POOL_USED] + 2 * length + 4 > tables[table, POOL_SIZE]:
                return row, int(np.int64(table)), 2 * length + 4
            if probing:
                taken = min(length, cap) if cap else length
                if count + taken > len(candidates):
                    return row, _OUT_OF_CANDIDATES, 0
                if entry & LISTED:
                    for item in range(taken):
                        put(candidates, count + item, get(pool, at + length - item))
                else:
                    put(candidates, count, at)
                count += taken
        ends[row + 1] = count

        slot = slots[row]
        for probe in range(size if slot >= 0 else 0):
            table, key = _unpack(in_flight, listed + 1 + probe)
            entries, pool = pointer(tables[table, ENTRIES], np.int64), pointer(tables[table, POOL], np.uint32)
            place, used = get(places, probe), tables[table, POOL_USED]
            entry = get(entries, place)
            if entry == 0:
                put(entries, place, _spread(key) << 32 | slot)
                tables[table, KEYS] += 1
                continue
            at = entry & LISTED - 1
            length = get(pool, at) if entry & LISTED else 1
            if not entry & LISTED or (length >= 3 and length & length + 1 == 0):
                for item in range(1, length + 1):
                    put(pool, used + item, get(pool, at + item) if entry & LISTED else at)
                at, tables[table, POOL_USED] = used, used + room_for(length + 1)
                put(entries, place, entry & ~LOWER | LISTED | at)
            put(pool, at, length + 1)
            put(pool, at + length + 1, slot)
    return len(keys), _DONE, 0


class Prober:
    """A table per substring of a plan."""

    def __init__(self, plan: Plan, stored_width: int) -> None:
        count = len(plan.substrings)
        self._cap, self._key_start = plan.cap, 2 * stored_width
        self._directory = np.zeros((count, COLUMNS), np.int64)
        self.tables = [HashTable(row, number / count) for number, row in enumerate(self._directory)]
        flips = [
            (table, np.bitwise_xor.reduce(chosen))
            for table, substring in enumerate(plan.substrings)
            for radius in range(1, substring.radius + 1)
            for chosen in combinations(bit_keys(substring), radius)
        ]
        self._flips = np.array(flips, np.int64).reshape(-1, 2)
        self._candidates = np.empty(1 << 17, np.uint32)

    def run(
        self, codes: np.ndarray, slots: np.ndarray, probes: np.ndarray, rows: np.ndarray, capped: np.ndarray
    ) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """Probe for the rows in `probes` and insert those with a slot, in order; mark those that met the cap.

        Yields (start, stop, ends, candidates) for runs of rows; use each before asking for the next.
        """
        keys, inserted = codes.view(np.uint32), int(np.count_nonzero(slots >= 0))
        for number in np.flatnonzero(
            self._directory[:, KEYS] + inserted > MAX_LOAD * LINE * self._directory[:, LINES]
        ):
            self.tables[number].make_room(inserted)
        places, ends = np.empty(len(self.tables) + 1, np.int64), np.empty(len(codes) + 1, np.int64)
        in_flight = np.empty(4 * (len(self.tables) + 2), np.int64)
        plan = self._directory, self._flips, self._cap, keys, self._key_start
        start = 0
        while start < len(codes):
            stop, lacking, items = _probe_and_insert(
                *plan, slots, probes, rows, start, in_flight, places, self._candidates, ends, capped
            )
            yield start, stop, ends, self._candidates
            if lacking >= 0:
                self.tables[lacking].reserve_pool(items)
            elif lacking == _OUT_OF_CANDIDATES and stop == start:
                self._candidates = np.empty(2 * len(self._candidates), np.uint32)
            start = stop
