"""The journal: one partition of frames and markers, which gives every shard the same order."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from blockboost.kernels.arrow import as_numpy, binary_of_rows, byte_lengths, rows_of_binary
from blockboost_worker.stored.frame import NO_ROWS, ROWS, Frame
from blockboost_worker.stored.position import Span
from blockboost_worker.stored.versioned import MAX_MESSAGE_BYTES, Format, cuts_by_size

JOURNAL_ROWS = ROWS.append(pa.field("code", pa.large_binary()))
_FIXED_ROW_BYTES = 80


class Switch(msgspec.Struct, tag="SwitchMarker"):
    """Every shard changes to this model here."""

    model: str


class Reshard(msgspec.Struct, tag="ReshardMarker"):
    """Older generations stop here, and this one goes on."""

    generation: int


Marker = Switch | Reshard


class FrameStart(msgspec.Struct, tag="_FrameHeader"):
    spans: list[Span]
    topic_ids: dict[str, str]
    memory: bytes  # a packed `InputMemory`
    model: str
    width: int


JOURNAL = Format[FrameStart | Marker]("the journal", FrameStart | Marker, version=1)


def pack_marker(marker: Marker) -> bytes:
    return JOURNAL.pack_table(marker, NO_ROWS.append_column("code", pa.array([], pa.large_binary())))


def pack_frame(frame: Frame, model: str, codes: np.ndarray) -> Iterator[bytes]:
    """Journal messages of a size that brokers take. Their spans join up to make the frame's."""
    rows = frame.rows.append_column("code", binary_of_rows(codes))
    header = FrameStart(list(frame.spans), frame.topic_ids, frame.memory, model, codes.shape[1])
    sizes = (
        sum(byte_lengths(rows[name]) for name in ("topic", "identity", "payload", "code")) + _FIXED_ROW_BYTES
    )
    *early, (last, _) = cuts_by_size(
        np.asarray(sizes), MAX_MESSAGE_BYTES - len(msgspec.msgpack.encode(header))
    )
    starts = {span.place: span.start for span in frame.spans}
    for start, stop in early:
        piece = Frame(frame.rows.slice(start, stop - start))
        offsets = as_numpy(piece.rows["offset"])
        spans = []
        for place in starts:
            if (here := piece.at(place)).any():
                spans.append(Span(*place, starts[place], int(offsets[here][-1]) + 1))
                starts[place] = spans[-1].end
        yield JOURNAL.pack_table(
            msgspec.structs.replace(header, spans=spans), rows.slice(start, stop - start)
        )
    spans = [msgspec.structs.replace(span, start=starts[span.place]) for span in frame.spans]
    yield JOURNAL.pack_table(msgspec.structs.replace(header, spans=spans), rows.slice(last))


def unpack_entry(data: bytes) -> Frame | Marker:
    header, rows = JOURNAL.unpack_table(data, JOURNAL_ROWS)
    if not isinstance(header, FrameStart):
        return header
    codes = rows_of_binary(rows["code"], np.dtype(np.uint64)).reshape(-1, header.width)
    rows = rows.drop_columns("code")
    return Frame(rows, header.spans, header.topic_ids, header.memory, model=header.model, codes=codes)
