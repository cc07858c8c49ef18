"""A decoded document as flat fields, each named by its dotted path."""

import datetime
import decimal
import math
import uuid
from typing import Any

from blockboost_worker.messages.causes import BadMessage, Cause

MAX_DEPTH = 32
MAX_FIELDS = 1000
MAX_PATH_LENGTH = 1000

# Every other type becomes text at once. These wait, because most messages then need no copy.
Fields = dict[str, str | int | bool | None]
_KEPT_TYPES = frozenset((str, int, bool, type(None)))
_NAME_TYPES = frozenset((str,))
_EXACT_FLOATS = 2.0**53


def flatten(document: Any) -> Fields:
    """The values of a list, or of one path in a list of objects, are joined by spaces."""
    if type(document) is not dict:
        raise BadMessage(Cause.UNDECODABLE)
    if _KEPT_TYPES.issuperset(map(type, document.values())) and _NAME_TYPES.issuperset(map(type, document)):
        return document
    found: dict[str, list[Any]] = {}
    _collect(document, "", 1, found)
    return {path: values[0] if len(values) == 1 else joined(values) for path, values in found.items()}


def _collect(document: dict[Any, Any], prefix: str, depth: int, found: dict[str, list[Any]]) -> None:
    if len(prefix) > MAX_PATH_LENGTH or len(found) > MAX_FIELDS:
        raise BadMessage(Cause.TOO_LARGE)
    for name, value in document.items():
        _collect_value(value, prefix + (name if type(name) is str else as_text(name)), depth, found)


def _collect_value(value: Any, path: str, depth: int, found: dict[str, list[Any]]) -> None:
    kind = type(value)
    if kind is not dict and kind is not list:
        found.setdefault(path, []).append(value if kind in _KEPT_TYPES else as_text(value))
    elif depth >= MAX_DEPTH:
        raise BadMessage(Cause.TOO_DEEP)
    elif kind is dict:
        _collect(value, path + ".", depth + 1, found)
    else:
        for item in value:
            _collect_value(item, path, depth + 1, found)


def joined(values: list[Any]) -> str:
    return " ".join(filter(None, map(as_text, values)))


def as_text(value: Any) -> str:
    """One spelling for a value in every format, so that 7, 7.0 and "7" are equal. Missing is ""."""
    if type(value) is str or type(value) is int:
        return str(value)
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float() if not math.isfinite(value):
            return ""
        case float() if value.is_integer() and abs(value) <= _EXACT_FLOATS:
            return str(int(value))
        case bytes():
            return value.decode("utf-8", "backslashreplace")
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime() if value.tzinfo is not None:
            return str(value.astimezone(datetime.UTC).replace(tzinfo=None))
        case float() | datetime.date() | datetime.time() | uuid.UUID():
            return str(value)
    raise BadMessage(Cause.UNDECODABLE)


def rename(fields: Fields, renames: dict[str, str]) -> None:
    """In place. Fields given the same new name are joined, and those given none are dropped."""
    moved = [(new, fields.pop(old)) for old, new in renames.items() if old in fields]
    for new, value in moved:
        if new:
            fields[new] = joined([fields[new], value]) if new in fields else value
