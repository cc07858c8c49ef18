"""A message that is set aside keeps its bytes, and gets its origin and the reason as headers.

A bad one travels from the reader to the worker, perhaps through the journal, as the payload of its row.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
from confluent_kafka import Message

from blockboost_worker.stored.versioned import Format

Headers = list[tuple[str, bytes | None]]

_MAX_VALUE_BYTES = 880_000
_MAX_KEY_BYTES = 10_000
_MAX_HEADER_BYTES = 10_000


class BadOriginal(msgspec.Struct, array_like=True):
    key: bytes | None
    value: bytes | None
    headers: Headers
    truncated: bool


BAD_ORIGINAL = Format[BadOriginal]("a dead letter", BadOriginal, version=1)


def pack_original(message: Message) -> bytes:
    """The message, cut to what a broker surely takes."""
    key, value, headers = message.key(), message.value(), headers_of(message)
    lost = headers is None or len(msgspec.msgpack.encode(headers)) >= _MAX_HEADER_BYTES
    truncated = len(key or b"") > _MAX_KEY_BYTES or len(value or b"") > _MAX_VALUE_BYTES or lost
    key, value = key and key[:_MAX_KEY_BYTES], value and value[:_MAX_VALUE_BYTES]
    return BAD_ORIGINAL.pack(BadOriginal(key, value, [] if lost else headers or [], truncated))


def dead_letter(row: Mapping[str, Any]) -> tuple[bytes | None, bytes | None, Headers]:
    """The value, key and headers to write for a frame's row."""
    original = BAD_ORIGINAL.unpack(row["payload"])
    facts = {name: row[name] for name in ("cause", "topic", "partition", "offset")}
    facts["truncated"] = "true" * original.truncated
    return original.value, original.key, original.headers + own_headers(facts)


def own_headers(facts: Mapping[str, object]) -> Headers:
    return [(f"blockboost.{name}", str(fact).encode()) for name, fact in facts.items() if fact != ""]


def headers_of(message: Message) -> Headers | None:
    """None if the client cannot read them. It fails in either of two ways on a name that is not UTF-8."""
    try:
        return message.headers() or []  # type: ignore[return-value]
    except (UnicodeDecodeError, SystemError):
        return None
