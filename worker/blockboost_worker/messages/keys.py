"""A message's key: plain text, or an object of the columns that identify a record."""

import msgspec
import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost.kernels import arrow
from blockboost.records.flattening import Fields, as_text
from blockboost_worker.messages.causes import UNREADABLE, BadMessage
from blockboost_worker.messages.fields import fields_of
from blockboost_worker.messages.formats import Parser
from blockboost_worker.messages.registry import Registry

_JSON_TAGS = frozenset(b'{"')
# MessagePack's short maps and strings begin with bytes that cannot begin UTF-8 text.
_MSGPACK_TAGS = frozenset((*range(0x80, 0x90), *range(0xA0, 0xC0)))


class ObjectKey(msgspec.Struct, gc=False):
    columns: Fields
    schema_name: str


Key = str | ObjectKey


class KeyReader:
    def __init__(self, key_format: str, registry: Registry | None) -> None:
        self._parser = Parser("key", registry)
        every = frozenset(range(256))
        self._msgpack_tags = {"auto": _MSGPACK_TAGS, "msgpack": every, "text": frozenset()}[key_format]
        self._parsed_tags = frozenset() if key_format == "text" else _JSON_TAGS | self._msgpack_tags
        self._begins_text = ~np.isin(np.arange(256), [*self._parsed_tags])
        self._registry = registry if key_format == "auto" else None

    def are_text(self, keys: pa.Array) -> np.ndarray:
        """Which are missing or, by their first byte, can only be text. It knows nothing of a registry."""
        data, bounds = arrow.bytes_of(keys)
        first_bytes = np.append(data, np.uint8(0))[bounds[:-1]]
        return np.asarray((np.diff(bounds) == 0) | self._begins_text[first_bytes])

    def read(self, data: bytes, message: Message, lossless: bool = False) -> Key:
        """A key that no format can read is text."""
        registered = self._registry is not None and self._registry.names_schema(data, message, "key")
        if registered or data[0] in self._parsed_tags:
            try:
                if data[0] in self._msgpack_tags and not registered:
                    document, name = msgspec.msgpack.decode(data), ""
                else:
                    document, name = self._parser.parse(data, message)
                is_object = type(document) is dict
                return ObjectKey(fields_of(document, lossless), name) if is_object else as_text(document)
            except (BadMessage, RecursionError, *UNREADABLE):
                pass
        return data.decode("utf-8", "backslashreplace")


def id_from_columns(columns: Fields) -> str:
    """One column's text, or for several a JSON list of their texts in the order of their names."""
    if len(columns) == 1:
        (value,) = columns.values()
        return as_text(value)
    texts = [as_text(columns[name]) for name in sorted(columns)]
    return msgspec.json.encode(texts).decode() if any(texts) else ""
