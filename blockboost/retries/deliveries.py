"""Finds the fields that describe an event's delivery and not the event, such as a count of attempts."""

import re

import numpy as np

from blockboost.retries import stamps
from blockboost.retries.comparing import Repeats, StreamSample

MIN_REPEATS = 3
_FEW_VALUES = 32
_SMALL_NUMBER = re.compile(r"\d{1,3}")


def delivery_fields(
    sample: StreamSample, times: list[str], ids: list[str], body: list[str]
) -> dict[str, bool]:
    """The body's fields that change with each delivery, each with whether that is certain."""
    found = {name: True for name in body if _is_a_constant_number(sample, name)}
    event_ids = [id for id in ids if stamps.is_issued(sample.columns[id])]
    for stamp in (*event_ids, *times):
        repeats = sample.repeats(stamp)
        changed = repeats.changes(body, 0.3)
        if not changed or len(repeats) < MIN_REPEATS or not sample.come_soon(repeats, times):
            continue
        # The most distinct id and a time that come again under a new time were most likely sent again.
        resent = stamp in ids[:1] and (repeats.share_any(times) & ~repeats.agree(times)).mean() > 0.9
        sure = [
            name
            for name in changed
            if _counts_attempts(sample, name, repeats) or (resent and _is_drawn_anew(name, repeats))
        ]
        likely = [name for name in changed if resent and _keeps_its_sign(sample, name, repeats)]
        if set(changed) <= {*sure, *likely}:
            found |= {name: name in sure for name in changed}
    return found


def _is_a_constant_number(sample: StreamSample, name: str) -> bool:
    """It tells no two events apart, and may be a count of attempts that the first retry will change."""
    return bool((sample.numbered[name] == 1).all()) and stamps.mostly(_SMALL_NUMBER, sample.columns[name])


def _counts_attempts(sample: StreamSample, name: str, repeats: Repeats) -> bool:
    """A small number that is usually at its lowest, and higher in the repeats."""
    if not stamps.mostly(_SMALL_NUMBER, sample.columns[name]):
        return False
    numbers = stamps.as_numbers(sample.columns[name]) + (sample.numbered[name] > 0)
    higher = numbers[repeats.later] > numbers[repeats.first]
    return bool((numbers == numbers.min()).mean() > 2 / 3 and higher.mean() > 0.9)


def _is_drawn_anew(name: str, repeats: Repeats) -> bool:
    """One of a few values, such as a gateway. A status changes too, but to values that first events lack."""
    numbered, changed = repeats.numbered[name], repeats.only(~repeats.agree([name]))
    if numbered.max() > _FEW_VALUES or len(changed) < 2 * MIN_REPEATS:
        return False
    before, after = (
        np.bincount(numbered[rows], minlength=_FEW_VALUES + 1) for rows in (changed.first, changed.later)
    )
    return bool(np.minimum(before, after).sum() > 0.6 * len(changed))


def _keeps_its_sign(sample: StreamSample, name: str, repeats: Repeats) -> bool:
    """A number such as a delay or an offset, and no refund. It could still be a corrected amount."""
    if not stamps.mostly(stamps.NUMBER, sample.columns[name]):
        return False
    numbers = stamps.as_numbers(sample.columns[name])
    same_sign = numbers[repeats.later] * numbers[repeats.first] >= 0
    return bool(sample.numbered[name].max() > 2 and same_sign.all())
