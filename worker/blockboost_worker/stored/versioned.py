"""How a format's messages are written: a byte with that format's own version, and then MessagePack.

A reader takes every version up to its own. So a new member needs a default and a new version, and any other
change needs a migration in the format's module. tests/released holds each format to what was released.
"""

import struct
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from blockboost import BlockBoostError

# Brokers take batches of about 1 MB by default. This leaves room for a key, headers and framing.
MAX_MESSAGE_BYTES = 950_000

T = TypeVar("T")

_TABLE_PREFIX = struct.Struct("<BI")  # the version, and the header's length
_ALIGNMENT = 8


def unreadable(what: str) -> BlockBoostError:
    return BlockBoostError(
        f"{what} is damaged or in a format that this version cannot read: "
        "run the version that wrote it, or start a new application with another --name"
    )


@dataclass(frozen=True)
class Format(Generic[T]):
    what: str
    """How an error names it."""
    kind: Any
    version: int

    def pack(self, value: T) -> bytes:
        return bytes([self.version]) + msgspec.msgpack.encode(value)

    def unpack(self, data: bytes) -> T:
        return self._decode(int.from_bytes(data[:1]), data[1:])

    def pack_table(self, header: T, rows: pa.RecordBatch) -> bytes:
        """A header followed by rows in Arrow's layout, which is read back without copying."""
        head = msgspec.msgpack.encode(header)
        padding = bytes(-(_TABLE_PREFIX.size + len(head)) % _ALIGNMENT)
        return b"".join([_TABLE_PREFIX.pack(self.version, len(head)), head, padding, rows.serialize()])

    def unpack_table(self, data: bytes, schema: pa.Schema) -> tuple[T, pa.RecordBatch]:
        try:
            version, length = _TABLE_PREFIX.unpack_from(data)
            end = _TABLE_PREFIX.size + length
            header = self._decode(version, data[_TABLE_PREFIX.size : end])
            rows = pa.ipc.read_record_batch(pa.py_buffer(data).slice(end + -end % _ALIGNMENT), schema)
            rows.validate()
        except (struct.error, pa.ArrowException, OSError, EOFError):
            raise unreadable(self.what) from None
        return header, rows

    def _decode(self, version: int, data: bytes) -> T:
        if not 1 <= version <= self.version:
            raise unreadable(self.what)
        try:
            return msgspec.msgpack.decode(data, type=self.kind)
        except msgspec.DecodeError:
            raise unreadable(self.what) from None


def cuts_by_size(sizes: np.ndarray, limit: int) -> list[tuple[int, int]]:
    """Ranges of consecutive rows within `limit` in all, or of one row. No rows give one empty range."""
    totals = np.cumsum(sizes)
    cuts: list[tuple[int, int]] = []
    start = 0
    while start < len(sizes):
        before = totals[start - 1] if start else 0
        stop = max(start + 1, int(np.searchsorted(totals, before + limit, side="right")))
        cuts.append((start, stop))
        start = stop
    return cuts or [(0, 0)]
