"""The state topic: for each worker, a log of its records' versions, many to a message.

Such a message is a *segment*. Its key is `GENERATION/SHARD/NUMBER`, and its partition is the shard's number.
Its value is a byte with the version, and then rows: a fixed header, the identity and the payload. A row with
no payload is a delete or an expiry. The last row of an identity stands.

Version 1 had a message for each record, keyed by its identity and with a code before the payload.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message

from blockboost import Index
from blockboost.kernels import arrow
from blockboost.kernels.compiling import kernel
from blockboost.records.batch import SEPARATOR
from blockboost_worker.settings.application import STATE_PARTITIONS
from blockboost_worker.stored.versioned import cuts_by_size, unreadable

VERSION = 2
SEGMENT_BYTES = 250_000
_HEADER = np.dtype([("identity", "<u4"), ("payload", "<u4"), ("sequence", "<i8"), ("time", "<i8")])
_HEADER_BYTES = _HEADER.itemsize
_HEADER_1 = np.dtype(
    [("version", "u1"), ("width", "<u2"), ("model", "<u8"), ("sequence", "<i8"), ("time", "<i8")]
)
_SEGMENT_KEY = re.compile(rb"(\d+)/\d+/\d+")
_NOTHING = pa.scalar(b"", pa.large_binary())


def homes_of(identities: pa.Array) -> np.ndarray:
    """A number below `STATE_PARTITIONS` for each identity, which decides the shard that owns it."""
    keys = arrow.as_list(identities.cast(pa.binary()))
    return np.fromiter(map(zlib.crc32, keys), np.int64, len(keys)) % STATE_PARTITIONS


def segment_key(generation: int, shard: int, number: int | str = "") -> bytes:
    """Without a number, how all the keys of that log begin."""
    return f"{generation}/{shard}/{number}".encode()


def generation_of(key: bytes) -> int:
    """A key that is no segment's gives -1, since version 1 came before every log."""
    return int(found[1]) if (found := _SEGMENT_KEY.fullmatch(key)) else -1


@dataclass(frozen=True)
class StateRows:
    """Versions of records, in the order in which they were written."""

    identities: pa.Array
    sequences: np.ndarray
    times: np.ndarray
    payloads: pa.Array
    """Empty for a delete."""

    @classmethod
    def deleting(cls, identities: pa.Array) -> "StateRows":
        zeros = np.zeros(len(identities), np.int64)
        return cls(identities, zeros, zeros, pa.repeat(_NOTHING, len(identities)))

    @classmethod
    def of_frame(cls, rows: pa.RecordBatch, sequences: np.ndarray) -> "StateRows":
        payloads = rows["payload"]
        if rows["delete"].true_count:
            payloads = pc.if_else(rows["delete"], _NOTHING, payloads)
        return cls(rows["identity"], sequences, arrow.as_numpy(rows["time"]), payloads)

    def __len__(self) -> int:
        return len(self.sequences)

    def __getitem__(self, part: slice) -> "StateRows":
        return StateRows(self.identities[part], self.sequences[part], self.times[part], self.payloads[part])

    @property
    def deletes(self) -> np.ndarray:
        return arrow.byte_lengths(self.payloads) == 0

    def live_in(self, index: Index) -> "StateRows":
        """The rows that no later one has replaced or deleted."""
        return self.filter(index.holds(self.identities, self.sequences) & ~self.deletes)

    def filter(self, chosen: np.ndarray) -> "StateRows":
        if chosen.all():
            return self
        identities, payloads = self.identities.filter(chosen), self.payloads.filter(chosen)
        return StateRows(identities, self.sequences[chosen], self.times[chosen], payloads)


def pack_segments(rows: StateRows) -> list[bytes]:
    if not len(rows):
        return []
    headers = np.empty(len(rows), _HEADER)
    headers["identity"], headers["payload"] = map(arrow.byte_lengths, (rows.identities, rows.payloads))
    headers["sequence"], headers["time"] = rows.sequences, rows.times
    parts = arrow.binary_of_rows(headers), rows.identities.cast(pa.large_binary()), rows.payloads
    data, bounds = arrow.bytes_of(pc.binary_join_element_wise(*parts, _NOTHING))
    cuts = cuts_by_size(np.diff(bounds), SEGMENT_BYTES)
    return [b"".join([bytes([VERSION]), data[bounds[start] : bounds[stop]].data]) for start, stop in cuts]


def unpack_segments(segments: Sequence[bytes]) -> StateRows:
    """All at once, since a quiet stream writes segments of a single row."""
    if any(segment[:1] != bytes([VERSION]) for segment in segments):
        raise unreadable("the state topic")
    data = np.frombuffer(b"".join(memoryview(segment)[1:] for segment in segments), np.uint8)
    bounds = np.zeros(3 * (len(data) // _HEADER_BYTES) + 1, np.int64)
    count = _find_rows(data, bounds)
    if bounds[3 * count] != len(data):
        raise unreadable("the state topic")
    parts = arrow.binary_from_bytes(data, bounds[: 3 * count + 1])
    headers, identities, payloads = (arrow.take(parts, np.arange(at, 3 * count, 3)) for at in range(3))
    numbers = arrow.rows_of_binary(headers, _HEADER)
    return StateRows(identities.cast(pa.string()), numbers["sequence"], numbers["time"], payloads)


@kernel
def _find_rows(data: np.ndarray, bounds: np.ndarray) -> int:
    """Note where each row's header, identity and payload end. Returns the number of rows."""
    count = at = 0
    while at + _HEADER_BYTES <= len(data):
        identity = payload = 0
        for place in range(4):
            identity += data[at + place] * 256**place
            payload += data[at + 4 + place] * 256**place
        bounds[3 * count + 1] = at + _HEADER_BYTES
        bounds[3 * count + 2] = at + _HEADER_BYTES + identity
        bounds[3 * count + 3] = at = at + _HEADER_BYTES + identity + payload
        count += 1
    return count


def unpack_version_1(messages: Sequence[Message]) -> StateRows:
    """A tombstone is a delete. Messages that are no record's are left out."""
    keys = pa.array(list(map(Message.key, messages)), pa.binary())
    are_records = pc.match_substring(keys, SEPARATOR)
    values = pa.array(list(map(Message.value, messages)), pa.large_binary()).filter(are_records)
    stored, lengths = arrow.as_numpy(values.is_valid()), arrow.byte_lengths(values)
    if (lengths[stored] <= _HEADER_1.itemsize).any():
        raise unreadable("the state topic")
    headers = np.zeros(len(values), _HEADER_1)
    headers[stored] = arrow.rows_of_binary(pc.binary_slice(values, 0, _HEADER_1.itemsize), _HEADER_1)
    before_payload = stored * (_HEADER_1.itemsize + 8 * headers["width"].astype(np.int64))
    if (headers["version"] != stored).any() or (before_payload > lengths).any():
        raise unreadable("the state topic")
    data, bounds = arrow.bytes_of(values)
    halves = np.append(np.column_stack([bounds[:-1], bounds[:-1] + before_payload]), len(data))
    payloads = arrow.take(arrow.binary_from_bytes(data, halves), np.arange(1, 2 * len(values), 2))
    identities = keys.filter(are_records).cast(pa.string())
    return StateRows(identities, headers["sequence"], headers["time"], payloads)
