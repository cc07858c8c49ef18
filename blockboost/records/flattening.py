"""A nested record as flat fields, each named by its dotted path. Files, Python and Kafka all use this."""

import datetime
import decimal
import math
import re
from collections.abc import Mapping
from typing import Any

from blockboost.errors import BlockBoostError

MAX_DEPTH = 32
MAX_PATH_LENGTH = 1000
EMPTY_OBJECT = "\0{}"
# Zeros at the end of a time's or a decimal's fraction, which only show the precision of its column.
SPARE_ZEROS = r"(?:(\.\d*[1-9])|\.)0*$"

# Every other type becomes text at once. These wait, because most records then need no copy.
Fields = dict[str, str | int | bool | None]
_KEPT_TYPES = frozenset((str, int, bool, type(None)))
_NAME_TYPES = frozenset((str,))
_EXACT_FLOATS = 2.0**53


class TooDeep(BlockBoostError):
    pass


class TooLarge(BlockBoostError):
    pass


def flatten(record: Mapping[Any, Any], lossless: bool = False, max_fields: int = 100_000) -> Fields:
    """The values of a list, or of one path in a list of objects, are joined by spaces.

    That makes ["a b"] equal ["a", "b"], which suits matching. With `lossless`, each value in a list also
    spells out its position, and an empty object is a value, so that different records give different text.
    """
    if (
        type(record) is dict
        and _KEPT_TYPES.issuperset(map(type, record.values()))
        and _NAME_TYPES.issuperset(map(type, record))
    ):
        return record
    walk = _Walk(lossless, max_fields)
    walk.members(record, "", "", 1)
    for path, values in walk.repeated.items():
        walk.fields[path] = joined(values)
    return walk.fields


class _Walk:
    """`position` is a value's index in each list around it. It stays empty unless the walk is lossless."""

    __slots__ = ("_exact", "_filled", "_max_fields", "fields", "repeated")

    def __init__(self, lossless: bool, max_fields: int) -> None:
        self._exact, self._max_fields, self._filled = lossless, max_fields, 0
        self.fields: Fields = {}
        self.repeated: dict[str, list[Any]] = {}

    def members(self, record: Mapping[Any, Any], prefix: str, position: str, depth: int) -> None:
        fields = self.fields
        if len(prefix) > MAX_PATH_LENGTH or len(fields) > self._max_fields:
            raise TooLarge(
                f"a record has over {self._max_fields:,} fields, "
                f"or a nested name of over {MAX_PATH_LENGTH:,} characters"
            )
        for name, value in record.items():
            path = prefix + (name if type(name) is str else as_text(name))
            if type(value) in _KEPT_TYPES and not position and path not in fields:
                fields[path] = value
                self._filled += value is not None and value != ""
            elif value is not None and (type(value) is not str or value):
                self._value(value, path, position, depth)

    def _value(self, value: Any, path: str, position: str, depth: int) -> None:
        kind = type(value)
        if kind in _KEPT_TYPES:
            self._leaf(value, path, position)
        elif kind is float:
            self._leaf(float_text(value, self._exact), path, position)
        elif hasattr(value, "tolist"):  # numpy's arrays and numbers
            self._value(value.tolist(), path, position, depth)
        elif not isinstance(value, (dict, list, tuple, Mapping)):
            is_padded = self._exact and isinstance(value, (datetime.datetime, datetime.time, decimal.Decimal))
            self._leaf(
                re.sub(SPARE_ZEROS, r"\1", as_text(value)) if is_padded else as_text(value), path, position
            )
        elif depth >= MAX_DEPTH:
            raise TooDeep(f"a record is nested more than {MAX_DEPTH} deep")
        elif isinstance(value, (list, tuple)):
            for index, item in enumerate(value):
                self._value(item, path, f"{position}\0{index}" if self._exact else "", depth + 1)
        else:
            filled = self._filled
            self.members(value, path + ".", position, depth + 1)
            if self._exact and filled == self._filled:
                self._leaf(EMPTY_OBJECT, path, position)

    def _leaf(self, value: Any, path: str, position: str) -> None:
        if position:
            value = f"{position}{as_text(value)!r}"
        self._filled += value is not None and value != ""
        if path in self.fields:
            self.repeated.setdefault(path, [self.fields[path]]).append(value)
        else:
            self.fields[path] = value


def joined(values: list[Any]) -> str:
    return " ".join(filter(None, map(as_text, values)))


def float_text(value: float, lossless: bool = False) -> str:
    """NaN is missing. So is infinity, unless values must stay apart."""
    if value.is_integer() and abs(value) <= _EXACT_FLOATS:
        return str(int(value))
    return str(value) if math.isfinite(value) or (lossless and math.isinf(value)) else ""


def as_text(value: Any) -> str:
    """One spelling for a value in every format, so that 7, 7.0 and "7" are equal. Missing is ""."""
    if type(value) is str or type(value) is int:
        return str(value)
    match value:
        case float():
            return float_text(value)
        case _ if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas has its own nulls
            return ""
        case bool():
            return "true" if value else "false"
        case bytes():
            return value.decode("utf-8", "backslashreplace")
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime() if value.tzinfo is not None:
            return str(value.astimezone(datetime.UTC).replace(tzinfo=None))
    if isinstance(value, list | tuple) or type(value).__repr__ is object.__repr__:
        raise BlockBoostError(f"a value of the type {type(value).__name__} has no text")
    return str(value)
