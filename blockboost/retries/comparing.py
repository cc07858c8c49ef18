"""Finds the records of a stream that repeat an earlier one in some fields, and compares the two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.retries import stamps

# A retry follows its event within this share of the records, or this many rows.
_SOON, _SOON_ROWS = 0.1, 40


@dataclass(frozen=True)
class Repeats:
    """Rows, each with the first row that it repeats. The masks that it gives have an item for each."""

    later: np.ndarray
    first: np.ndarray
    numbered: Mapping[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.later)

    def only(self, chosen: np.ndarray) -> "Repeats":
        return Repeats(self.later[chosen], self.first[chosen], self.numbered)

    def agree(self, names: Iterable[str], blanks_agree: bool = False) -> np.ndarray:
        """On all these fields. With `blanks_agree`, one that either record lacks is no difference."""
        agree = np.ones(len(self), bool)
        for name in names:
            later, first = self.numbered[name][self.later], self.numbered[name][self.first]
            agree &= (later == first) | (blanks_agree & (later * first == 0))
        return agree

    def share_any(self, names: Iterable[str]) -> np.ndarray:
        shared = np.zeros(len(self), bool)
        for name in names:
            shared |= self.agree([name]) & (self.numbered[name][self.later] > 0)
        return shared

    def changes(self, names: Iterable[str], share: float) -> list[str]:
        """Those of the fields that differ in more than this share of the repeats."""
        return [name for name in names if np.count_nonzero(~self.agree([name])) > share * len(self)]


class StreamSample:
    """Records in the order in which they came. `numbered` has each field's `value_numbers`."""

    def __init__(self, columns: Mapping[str, pa.Array], ignore_case: bool = False) -> None:
        self.columns, self.count = columns, max(map(len, columns.values()), default=0)
        self.numbered = {
            name: stamps.value_numbers(pc.utf8_lower(column) if ignore_case else column)
            for name, column in columns.items()
        }

    def distinct_share(self, name: str) -> float:
        return int(self.numbered[name].max(initial=0)) / max(1, self.count)

    def repeats(self, *names: str) -> Repeats:
        """The records, copies aside, that have the first of these fields and repeat an earlier one in all."""
        keys = self.keys(names) * (self.numbered[names[0]] > 0)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        later = np.flatnonzero((firsts[groups] != np.arange(self.count)) & (keys != 0))
        repeats = Repeats(later, firsts[groups[later]], self.numbered)
        return repeats.only(~repeats.agree(self.numbered))

    def count_at_next_tick(self, time: str, names: Iterable[str]) -> int:
        """Repeats of these fields one clock tick later: an estimate of the chance repeats within a tick."""
        moments, keys = stamps.as_numbers(self.columns[time]), self.keys(names)
        steps = np.diff(np.unique(moments))
        tick = steps.min(initial=np.inf)
        if stamps.has_fractions(self.columns[time]) and tick >= 1:  # few events seldom show so small a step
            tick = np.gcd.reduce(steps.astype(np.int64))
        order = np.lexsort((moments, keys))
        gaps = np.diff(moments[order])[np.diff(keys[order]) == 0]
        return int(np.count_nonzero((gaps > 0) & (gaps < 1.5 * tick)))

    def come_soon(self, repeats: Repeats, times: list[str], rows: int = _SOON_ROWS) -> bool:
        """Retries follow their event closely and are not most of a stream. A user comes back at any time."""
        places, same_day = np.arange(self.count), 1.0
        if times and len(repeats):
            clock = self.columns[max(times, key=self.distinct_share)]
            places[np.argsort(stamps.as_numbers(clock), stable=True)] = places.copy()
            days = stamps.periods(clock, "day")
            same_day = np.mean(days[repeats.later] == days[repeats.first])
        soon = np.abs(places[repeats.later] - places[repeats.first]) <= max(_SOON * self.count, rows)
        return bool(len(repeats) <= 0.6 * self.count and soon.sum() >= 0.7 * len(repeats) and same_day > 0.5)

    def keys(self, names: Iterable[str]) -> np.ndarray:
        """Equal for the records that agree on all these fields."""
        keys = np.ones(self.count, np.int64)
        for name in names:
            keys = (keys ^ keys >> 29) * 0x2545F4914F6CDD1D + self.numbered[name]
        return keys
