"""A decoded message as flat fields, within the limits on a message."""

from collections import Counter
from typing import Any

from blockboost.records.flattening import Fields, TooDeep, TooLarge, flatten, joined
from blockboost_worker.messages.causes import BadMessage, Cause

MAX_MESSAGE_FIELDS = 1000


def fields_of(document: Any, lossless: bool = False) -> Fields:
    if type(document) is not dict:
        raise BadMessage(Cause.UNDECODABLE)
    try:
        return flatten(document, lossless, MAX_MESSAGE_FIELDS)
    except TooDeep:
        raise BadMessage(Cause.TOO_DEEP) from None
    except TooLarge:
        raise BadMessage(Cause.TOO_LARGE) from None


def rename(fields: Fields, renames: dict[str, str]) -> None:
    """In place. Fields given the same new name are joined, and those given none are dropped."""
    moved = [(new, fields.pop(old)) for old, new in renames.items() if old in fields]
    for new, value in moved:
        if new:
            fields[new] = joined([fields[new], value]) if new in fields else value


def rename_apart(fields: Fields, renames: dict[str, str]) -> Fields:
    """As `rename`, but a dropped field keeps its name, and joined ones are nested under their new name."""
    shared = Counter(renames.get(name) or name for name in fields)
    renamed = {}
    for old, value in fields.items():
        new = renames.get(old) or old
        renamed[new if shared[new] == 1 else f"{new}.{old}"] = value
    return renamed
