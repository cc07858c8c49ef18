"""From a key's or a value's bytes to a document. The first byte tells the format."""

import functools
from collections import deque
from collections.abc import Callable
from typing import Any, TypedDict

import msgspec
from confluent_kafka import Message

from blockboost.records.flattening import Fields
from blockboost_worker.messages.causes import BadMessage, Cause
from blockboost_worker.messages.logical import Converter, connect_converter
from blockboost_worker.messages.registry import Registry

_MSGPACK_MAP_TAGS = frozenset((*range(0x80, 0x90), 0xDE, 0xDF))
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_CLOSING_BRACE = ord("}")
_REMEMBERED_SCHEMAS = 8


class _Unread(TypedDict):
    pass


class _Envelope(TypedDict):
    """The members of a Debezium event that matter. Skipping the rest halves the time."""

    op: str
    before: Any
    after: Any
    source: _Unread


_json = msgspec.json.Decoder().decode
_msgpack = msgspec.msgpack.Decoder().decode
_flat_json = msgspec.json.Decoder(Fields).decode
_flat_msgpack = msgspec.msgpack.Decoder(Fields).decode
_raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_envelope = msgspec.json.Decoder(_Envelope).decode


class _ConnectSchema(msgspec.Struct, frozen=True):
    name: str
    decode: Callable[[Any], Any]
    convert: Converter | None

    def read(self, payload: bytes) -> tuple[Any, str]:
        try:
            document = self.decode(payload)
        except msgspec.ValidationError:
            document = _json(payload)
        return (document if self.convert is None or document is None else self.convert(document)), self.name


@functools.lru_cache(maxsize=_REMEMBERED_SCHEMAS)
def _connect_schema(text: bytes) -> _ConnectSchema:
    schema = _json(text) or {}
    name = str(schema.get("name", ""))
    return _ConnectSchema(name, _envelope if name.endswith(".Envelope") else _json, connect_converter(schema))


class Parser:
    """Reads one topic's keys or its values. What it remembers saves time, and never changes a result."""

    def __init__(self, part: str, registry: Registry | None) -> None:
        self._part, self._registry = part, registry
        self._prefixes: deque[tuple[bytes, _ConnectSchema]] = deque(maxlen=_REMEMBERED_SCHEMAS)
        # Decodes a flat object in the format last seen, much faster than `parse`, and raises on all else.
        self.shortcut: Callable[[bytes], Fields] | None = None
        self.format = ""

    def parse(self, data: bytes, message: Message) -> tuple[Any, str]:
        """The document, and its schema's name if it has one."""
        if self._registry is not None and (found := self._registry.read(data, message, self._part)):
            document, name, self.format = found
            return document, name
        # The schema is most of a Kafka Connect message, and comparing it is faster than skipping it.
        for prefix, schema in self._prefixes:
            if data.startswith(prefix) and data[-1] == _CLOSING_BRACE:
                self.shortcut = None
                try:
                    return schema.read(data[len(prefix) : -1])
                except msgspec.DecodeError:
                    break
        if data[:1] == b"\0":
            raise BadMessage(Cause.NO_REGISTRY if self._registry is None else Cause.UNDECODABLE)
        if data and data[0] in _MSGPACK_MAP_TAGS:
            self._note("MessagePack", _flat_msgpack)
            return _msgpack(data), ""
        return self._parse_json(data.removeprefix(_BYTE_ORDER_MARK))

    def _parse_json(self, data: bytes) -> tuple[Any, str]:
        members = _raw_members(data) if b'"payload"' in data and b'"schema"' in data else {}
        if members.keys() == {"schema", "payload"}:
            text, payload = bytes(members["schema"]), bytes(members["payload"])
            if text.startswith(b"{") or (text == b"null" and payload.startswith(b"{")):
                self._note("Kafka Connect JSON", None)
                schema = _connect_schema(text)
                if text != b"null" and list(members)[-1] == "payload" and data.endswith(payload + b"}"):
                    self._prefixes.appendleft((data[: -len(payload) - 1], schema))
                return schema.read(payload)
        self._note("JSON", _flat_json)
        return _json(data), ""

    def _note(self, format: str, shortcut: Callable[[bytes], Fields] | None) -> None:
        self.format = format
        # With a registry, a header can give any bytes another meaning.
        self.shortcut = shortcut if self._registry is None else None
