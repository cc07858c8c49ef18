"""Learns from a sample of a stream what tells a retry from another event.

Each field is a *stamp* (a time or an id) or part of the *body*, which says what happened. One user's other
click may have the same body, so a retry must also keep a stamp. A stamp counts as such a *witness* unless
the data shows that different events share it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blockboost.retries import stamps
from blockboost.retries.comparing import Repeats, StreamSample
from blockboost.retries.deliveries import MIN_REPEATS, delivery_fields

_NEGLIGIBLE = 0.0005  # of the records
_BEYOND_CHANCE = 50  # times as many repeats as chance explains
_DELIVERY = "changes with each delivery"


@dataclass(frozen=True)
class Retries:
    """Records of the sample that repeat an earlier one's stamp."""

    stamp: str
    count: int
    changes: list[str]
    certain: bool  # that they are retries; real events could look the same otherwise


class RetryPattern:
    """`columns` hold records in the order in which they came."""

    def __init__(self, columns: Mapping[str, pa.Array]) -> None:
        self.sample = sample = StreamSample(columns)
        self._negligible = _NEGLIGIBLE * sample.count
        self.times = [name for name in columns if stamps.is_time(columns[name], sample.numbered[name])]
        others = [name for name in columns if name not in self.times]
        self.ids = [name for name in others if stamps.is_id(columns[name], sample.numbered[name])]
        self.ids.sort(key=lambda name: -sample.distinct_share(name))
        self.body = [name for name in others if name not in self.ids]
        self.witnesses: list[str] = []
        self.weak_witnesses: set[str] = set()
        """Those that repeat under a new id and a new time, as an order's number may for a second payment."""
        self.may_change: dict[str, str] = {}
        """Fields that a retry may change and that prove nothing, each with the reason."""
        self.retries: list[Retries] = []
        self.recased = self.loses_fields = False
        """Whether retries come in another letter case, and with some fields blank."""
        if self.times or self.ids:
            self._learn()

    def _learn(self) -> None:
        self._find_altered_retries()
        deliveries = delivery_fields(self.sample, self.times, self.ids, self.body)
        self.body = [name for name in self.body if name not in deliveries]
        self.may_change = dict.fromkeys(deliveries, _DELIVERY)
        for name in list(self.ids):
            repeats = self.sample.repeats(name)
            different = repeats.only(~self._same_body(repeats))
            if len(different) > max(len(repeats) / 3, self._negligible):
                self._note_other_bodies(name, different)
                self._move_to_body(name)
        for witness in self._judge_stamps():
            self._note_retries(witness, doubtful={name for name, sure in deliveries.items() if not sure})
        unproven = [name for name in self.times if name not in (*self.witnesses, *self.may_change)]
        if self.witnesses:
            self.may_change |= dict.fromkeys(unproven, "a time that different events share")
        else:
            self.body += unproven

    def _find_altered_retries(self) -> None:
        """Set `recased` and `loses_fields`. One such field may be a real difference, so it takes several."""
        folded = StreamSample(self.sample.columns, ignore_case=True) if self.ids else self.sample
        for name in self.ids:
            repeats = folded.repeats(name)
            same = repeats.only(repeats.agree(self.body, blanks_agree=True))
            self.loses_fields |= len(same.changes(self.body, 0)) >= 3 and len(same) > len(repeats) / 2
            same = same.only(same.agree(self.body))
            as_given = Repeats(same.later, same.first, self.sample.numbered)
            recased = as_given.only(~as_given.agree([name]))
            with_the_body = int((~recased.agree(self.body)).sum())
            self.recased |= with_the_body >= max(MIN_REPEATS, len(recased) / 3)
        if self.recased:
            self.sample = folded

    def _judge_stamps(self) -> list[str]:
        """Finds the witnesses, and returns those with which the data shows retries."""
        ids, self.witnesses = list(self.ids), []
        shown = [name for name in self.times if self._judge_time(name)]
        shown += [name for name in ids if self._judge_id(name)]
        # An id that turned out to be a user's changes what the same body is.
        return shown if ids == self.ids else self._judge_stamps()

    def _judge_time(self, name: str) -> bool:
        """Make it a witness if it is one. Returns whether the data shows retries that keep only it."""
        if self._describes_the_subject(name):
            return False
        sample = self.sample
        repeats = sample.repeats(name, *self.body)
        repeats = repeats.only(~repeats.share_any(self.ids))
        # A device reports once a tick, nearly every tick. Its reading may change, so that is left out.
        steady = [field for field in self.body if not stamps.has_decimals(sample.columns[field])]
        next_tick = sample.count_at_next_tick(name, steady)
        is_periodic = next_tick > max(4 * len(repeats), sample.count / 2)
        by_chance = 0 if is_periodic else sample.count_at_next_tick(name, self.body)
        # With all times equal, it may be a double click within a second, or two tickets bought at once.
        at_once = repeats.only(repeats.agree(self.times))
        side_by_side = np.count_nonzero(
            sample.numbered[name][at_once.later - 1] == sample.numbered[name][at_once.later]
        )
        if not is_periodic and (
            side_by_side > len(at_once) / 2 or not stamps.has_fractions(sample.columns[name])
        ):
            by_chance += len(at_once)
        other_times = [time for time in self.times if time != name] or [name]
        shown = len(repeats) >= max(MIN_REPEATS, _BEYOND_CHANCE * by_chance) and sample.come_soon(
            repeats, other_times
        )
        if shown or len(repeats) <= max(self._negligible, 0 if by_chance else MIN_REPEATS):
            self.witnesses.append(name)
        return shown

    def _judge_id(self, name: str) -> bool:
        """Make it a witness, or else part of the body. Returns whether the data shows retries with it."""
        sample = self.sample
        repeats = sample.repeats(name)
        same = self._same_body(repeats)
        confirmed = same & repeats.share_any(self.witnesses)
        alone = repeats.only(same & ~confirmed)
        come_late = len(alone) > max(self._negligible, MIN_REPEATS - 1) and not sample.come_soon(
            alone, self.times
        )
        if come_late or np.count_nonzero(~same) > max(len(alone) / 2, self._negligible):
            self._move_to_body(name)
            return False
        self.witnesses.append(name)
        shown = confirmed.any() or (len(alone) >= MIN_REPEATS and sample.come_soon(alone, self.times, rows=0))
        if not shown and len(alone) > self._negligible and name != self.ids[0]:
            self.weak_witnesses.add(name)  # in a few rows, a device's name looks like an event's id
        return bool(shown)

    def _describes_the_subject(self, time: str) -> bool:
        """Whether different events that share it also share a user or the like, as with a sign-up time."""
        repeats = self.sample.repeats(time)
        different = repeats.only(~self._same_body(repeats))
        if len(different) < max(MIN_REPEATS, len(repeats) / 3, self._negligible):
            return False
        for name in (*self.body, *self.ids):
            shares = np.bincount(self.sample.numbered[name]) / self.sample.count
            by_chance = float(shares @ shares)
            if by_chance < 0.9 and different.agree([name]).mean() > 0.7 + 0.3 * by_chance:
                return True
        return False

    def _note_retries(self, witness: str, doubtful: set[str]) -> None:
        repeats = self.sample.repeats(witness, *self.body)
        if not len(repeats):
            return
        changes = repeats.changes(self.sample.columns, 0.05)
        certain = doubtful.isdisjoint(changes)
        if witness in self.ids:
            has_own_id = any(name in changes for name in self.ids[: self.ids.index(witness)])
            changes_delivery = any(name in self.may_change and name not in self.times for name in changes)
            was_resent = (repeats.share_any(self.times) & ~repeats.agree(self.times)).mean() > 0.9
            if has_own_id and not (self.recased or was_resent or changes_delivery):
                self.weak_witnesses.add(witness)
            certain &= stamps.is_issued(self.sample.columns[witness]) and witness not in self.weak_witnesses
        self.retries.append(Retries(witness, len(repeats), changes, certain))
        # A time that most retries change agrees only in copies, or by chance.
        for time in repeats.changes(self.times, 0.5):
            if time in self.witnesses and all(time != retries.stamp for retries in self.retries):
                self.witnesses.remove(time)
                self.may_change[time] = _DELIVERY

    def _note_other_bodies(self, id: str, repeats: Repeats) -> None:
        """A few that keep the most distinct id and a time may be flagged retries, or an order's steps."""
        repeats = repeats.only(repeats.share_any(self.times))
        if id == self.ids[0] and MIN_REPEATS <= len(repeats) < 0.2 * self.sample.count:
            self.retries.append(Retries(id, len(repeats), repeats.changes(self.sample.columns, 0.05), False))

    def _move_to_body(self, name: str) -> None:
        self.ids.remove(name)
        self.body.append(name)

    def _same_body(self, repeats: Repeats) -> np.ndarray:
        return repeats.agree(self.body, blanks_agree=self.loses_fields)
