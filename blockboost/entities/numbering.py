"""Which number each group gets, so that entity ids outlast merges and splits."""

import numpy as np

_NONE = np.iinfo(np.int64).max


def number_groups(
    groups: np.ndarray, before: np.ndarray, arrivals: np.ndarray, next_number: int
) -> tuple[np.ndarray, int]:
    """Each record's entity number, and the next that is free. `before` is positive where it had one.

    A number goes to the group with most of its records, or of equal ones to that with the oldest. A group
    that gets several keeps the lowest, which is the oldest. One that gets none takes a new number.
    """
    numbers = np.full(len(groups), _NONE)
    rows = np.flatnonzero(before > 0)
    rows = rows[np.lexsort((arrivals[rows], groups[rows], before[rows]))]
    starts = np.flatnonzero(_differs(before[rows]) | _differs(groups[rows]))
    oldest, sizes = rows[starts], np.diff(starts, append=len(rows))
    ranked = oldest[np.lexsort((arrivals[oldest], -sizes, before[oldest]))]
    keepers = ranked[_differs(before[ranked])]
    np.minimum.at(numbers, groups[keepers], before[keepers])

    first_arrival = np.full(len(groups), _NONE)
    np.minimum.at(first_arrival, groups, arrivals)
    new = np.flatnonzero((numbers == _NONE) & (first_arrival != _NONE))
    numbers[new[np.argsort(first_arrival[new], kind="stable")]] = next_number + np.arange(len(new))
    return numbers[groups], next_number + len(new)


def _differs(values: np.ndarray) -> np.ndarray:
    """Whether each value is not the one before it."""
    return np.diff(values, prepend=-1) != 0
