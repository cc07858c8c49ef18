"""From a key's or a value's bytes to a document. The first byte tells the format."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from confluent_kafka import Message

from blockboost_worker.messages.causes import BadMessage, Cause
from blockboost_worker.messages.fields import Fields
from blockboost_worker.messages.logical import Converter, connect_converter

if TYPE_CHECKING:
    from blockboost_worker.messages.registry import Registry

_json = msgspec.json.Decoder().decode
_msgpack = msgspec.msgpack.Decoder().decode
_flat_json = msgspec.json.Decoder(Fields).decode
_flat_msgpack = msgspec.msgpack.Decoder(Fields).decode
_raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

_MSGPACK_MAP_TAGS = frozenset((*range(0x80, 0x90), 0xDE, 0xDF))
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_REMEMBERED_SCHEMAS = 8


class _ConnectSchema(NamedTuple):
    prefix: bytes  # all that comes before the payload
    name: str
    convert: Converter | None


class Parser:
    """Reads one topic's keys or its values. What it remembers saves time, and never changes a result."""

    def __init__(self, part: str, registry: "Registry | None") -> None:
        self._part, self._registry = part, registry
        self._schemas: deque[_ConnectSchema] = deque(maxlen=_REMEMBERED_SCHEMAS)
        # Decodes a flat object in the format last seen, much faster than `parse`, and raises on all else.
        self.shortcut: Callable[[bytes], Fields] | None = None
        self.format = ""

    def parse(self, data: bytes, message: Message) -> tuple[Any, str]:
        """The document, and its schema's name if it has one."""
        if self._registry is not None and (found := self._registry.read(data, message, self._part)):
            self.format = found.format
            return found.document, found.name
        for prefix, name, convert in self._schemas:
            # The schema is most of a Kafka Connect message, and comparing it is faster than skipping it.
            if data.startswith(prefix) and data[-1] == 0x7D:
                try:
                    payload = _json(data[len(prefix) : -1])
                except msgspec.DecodeError:
                    break
                self.shortcut = None
                return (payload if convert is None or payload is None else convert(payload)), name
        if data[:1] == b"\0":
            raise BadMessage(Cause.NO_REGISTRY if self._registry is None else Cause.UNDECODABLE)
        if data and data[0] in _MSGPACK_MAP_TAGS:
            self._note("MessagePack", _flat_msgpack)
            return _msgpack(data), ""
        return self._parse_json(data.removeprefix(_BYTE_ORDER_MARK))

    def _parse_json(self, data: bytes) -> tuple[Any, str]:
        document = _json(data)
        if type(document) is not dict or document.keys() != {"schema", "payload"}:
            self._note("JSON", _flat_json)
            return document, ""
        schema, payload = document["schema"], document["payload"]
        if schema is None and type(payload) is dict:
            return payload, ""
        if type(schema) is not dict:
            return document, ""
        self._note("Kafka Connect JSON", None)
        name, convert = str(schema.get("name", "")), connect_converter(schema)
        ending = bytes(_raw_members(data)["payload"]) + b"}"
        if list(document)[-1] == "payload" and data.endswith(ending):
            self._schemas.appendleft(_ConnectSchema(data[: -len(ending)], name, convert))
        return (payload if convert is None or payload is None else convert(payload)), name

    def _note(self, format: str, shortcut: Callable[[bytes], Fields] | None) -> None:
        self.format = format
        # With a registry, a header can give any bytes another meaning.
        self.shortcut = shortcut if self._registry is None else None
