"""The state topic: the latest version of every live record, keyed by identity.

A value is a fixed header, the code, and the payload with the raw fields. A delete or expiry is a tombstone.
"""

import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message

from blockboost import Model, Records
from blockboost.kernels.arrow import as_list, as_numpy, binary_of_rows, byte_lengths, rows_of_binary
from blockboost_worker.settings.application import STATE_PARTITIONS
from blockboost_worker.stored.frame import encode_payloads, records_from_payloads
from blockboost_worker.stored.versioned import unreadable

VERSION = 1
_HEADER = np.dtype(
    [("version", "u1"), ("width", "<u2"), ("model", "<u8"), ("sequence", "<i8"), ("time", "<i8")]
)
# Every identity holds separators, so no record has this key.
SEGMENT_ROLL_KEY = b"barrier"
_NOTHING = pa.scalar(b"", pa.large_binary())


def state_keys(identities: pa.Array) -> tuple[list[bytes], np.ndarray]:
    """Each identity's key and its partition, by a hash that no client's setting can change."""
    keys = as_list(identities.cast(pa.binary()))
    return keys, np.fromiter(map(zlib.crc32, keys), np.int64, len(keys)) % STATE_PARTITIONS


def state_values(
    model: Model, codes: np.ndarray, sequences: np.ndarray, rows: pa.RecordBatch
) -> list[bytes | None]:
    headers = np.empty(len(codes), _HEADER)
    headers["version"], headers["width"], headers["model"] = VERSION, model.width, _model_tag(model)
    headers["sequence"], headers["time"] = sequences, as_numpy(rows["time"])
    parts = (binary_of_rows(headers), binary_of_rows(codes), rows["payload"])
    values = as_list(pc.binary_join_element_wise(*parts, _NOTHING))
    for row in np.flatnonzero(as_numpy(rows["delete"])).tolist():
        values[row] = None
    return values


@dataclass(frozen=True)
class StateBatch:
    """Messages of the state topic in their order. A tombstone's header is zeros."""

    identities: pa.Array
    deletes: np.ndarray
    headers: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, messages: list[Message]) -> "StateBatch":
        keys = pa.array(list(map(Message.key, messages)), pa.binary())
        values = pa.array(list(map(Message.value, messages)), pa.large_binary())
        records = pc.not_equal(keys, SEGMENT_ROLL_KEY)
        if records.false_count:
            keys, values = keys.filter(records), values.filter(records)
        deletes = as_numpy(values.is_null())
        stored = values.drop_null()
        if (byte_lengths(stored) < _HEADER.itemsize).any():
            raise unreadable("the state topic")
        headers = np.zeros(len(values), _HEADER)
        headers[~deletes] = rows_of_binary(pc.binary_slice(stored, 0, _HEADER.itemsize), _HEADER)
        if (headers["version"][~deletes] != VERSION).any():
            raise unreadable("the state topic")
        return cls(keys.cast(pa.string()), deletes, headers, values)

    def __len__(self) -> int:
        return len(self.deletes)

    @property
    def sequences(self) -> np.ndarray:
        return self.headers["sequence"].copy()

    @property
    def times(self) -> np.ndarray:
        return self.headers["time"].copy()

    def filter(self, chosen: np.ndarray) -> "StateBatch":
        if chosen.all():
            return self
        identities, values = self.identities.filter(chosen), self.values.filter(chosen)
        return StateBatch(identities, self.deletes[chosen], self.headers[chosen], values)

    def codes(self, model: Model) -> np.ndarray:
        """The stored codes where they are this model's. The rest are hashed again from their fields."""
        codes = np.zeros((len(self), model.width), np.uint64)
        current = (self.headers["model"] == _model_tag(model)) & ~self.deletes
        stored = pc.binary_slice(self.filter(current).values, _HEADER.itemsize, _code_end(model.width))
        codes[current] = rows_of_binary(stored, codes.dtype).reshape(-1, model.width)
        for chosen, payloads in self._payloads(~current & ~self.deletes):
            codes[chosen] = encode_payloads(model, self.identities, payloads, chosen)
        return codes

    def records(self) -> Iterator[Records]:
        for chosen, payloads in self._payloads(~self.deletes):
            yield records_from_payloads(self.identities.filter(chosen), as_list(payloads.filter(chosen)))

    def _payloads(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """For each width of code, the wanted rows that have it, and a column that is right for those rows."""
        widths = self.headers["width"]
        for width in np.unique(widths[wanted]).tolist():
            yield wanted & (widths == width), pc.binary_slice(self.values, _code_end(width), 2**31)


def _model_tag(model: Model) -> int:
    return int.from_bytes(hashlib.blake2b(model.id.encode(), digest_size=8).digest(), "little")


def _code_end(width: int) -> int:
    return _HEADER.itemsize + 8 * width
