"""Tells whether records are events, such as clicks, or descriptions of things, such as people.

A contact often has a time and an id too, and a table of things that is taken for events gets no pairs at
all. So things get the benefit of the doubt.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.model_file.parts import Field
from blockboost.retries import stamps
from blockboost.retries.comparing import StreamSample
from blockboost.retries.pattern import RetryPattern
from blockboost.training.examples.sampling import Sample

_CATEGORIES = 30  # distinct values, up to which a text is a choice from a list
_RECURRING = 1.5  # other records with the same subject
_ENOUGH = 20  # records whose subject has come before
_PATH = re.compile(r"\S*[/_:=]\S*|\w+/\d.*")
_ADDRESS_OR_BROWSER = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\w+/\d+\.\d.*\(.*")


def are_events(fields: Sequence[Field], pattern: RetryPattern, sample: Sample) -> bool:
    """Events have a time or an issued id, and either name nobody or the same subjects again and again."""
    in_order, scale = pattern.sample.columns, sample.total / len(sample.records)
    issued = {name for name in in_order if name not in pattern.times and stamps.is_issued(in_order[name])}
    if not pattern.times and (len(fields) < 2 or not issued):
        return False
    kinds = {field.name: field.kind for field in fields if field.name not in pattern.times}
    drawn = StreamSample({name: sample.records.fields[name] for name in kinds})
    columns, numbered = drawn.columns, drawn.numbered
    # In a stream, most records have the hour of the one before. Things were made over years.
    hours = [stamps.periods(in_order[name], "hour") for name in pattern.times if name in pattern.witnesses]
    is_stream = not hours or any(np.mean(hour[1:] == hour[:-1]) > 0.5 for hour in hours)
    distinct = {
        name for name, kind in kinds.items() if kind != "number" and not _recur(numbered[name], scale)
    }
    ordered = any(stamps.rises(in_order[name]) for name in pattern.times)
    if not is_stream and any(
        not (ordered and name in issued) and not stamps.mostly(stamps.UUID, columns[name])
        for name in distinct
    ):
        return False

    clients = {name for name in kinds if stamps.mostly(_ADDRESS_OR_BROWSER, columns[name])}
    contacts = [name for name, kind in kinds.items() if kind in ("email", "phone") and name not in clients]
    names = [
        name
        for name, kind in kinds.items()
        if name not in (*pattern.ids, *clients)
        and _holds_names(kind, columns[name], numbered[name], bool(contacts))
    ]
    if not contacts:
        return not names or (bool(clients) and len(names) < 2) or _recur(drawn.keys(names), scale)
    if not names and len(contacts) < 2 and (issued or "number" in kinds.values()):
        return True
    repeats = drawn.repeats(max(contacts, key=drawn.distinct_share))
    agreement = {name: repeats.agree([name]).mean() if len(repeats) else 0 for name in kinds}
    copied = [name for name in names if agreement[name] > 0.9]  # by a machine, from a table of customers
    if distinct.isdisjoint([*contacts, *names]):
        return len(names) < 2 or bool(copied)
    # Customers who seldom come back, for another amount.
    amounts = [name for name, kind in kinds.items() if kind == "number" and name not in pattern.ids]
    exactly = [name for name in copied if agreement[name] > 0.97]
    return (
        len(repeats) >= _ENOUGH
        and distinct.intersection(names) <= set(copied)
        and bool(exactly)
        and any(agreement[name] < 0.5 for name in amounts)
    )


def _recur(numbered: np.ndarray, scale: float) -> bool:
    """Whether a usual value comes several times in an input that is `scale` times this sample."""
    counts = np.unique(numbered[numbered != 0], return_counts=True)[1]
    once, twice = (int(np.count_nonzero(counts == count)) for count in (1, 2))
    # The last is Good and Turing's estimate, which a flood of one value does not sway.
    return once < 0.1 * counts.sum() or (twice >= _ENOUGH and 2 * twice * scale > _RECURRING * once)


def _holds_names(kind: str, column: pa.Array, numbered: np.ndarray, beside_contacts: bool) -> bool:
    """What people type or are known by: no path, no category, and no log line that varies its numbers."""
    if kind not in ("text", "date", "vector") or (kind == "text" and stamps.mostly(_PATH, column)):
        return False
    values, counts = stamps.examples(column), np.unique(numbered[numbered > 0], return_counts=True)[1]
    if beside_contacts and len(values) >= 8 and sum(value[0].isupper() for value in values) > len(values) / 2:
        return True
    # Names and titles always have some rare values, while categories soon run out of new ones.
    is_open = (len(counts) > min(_CATEGORIES, len(numbered) / 2)) and (counts == 1).sum() > 0.1 * len(counts)
    without_numbers = pc.replace_substring_regex(column[:5000], r"\w*\d\w*", "0")
    forms = np.bincount(stamps.value_numbers(without_numbers))[1:]
    is_log = kind == "text" and forms[forms > max(10, 0.02 * forms.sum())].sum() > forms.sum() / 2
    return bool(is_open and not is_log)
