"""Bad messages go to the dead-letter topic with their bytes, and with their origin and cause as headers."""

from typing import Any

import msgspec
import pyarrow as pa
from confluent_kafka import Message

from blockboost_worker.stream.formats import pack, unpack
from blockboost_worker.stream.writes import Write

_MAX_VALUE_BYTES = 880_000
_MAX_KEY_BYTES = 10_000
_MAX_HEADER_BYTES = 10_000


class _Original(msgspec.Struct, array_like=True):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    truncated: bool


def pack_original(message: Message) -> bytes:
    """The message, cut to what a broker surely takes."""
    key, value = message.key(), message.value()
    headers, whole = _headers(message)
    truncated = len(key or b"") > _MAX_KEY_BYTES or len(value or b"") > _MAX_VALUE_BYTES or not whole
    return pack(
        _Original(key and key[:_MAX_KEY_BYTES], value and value[:_MAX_VALUE_BYTES], headers, truncated)
    )


def dead_letter_write(topic: str, rows: pa.RecordBatch) -> Write:
    values, keys, headers = [], [], []
    for row in rows.to_pylist():
        original = unpack(row["payload"], _Original, "a dead letter")
        facts = {name: row[name] for name in ("cause", "topic", "partition", "offset")}
        if original.truncated:
            facts["truncated"] = "true"
        values.append(original.value)
        keys.append(original.key)
        headers.append(
            original.headers + [(f"blockboost.{name}", str(fact).encode()) for name, fact in facts.items()]
        )
    return Write(topic, values, keys, headers=headers)


def headers_of(message: Message) -> Any:
    """The message's headers, or None if it has none or the client cannot read them."""
    try:
        return message.headers()
    except (UnicodeDecodeError, SystemError):
        # The client fails in either way on a header name that is not UTF-8.
        return None


def _headers(message: Message) -> tuple[list, bool]:
    """The message's headers, or none if they cannot be carried, and whether they are all there."""
    try:
        headers = list(message.headers() or [])
    except (UnicodeDecodeError, SystemError):
        return [], False
    return (headers, True) if len(pack(headers)) <= _MAX_HEADER_BYTES else ([], False)
