"""The framing of what the application stores in its topics: a version byte, then MessagePack."""

import struct
from typing import TypeVar

import msgspec
import pyarrow as pa

from blockboost.errors import BlockBoostError

VERSION = 1

# Brokers take batches of about 1 MB by default. This leaves room for a key, headers and framing.
MAX_MESSAGE_BYTES = 950_000

T = TypeVar("T")

_TABLE_PREFIX = struct.Struct("<BI")
_ALIGNMENT = 8


def unreadable(what: str) -> BlockBoostError:
    return BlockBoostError(
        f"{what} is damaged or in a format that this version cannot read: "
        "run the version that wrote it, or start a new application with another --name"
    )


def pack(value: object) -> bytes:
    return bytes([VERSION]) + msgspec.msgpack.encode(value)


def unpack(data: bytes, kind: type[T], what: str) -> T:
    if data[:1] != bytes([VERSION]):
        raise unreadable(what)
    try:
        return msgspec.msgpack.decode(data[1:], type=kind)
    except msgspec.DecodeError:
        raise unreadable(what) from None


def pack_table(header: object, rows: pa.RecordBatch) -> bytes:
    """A header followed by rows in Arrow's layout, which is read back without copying."""
    head = msgspec.msgpack.encode(header)
    padding = bytes(-(_TABLE_PREFIX.size + len(head)) % _ALIGNMENT)
    return b"".join([_TABLE_PREFIX.pack(VERSION, len(head)), head, padding, rows.serialize()])


def unpack_table(data: bytes, kind: type[T], schema: pa.Schema, what: str) -> tuple[T, pa.RecordBatch]:
    try:
        version, length = _TABLE_PREFIX.unpack_from(data)
        if version != VERSION:
            raise unreadable(what)
        end = _TABLE_PREFIX.size + length
        header = msgspec.msgpack.decode(data[_TABLE_PREFIX.size : end], type=kind)
        rows = pa.ipc.read_record_batch(pa.py_buffer(data).slice(end + -end % _ALIGNMENT), schema)
        rows.validate()
    except (struct.error, msgspec.DecodeError, pa.ArrowException, OSError, EOFError):
        raise unreadable(what) from None
    return header, rows
