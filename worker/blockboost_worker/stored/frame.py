"""A frame is a run of decoded input messages, with the offsets that it covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost import Model, Records
from blockboost.kernels.arrow import as_list, as_numpy
from blockboost.records.payloads import columns_from_payloads
from blockboost_worker.stored.position import Place, Span

ROWS = pa.schema(
    [
        ("topic", pa.string()),
        ("partition", pa.int32()),
        ("offset", pa.int64()),
        ("identity", pa.string()),
        ("time", pa.int64()),
        ("delete", pa.bool_()),
        # A dead letter has a cause, and its payload is the message itself.
        ("cause", pa.string()),
        ("payload", pa.large_binary()),
    ]
)
NO_ROWS = pa.RecordBatch.from_pylist([], ROWS)


@dataclass(frozen=True)
class Frame:
    rows: pa.RecordBatch = field(default_factory=lambda: NO_ROWS)
    spans: Sequence[Span] = ()
    topic_ids: dict[str, str] = field(default_factory=dict)
    memory: bytes = b""  # a packed `InputMemory`
    silent: bool = False
    """Its records are indexed without events."""
    codes: np.ndarray | None = None
    model: str | None = None
    """The model that `codes` were made for."""

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def at(self, place: Place) -> np.ndarray:
        """Which rows came from a partition."""
        topic, partition = place
        return as_numpy(pc.equal(self.rows["topic"], topic)) & (as_numpy(self.rows["partition"]) == partition)

    def filter(self, chosen: np.ndarray) -> "Frame":
        if chosen.all():
            return self
        codes = None if self.codes is None else self.codes[chosen]
        return replace(self, rows=self.rows.filter(chosen), codes=codes)

    def codes_of(self, model: Model) -> np.ndarray:
        if self.codes is not None and self.model == model.id:
            return self.codes
        stored = as_numpy(self.rows["cause"].is_null()) & ~as_numpy(self.rows["delete"])
        return encode_payloads(model, self.rows["identity"], self.rows["payload"], stored)


def encode_payloads(model: Model, identities: pa.Array, payloads: pa.Array, chosen: np.ndarray) -> np.ndarray:
    """The code of each row, or zeros where it is not chosen."""
    codes = np.zeros((len(chosen), model.width), np.uint64)
    if not chosen.any():
        return codes
    if chosen.all():
        return model.encode(records_from_payloads(identities, payloads, model.field_names))
    records = records_from_payloads(identities.filter(chosen), payloads.filter(chosen), model.field_names)
    codes[chosen] = model.encode(records)
    return codes


def merge(frames: Sequence[Frame]) -> Frame:
    """The rows of frames that share a model, as one frame."""
    if len(frames) == 1:
        return frames[0]
    codes = np.concatenate([frame.codes for frame in frames if frame.codes is not None])
    return Frame(pa.concat_batches([frame.rows for frame in frames]), model=frames[0].model, codes=codes)


def records_from_payloads(
    identities: pa.Array, payloads: pa.Array, fields: Iterable[str] | None = None
) -> Records:
    """Records as they were decoded, from what the state topic keeps of them."""
    return Records.from_identities(identities, columns_from_payloads(payloads, fields))


def rows_by_place(topics: pa.Array, partitions: np.ndarray) -> dict[Place, np.ndarray]:
    coded = topics.dictionary_encode()
    names, keys = as_list(coded.dictionary), as_numpy(coded.indices).astype(np.int64) << 32 | partitions
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    places = [(names[key >> 32], key & 0xFFFFFFFF) for key in distinct.tolist()]
    return dict(zip(places, np.split(order, starts[1:]), strict=False))
