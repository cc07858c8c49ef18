"""Debezium's change events, in their envelope or flattened by its ExtractNewRecordState transform."""

import base64
from typing import Any

from confluent_kafka import Message

from blockboost.records.flattening import Fields
from blockboost_worker.messages.causes import BadMessage, Cause
from blockboost_worker.messages.fields import fields_of
from blockboost_worker.messages.keys import ObjectKey

DELETE, TRUNCATE = "d", "t"
_WRITES = ("r", "c", "u")
_UNAVAILABLE = "__debezium_unavailable_value"
PLACEHOLDERS = frozenset((_UNAVAILABLE, base64.b64encode(_UNAVAILABLE.encode()).decode()))


def is_envelope(document: Any) -> bool:
    return (
        type(document) is dict
        and "op" in document
        and type(document.get("source")) is dict
        and ("after" in document or "before" in document or document["op"] == TRUNCATE)
    )


def open_envelope(envelope: dict[str, Any], lossless: bool) -> tuple[str, Fields]:
    """The operation, and the row after it or, for a delete, what is known of the row before it."""
    operation = envelope["op"]
    if operation in _WRITES:
        fields = fields_of(envelope["after"], lossless)
        if not lossless:
            _replace_placeholders(fields, envelope.get("before"))
        return operation, fields
    if operation not in (DELETE, TRUNCATE):
        raise BadMessage(Cause.UNDECODABLE)
    return operation, _known_before(fields_of(envelope.get("before") or {}))


def is_flattened(key: ObjectKey, fields: Fields, message: Message) -> bool:
    """An object as the key is not enough, since events are often keyed by something else, such as a user."""
    return (
        key.schema_name.endswith(".Key")
        or "__deleted" in fields
        or "__op" in fields
        or any(name.startswith("__debezium") for name in dict(message.headers() or ()))
    )


def open_flattened(fields: Fields, lossless: bool) -> tuple[str, Fields]:
    """The same for a flattened event, whose added fields all begin with two underscores."""
    row = {name: value for name, value in fields.items() if not name.startswith("__")}
    if fields.get("__deleted") in ("true", True) or fields.get("__op") == DELETE:
        return DELETE, _known_before(row)
    if not lossless:
        _replace_placeholders(row, None)
    return "u", row


def _replace_placeholders(fields: Fields, before: Any) -> None:
    """PostgreSQL does not send a large value that an update left unchanged."""
    if PLACEHOLDERS.isdisjoint(fields.values()):
        return
    earlier = fields_of(before or {})
    for name, value in fields.items():
        if value in PLACEHOLDERS:
            fields[name] = None if earlier.get(name) in PLACEHOLDERS else earlier.get(name)


def _known_before(fields: Fields) -> Fields:
    """Without a full replica identity, Debezium makes up 0 or "" for each column that may not be null."""
    return {name: value for name, value in fields.items() if value}
