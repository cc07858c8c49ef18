"""Tells whether records are events, which recur, or descriptions of things, which should not."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.model_file.parts import Field
from blockboost.records.batch import Records
from blockboost.retries import stamps
from blockboost.retries.pattern import RetryPattern
from blockboost.training.fields.vocabulary import row_hashes

_CATEGORIES = 30  # distinct values, up to which a text is a choice from a list
_RECURRING = 1.5  # other records with the same subject
_ENOUGH = 20  # records whose subject has come before
_PATH = re.compile(r"\S*[/_:=]\S*|\w+/\d.*")
_ADDRESS_OR_BROWSER = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\w+/\d+\.\d.*\(.*")


def are_events(
    fields: Sequence[Field], pattern: RetryPattern, stretch: Records, sample: Records, total: int
) -> bool:
    """Events have a time or an issued id, and either name nobody or the same subjects again and again.

    A contact often has a time and an id too. So where there are names, things get the benefit of the doubt.
    `stretch` is in the input's order, and `sample` is a uniform one of `total` records.
    """
    issued = (stamps.is_issued(stretch.fields[field.name]) for field in fields)
    if not pattern.times and (len(fields) < 2 or not any(issued)):
        return False
    columns = {field.name: sample.fields[field.name] for field in fields if field.name not in pattern.times}
    of_visits = {
        name for name in columns if stamps.mostly(_ADDRESS_OR_BROWSER, stamps.examples_of(columns[name]))
    }
    kinds = {field.name: field.kind for field in fields if field.name in columns.keys() - of_visits}
    codes = {name: stamps.value_codes(columns[name]) for name in kinds}
    contacts = [name for name in kinds if kinds[name] in ("email", "phone")]
    names = [
        name
        for name in kinds.keys() - pattern.ids
        if (kinds[name] == "text" and _holds_names(columns[name], codes[name], bool(contacts)))
        or (kinds[name] in ("date", "vector") and _is_open_ended(codes[name]))
    ]
    if (not names and len(contacts) < 2) or (of_visits and not contacts and len(names) < 2):
        return True

    subjects = np.stack([codes[name] for name in contacts or sorted(names)], axis=1)
    known = np.flatnonzero(subjects.any(axis=1))
    _, firsts, which, counts = np.unique(
        row_hashes(subjects[known]), return_index=True, return_inverse=True, return_counts=True
    )
    if _recur(counts, total / len(sample)):
        return True
    # Customers who seldom come back: a machine copies their name exactly, and the amount is another.
    repeats = np.flatnonzero(firsts[which] != np.arange(len(known)))
    if not contacts or len(repeats) < _ENOUGH:
        return False
    later, first = known[repeats], known[firsts[which[repeats]]]
    agreement = {name: np.mean(column[later] == column[first]) for name, column in codes.items()}
    amounts = [name for name in kinds.keys() - pattern.ids if kinds[name] == "number"]
    return any(agreement[name] > 0.97 for name in names) and any(agreement[name] < 0.5 for name in amounts)


def _recur(counts: np.ndarray, scale: float) -> bool:
    """Whether a usual subject comes several times in an input `scale` times the sample that gave `counts`."""
    once, twice = (int(np.count_nonzero(counts == count)) for count in (1, 2))
    if once < 0.1 * len(counts) and len(counts) > 2:
        return True
    # Good and Turing's estimate, which a flood of one value does not sway.
    return twice >= _ENOUGH and 2 * twice * scale > _RECURRING * once


def _holds_names(column: pa.Array, codes: np.ndarray, beside_contacts: bool) -> bool:
    """Text that people type: no path, no category, and no log line that only varies its numbers."""
    values = stamps.examples_of(column)
    if stamps.mostly(_PATH, values):
        return False
    if beside_contacts and len(values) >= 8 and sum(value[0].isupper() for value in values) > len(values) / 2:
        return True
    patterns = np.bincount(stamps.value_codes(pc.replace_substring_regex(column[:5000], r"\w*\d\w*", "0")))[
        1:
    ]
    is_log = patterns[patterns > max(10, 0.02 * patterns.sum())].sum() > patterns.sum() / 2
    return _is_open_ended(codes) and not is_log


def _is_open_ended(codes: np.ndarray) -> bool:
    """Names and titles always have some rare values. Statuses and categories soon run out of new ones."""
    counts = np.unique(codes[codes > 0], return_counts=True)[1]
    varied = len(counts) > _CATEGORIES or len(counts) > len(codes) / 2
    return varied and int((counts == 1).sum()) > 0.1 * len(counts)
