"""Checks candidates against δ, and keeps each record's nearest."""

from typing import NamedTuple

import numpy as np

from blockboost.kernels.code_layout import GROUP, LOWER, PRESENT, SOURCE
from blockboost.kernels.compiling import kernel
from blockboost.kernels.simd import LINE, get, prefetch, weighted_hamming

_AHEAD = 16
_SEEN = 1024


class PairLimits(NamedTuple):
    """What a pair must meet."""

    terms: np.ndarray
    limit: int
    link: bool  # only records of different sources pair
    window: int


class CodeRows(NamedTuple):
    """The stored records, or a batch."""

    codes: np.ndarray
    sequences: np.ndarray
    times: np.ndarray


class Found(NamedTuple):
    """Pairs by row, then nearest first, then newest first."""

    rows: np.ndarray
    slots: np.ndarray
    differences: np.ndarray


@kernel
def _verify(
    limits: PairLimits,
    stored: CodeRows,
    batch: CodeRows,
    max_pairs: np.ndarray,
    start: int,
    stop: int,
    scanning: bool,
    ends: np.ndarray,
    candidates: np.ndarray,
    seen: np.ndarray,
    found: Found,
) -> tuple[int, int]:
    """Row r keeps max_pairs[r] of candidates[ends[r]:ends[r + 1]], or of all earlier slots when scanning.

    Returns the first row for which `found` may lack room, and the number of pairs before it.
    """
    rows, codes, terms, sequences = stored.codes, batch.codes, limits.terms, stored.sequences
    width, count, slots, differences = rows.shape[1], 0, found.slots, found.differences
    last = 0 if scanning else ends[stop] - 1
    for row in range(start, stop):
        code = row * codes.shape[1]
        present, group = get(codes, code + width + PRESENT), get(codes, code + width + GROUP)
        source = get(codes, code + width + SOURCE) & LOWER if limits.link else -1
        begin, end = (0, len(rows)) if scanning else (ends[row], ends[row + 1])
        top, first, limit = min(max_pairs[row], end - begin), count, limits.limit
        if top == 0 or present == 0:
            continue
        if count + top >= len(slots):
            return row, count
        for at in range(begin, end):
            if scanning:
                slot = end - 1 - at
                if get(sequences, slot) >= batch.sequences[row]:
                    continue
            else:
                for word in range(0, width, LINE):
                    prefetch(rows, get(candidates, min(at + _AHEAD, last)) * width + word)
                slot = get(candidates, at)
                if seen[slot & _SEEN - 1] == row << 32 | slot:
                    continue
                seen[slot & _SEEN - 1] = row << 32 | slot
            trailer = (slot + 1) * width
            if get(rows, trailer + SOURCE) & LOWER == source:
                continue
            theirs = get(rows, trailer + PRESENT)
            difference = weighted_hamming(
                rows, slot * width, codes, code, present & theirs, terms, len(terms)
            )
            if difference > limit or theirs == 0 or get(rows, trailer + GROUP) != group:
                continue
            if row >= get(rows, trailer + SOURCE) >> 32:
                continue
            if limits.window and abs(stored.times[slot] - batch.times[row]) > limits.window:
                continue
            place = count
            while place > first and (
                differences[place - 1] > difference
                or (differences[place - 1] == difference and sequences[slots[place - 1]] < sequences[slot])
            ):
                place -= 1
            if place > first and slots[place - 1] == slot:
                continue
            for moved in range(count, place, -1):
                slots[moved], differences[moved] = slots[moved - 1], differences[moved - 1]
            slots[place], differences[place], found.rows[count] = slot, difference, row
            count = min(count + 1, first + top)
            if count == first + top:
                limit = differences[count - 1]
    return stop, count


def verify(
    limits: PairLimits,
    stored: CodeRows,
    batch: CodeRows,
    max_pairs: np.ndarray,
    start: int,
    stop: int,
    ends: np.ndarray | None = None,
    candidates: np.ndarray | None = None,
) -> list[Found]:
    """The pairs of rows start..stop. Without candidates, every stored record is one."""
    scanning = ends is None or candidates is None
    if ends is None or candidates is None:
        ends, candidates = np.empty(0, np.int64), np.empty(0, np.uint32)
    room = 2 + (len(stored.codes) + 2**16 if scanning else int(ends[stop]))
    pieces, seen = [], np.full(_SEEN, -1, np.int64)
    while start < stop:
        found = Found(*np.empty((3, room), np.int64))
        start, count = _verify(
            limits, stored, batch, max_pairs, start, stop, scanning, ends, candidates, seen, found
        )
        pieces.append(Found(*(column[:count].copy() for column in found)))
    return pieces
