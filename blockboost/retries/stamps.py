"""Finds the fields that stamp an event: its times and its ids. It goes by values, never by names."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.kernels import arrow

_MOMENT = re.compile(r"[^/]{0,12}(\d+[-/. ]\w+[-/., ]+\d+\D{1,3}\d\d?:\d\d|\d\d?:\d\d:\d\d).{0,30}")
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")
NUMBER = re.compile(r"-?\d+(\.\d+)?")
UUID = re.compile(r"\{?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}\}?")
_TOKEN = re.compile(r"[\w{][\w:#.=+}-]{0,127}|[A-Za-z0-9+/]{20,2000}=*|\\x.*")
_MAJORITY = 0.9  # of a column's values, which decide what it is
_MIN_DISTINCT = 0.3  # an id repeats with each retry, but a user's or a device's repeats far more


def value_numbers(column: pa.Array) -> np.ndarray:
    """A number for each distinct value, and 0 where it is missing."""
    data, bounds = arrow.bytes_of(column)
    coded = arrow.from_bytes(data, bounds).dictionary_encode()
    return np.asarray((np.from_dlpack(coded.indices).astype(np.int64) + 1) * (np.diff(bounds) > 0))


def examples(column: pa.Array) -> list[str]:
    return [value for value in column[:5000].unique()[:100].to_pylist() if value]


def mostly(pattern: re.Pattern[str], column: pa.Array) -> bool:
    values = examples(column)
    return sum(pattern.fullmatch(value) is not None for value in values) > _MAJORITY * len(values)


def is_time(column: pa.Array, numbered: np.ndarray) -> bool:
    """A date with a time of day, a count since 1970, or a clock of fractions that runs with the records."""
    values = examples(column)
    if not _is_filled(numbered) or len(values) < 2:
        return False
    if mostly(_MOMENT, column) or (mostly(_EPOCH, column) and _are_close(values)):
        return True
    return mostly(NUMBER, column) and len(values) > 20 and rises(column) and not _are_serial(column, numbered)


def is_id(column: pa.Array, numbered: np.ndarray) -> bool:
    """Mostly distinct single words that are no measurement, name, address or path."""
    values = examples(column)
    if not _is_filled(numbered) or len(np.unique(numbered)) < _MIN_DISTINCT * len(numbered):
        return False
    if mostly(NUMBER, column):
        whole = not any("." in value for value in values)
        return whole and (min(map(len, values)) >= 7 or rises(column))
    lengths = [len(value) for value in values]
    with_digits = sum(any(map(str.isdigit, value)) for value in values) > len(values) / 2
    return mostly(_TOKEN, column) and (with_digits or min(lengths) == max(lengths) >= 4)


def is_issued(column: pa.Array) -> bool:
    """Whether a machine hands out its values: in order, or at random and all of one length."""
    values = examples(column)
    if not mostly(_TOKEN, column):
        return False
    lengths = np.bincount([len(value) for value in values])
    is_random = lengths[8:].max(initial=0) > _MAJORITY * len(values) and not mostly(NUMBER, column)
    return bool(is_random) or rises(column)


def has_decimals(column: pa.Array) -> bool:
    return any("." in value and NUMBER.fullmatch(value) for value in examples(column))


def has_fractions(column: pa.Array) -> bool:
    """Whether its times are finer than a second."""
    return any(
        re.search(r":\d\d[.,]\d*[1-9]|^\d+\.\d*[1-9]|^\d{13,}(?<!000)$", value) for value in examples(column)
    )


def as_numbers(column: pa.Array) -> np.ndarray:
    """Numbers, or times by their digits, so that close times are close numbers. Anything else is 0."""
    if mostly(NUMBER, column):
        texts = pc.replace_substring_regex(column, r"^(-?\d{1,30}(\.\d+)?)$|^(?s:.*)$", r"\1")
    else:
        texts = pc.replace_substring_regex(column, r"[+-]\d\d:?\d\d$|\D", "")
        texts = pc.replace_substring_regex(texts, r"^\d*?(\d{1,15})$", r"\1", max_replacements=1)
    data, bounds = arrow.bytes_of(texts)
    numbers, filled = np.zeros(len(column)), np.flatnonzero(np.diff(bounds))
    known = arrow.from_bytes(data, bounds).take(arrow.from_numbers(filled))
    numbers[filled] = np.from_dlpack(known.cast(pa.float64()))
    return numbers


def periods(column: pa.Array, length: Literal["hour", "day"]) -> np.ndarray:
    """A number for about the hour or the day of each time. A clock with no date has only one."""
    finer, digits = (r":.*", 6) if length == "hour" else (r"\d+:.*", 5)
    if mostly(_MOMENT, column):
        return value_numbers(pc.replace_substring_regex(column, finer, ""))
    return value_numbers(pc.utf8_slice_codeunits(column, 0, digits * mostly(_EPOCH, column)))


def _are_close(values: Sequence[str]) -> bool:
    """Ten-digit numbers that span decades are more likely phones or accounts than a stream's times."""
    numbers = [float(value) for value in values if _EPOCH.fullmatch(value)]
    return bool(np.quantile(numbers, 0.9) < 1.2 * np.quantile(numbers, 0.1))


def rises(column: pa.Array) -> bool:
    """Whether its numbers grow from one record to the next, but for a few."""
    steps = np.diff(as_numbers(column))
    return bool(np.count_nonzero(steps > 0) > 3 * np.count_nonzero(steps < 0) and (steps < 0).mean() < 0.2)


def _are_serial(column: pa.Array, numbered: np.ndarray) -> bool:
    """Whole numbers with few gaps count events or orders, and not time."""
    numbers = np.unique(as_numbers(column)[numbered > 0])
    return bool((numbers % 1 == 0).all() and np.median(np.diff(numbers)) <= 1)


def _is_filled(numbered: np.ndarray) -> bool:
    return bool(np.count_nonzero(numbered) >= 0.8 * len(numbered))
