"""Learns from a stretch of a stream what tells a retry from another event.

Each field is a *stamp* (a time or an id) or part of the *body*, which says what happened. One user's other
click may have the same body, so a retry must also keep a stamp. A stamp counts as such a *witness* unless
the data shows that different events share it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.retries import stamps

_NEGLIGIBLE = 0.0005  # of the records
_BEYOND_CHANCE = 50  # times as many repeats as chance explains
_FEWEST_REPEATS = 3
_SOON, _SOON_ROWS = 0.1, 40  # a retry follows its event within this share of the stretch, or this many rows
_FEW_VALUES = 32
_SMALL_NUMBER = re.compile(r"\d{1,3}")
_UUID = re.compile(r"\{?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}\}?")


@dataclass(frozen=True)
class Repeats:
    """Rows, each with the first row that it repeats."""

    later: np.ndarray
    first: np.ndarray

    def __len__(self) -> int:
        return len(self.later)

    def only(self, chosen: np.ndarray) -> "Repeats":
        return Repeats(self.later[chosen], self.first[chosen])


class RetryPattern:
    """`columns` hold records in the order in which they came."""

    def __init__(self, columns: Mapping[str, pa.Array]) -> None:
        self._columns = columns
        self._codes = {name: stamps.value_codes(column) for name, column in columns.items()}
        self._count = max(map(len, columns.values()), default=0)
        self._negligible = _NEGLIGIBLE * self._count
        self.times = [name for name in columns if stamps.is_time(columns[name], self._codes[name])]
        others = [name for name in columns if name not in self.times]
        self.ids = [name for name in others if stamps.is_id(columns[name], self._codes[name])]
        self.ids.sort(key=lambda name: -self.distinct_share(name))
        self.body = [name for name in others if name not in self.ids]
        """Fields that every retry keeps."""
        self.witnesses: list[str] = []
        self.free: dict[str, str] = {}
        """Fields that a retry may change and that prove nothing, each with the reason."""
        self.changes: dict[str, list[str]] = {}
        """For each witness with which the data shows retries, the fields that those change."""
        self.recased = False
        """Whether retries come in another letter case."""
        if self.times or self.ids:
            self._learn()

    def distinct_share(self, name: str) -> float:
        return int(self._codes[name].max(initial=0)) / max(1, self._count)

    def filled_share(self, name: str) -> float:
        return np.count_nonzero(self._codes[name]) / max(1, self._count)

    def _learn(self) -> None:
        self._fold_case_if_retries_do()
        for name in list(self.body):
            if self._counts_attempts(name) or self._names_a_route(name):
                self.body.remove(name)
                self.free[name] = "changes with each delivery"
        for name in list(self.ids):
            repeats = self._repeats([name])
            same = np.count_nonzero(self._same_body(repeats))
            if len(repeats) - same > max(same / 2, self._negligible):
                self._move_to_body(name)
        shown = self._judge_stamps()
        for name in shown:
            self._note_changes(name)
        for name in [name for name in self.times if name not in (*self.witnesses, *self.free)]:
            if self.witnesses:
                self.free[name] = "a time that different events share"
            else:
                self.body.append(name)

    def _note_changes(self, witness: str) -> None:
        retries = self._repeats([witness, *self.body])
        retries = retries.only(~self._are_copies(retries))
        if not len(retries):
            return
        shares = {name: 1 - self._agree(retries, name).mean() for name in self._columns}
        self.changes[witness] = [name for name, share in shares.items() if share > 0.05]
        # Such a time agrees only in copies, or by chance.
        for time in self.times:
            if (
                shares[time] > 0.5
                and time in self.witnesses
                and time not in self.changes
                and len(self.witnesses) > 1
            ):
                self.witnesses.remove(time)
                self.free[time] = "changes with each delivery"

    def _judge_stamps(self) -> list[str]:
        """Returns the witnesses with which the data shows retries."""
        ids, self.witnesses = list(self.ids), []
        shown = [name for name in self.times if self._judge_time(name)]
        shown += [name for name in ids if self._judge_id(name)]
        # An id that turned out to be a user's changes what the same body is.
        return shown if ids == self.ids else self._judge_stamps()

    def _judge_time(self, name: str) -> bool:
        """Make it a witness if it is one. Returns whether the data shows retries that keep only it."""
        if self._describes_the_subject(name):
            return False
        repeats = self._repeats([name, *self.body])
        repeats = repeats.only(~self._share_any(repeats, self.ids) & ~self._are_copies(repeats))
        # A device that reports once a tick may read another value at the next, which would hide its beat.
        steady = [field for field in self.body if not self._is_measurement(field)]
        is_beat = len(repeats) < self._at_the_next_tick(name, steady) / 4 > self._count / 8
        by_chance = 0 if is_beat else self._at_the_next_tick(name, self.body)
        if not (is_beat or stamps.has_fractions(self._columns[name])):
            # Within one second, a double click looks just like a retry that was sent at once.
            by_chance += int(self._agree_on_all(repeats, self.times).sum())
        others = [time for time in self.times if time != name] or [name]
        shown = len(repeats) >= max(_FEWEST_REPEATS, _BEYOND_CHANCE * by_chance) and self._come_soon(
            repeats, others
        )
        if shown or len(repeats) <= max(self._negligible, 0 if by_chance else _FEWEST_REPEATS):
            self.witnesses.append(name)
        return shown

    def _judge_id(self, name: str) -> bool:
        """Make it a witness, or else part of the body. Returns whether the data shows retries with it."""
        repeats = self._repeats([name])
        same = self._same_body(repeats)
        confirmed = same & self._share_any(repeats, self.witnesses)
        alone = repeats.only(same & ~confirmed & ~self._are_copies(repeats))
        shown = len(alone) >= _FEWEST_REPEATS and self._come_soon(alone, self.times, rows=0)
        if np.count_nonzero(~same) > max(len(alone) / 2, self._negligible) or (
            len(alone) > max(self._negligible, _FEWEST_REPEATS - 1) and not self._come_soon(alone, self.times)
        ):
            self._move_to_body(name)
            return False
        self.witnesses.append(name)
        return shown or bool(confirmed.any())

    def _describes_the_subject(self, time: str) -> bool:
        """Whether different events that share it also share a user or the like, as with a sign-up time."""
        repeats = self._repeats([time])
        different = repeats.only(~self._same_body(repeats))
        if len(different) < max(_FEWEST_REPEATS, len(repeats) / 3, self._negligible):
            return False
        for name in (*self.body, *self.ids):
            shares = np.bincount(self._codes[name]) / self._count
            by_chance = float(shares @ shares)
            if by_chance < 0.9 and self._agree(different, name).mean() > 0.7 + 0.3 * by_chance:
                return True
        return False

    def _counts_attempts(self, name: str) -> bool:
        """A small number that is usually at its lowest, and higher in the repeats of an event."""
        column = self._columns[name]
        if not stamps.mostly(_SMALL_NUMBER, stamps.examples_of(column)):
            return False
        numbers = stamps.as_numbers(column) + (self._codes[name] > 0)
        if (numbers == numbers.min()).mean() < 2 / 3:
            return False
        if numbers.min() == numbers.max():
            return True  # the first retry would change it, and it tells no two events apart
        rest = [other for other in self.body if other != name]
        uuids = [id for id in self.ids if stamps.mostly(_UUID, stamps.examples_of(self._columns[id]))]
        for stamp in (*self.times, *uuids):
            repeats = self._repeats([stamp])
            repeats = repeats.only(~self._are_copies(repeats))
            is_higher = numbers[repeats.later] > numbers[repeats.first]
            higher = np.count_nonzero(is_higher & self._agree_on_all(repeats, rest))
            if higher >= max(_FEWEST_REPEATS, 0.9 * len(repeats)) and self._come_soon(repeats, self.times):
                return True
        return False

    def _names_a_route(self, name: str) -> bool:
        """One of a few values, such as a gateway, that is drawn anew when an id and its time are sent again.

        An order's status changes too, but to values that first events seldom have.
        """
        codes = self._codes[name]
        if len(self.times) < 2 or not self.ids or not 1 < codes.max() <= _FEW_VALUES:
            return False
        repeats = self._repeats(self.ids[:1])
        resent = self._share_any(repeats, self.times) & ~self._agree_on_all(repeats, self.times)
        rest = [other for other in self.body if other != name]
        changed = repeats.only(resent & self._agree_on_all(repeats, rest) & ~self._agree(repeats, name))
        if len(changed) < max(2 * _FEWEST_REPEATS, 0.3 * len(repeats)):
            return False
        before, after = (
            np.bincount(codes[rows], minlength=_FEW_VALUES + 1) for rows in (changed.first, changed.later)
        )
        return bool(np.minimum(before, after).sum() > 0.6 * len(changed))

    def _fold_case_if_retries_do(self) -> None:
        """Two ids may differ in case alone. So it counts, unless the rest of a repeat is recased with it."""
        exact = self._codes
        for name in self.ids:
            repeats = _repeats_of(stamps.value_codes(pc.utf8_lower(self._columns[name])))
            repeats = repeats.only(exact[name][repeats.later] != exact[name][repeats.first])
            if len(repeats) < _FEWEST_REPEATS:
                continue
            self._codes = {other: stamps.value_codes(pc.utf8_lower(self._columns[other])) for other in exact}
            changed = [exact[other][repeats.later] != exact[other][repeats.first] for other in self.body]
            recased = [
                self._agree(repeats, other) & differs
                for other, differs in zip(self.body, changed, strict=True)
            ]
            self.recased = bool(np.count_nonzero(np.sum(recased, axis=0)) > len(repeats) / 3)
            if self.recased:
                return
            self._codes = exact

    def _move_to_body(self, name: str) -> None:
        self.ids.remove(name)
        self.body.append(name)

    def _is_measurement(self, name: str) -> bool:
        return any(re.fullmatch(r"-?\d+\.\d+", value) for value in stamps.examples_of(self._columns[name]))

    def _at_the_next_tick(self, time: str, fields: list[str]) -> int:
        """How many records repeat these fields one tick of the clock later, which is what chance gives."""
        moments, keys = stamps.as_numbers(self._columns[time]), self._keys(fields)
        steps = np.diff(np.unique(moments))
        tick = steps.min(initial=np.inf)
        if stamps.has_fractions(self._columns[time]) and tick >= 1:  # few events seldom show so small a step
            tick = np.gcd.reduce(steps.astype(np.int64))
        order = np.lexsort((moments, keys))
        gaps = np.diff(moments[order])[np.diff(keys[order]) == 0]
        return int(np.count_nonzero((gaps > 0) & (gaps < 1.5 * tick)))

    def _come_soon(self, repeats: Repeats, times: list[str], rows: int = _SOON_ROWS) -> bool:
        """Retries follow their event closely and are not most of a stream. A user comes back at any time."""
        places = np.arange(self._count)
        if times:
            clock = max(times, key=self.distinct_share)
            places[np.argsort(stamps.as_numbers(self._columns[clock]), stable=True)] = places.copy()
        soon = np.abs(places[repeats.later] - places[repeats.first]) <= max(_SOON * self._count, rows)
        return len(repeats) <= 0.6 * self._count and int(soon.sum()) >= 0.7 * len(repeats)

    def _keys(self, names: Iterable[str]) -> np.ndarray:
        """Equal for the records that agree on all these fields."""
        keys = np.ones(self._count, np.int64)
        for name in names:
            keys = (keys ^ keys >> 29) * 0x2545F4914F6CDD1D + self._codes[name]
        return keys

    def _repeats(self, names: list[str]) -> Repeats:
        """The records that have the first of these fields, and repeat an earlier one in all of them."""
        return _repeats_of(self._keys(names) * (self._codes[names[0]] > 0))

    def _agree(self, repeats: Repeats, name: str) -> np.ndarray:
        return np.asarray(self._codes[name][repeats.later] == self._codes[name][repeats.first])

    def _agree_on_all(self, repeats: Repeats, names: Iterable[str]) -> np.ndarray:
        agree = np.ones(len(repeats), bool)
        for name in names:
            agree &= self._agree(repeats, name)
        return agree

    def _are_copies(self, repeats: Repeats) -> np.ndarray:
        return self._agree_on_all(repeats, self._columns)

    def _share_any(self, repeats: Repeats, names: Iterable[str]) -> np.ndarray:
        shared = np.zeros(len(repeats), bool)
        for name in names:
            shared |= self._agree(repeats, name) & (self._codes[name][repeats.later] > 0)
        return shared

    def _same_body(self, repeats: Repeats) -> np.ndarray:
        """A field that one of the two lacks is no difference."""
        same = np.ones(len(repeats), bool)
        for name in self.body:
            later, first = self._codes[name][repeats.later], self._codes[name][repeats.first]
            same &= (later == first) | (later == 0) | (first == 0)
        return same


def _repeats_of(keys: np.ndarray) -> Repeats:
    """A key of 0 repeats nothing."""
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    later = np.flatnonzero((firsts[groups] != np.arange(len(keys))) & (keys != 0))
    return Repeats(later, firsts[groups[later]])
