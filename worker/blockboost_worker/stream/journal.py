"""The journal: one partition of frames and markers, which gives every shard the same order."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from blockboost_worker.stream.application import Application
from blockboost_worker.stream.columns import (
    as_numpy,
    binary_of_rows,
    byte_lengths,
    cuts_by_size,
    rows_of_binary,
)
from blockboost_worker.stream.formats import MAX_MESSAGE_BYTES, pack_table, unpack_table
from blockboost_worker.stream.frame import NO_ROWS, ROWS, Frame
from blockboost_worker.stream.position import Position, Span
from blockboost_worker.stream.writes import Write, publish

_STORED_ROWS = ROWS.append(pa.field("code", pa.large_binary()))
_FIXED_ROW_BYTES = 80


class SwitchMarker(msgspec.Struct, tag=True):
    """Every shard changes to this model here."""

    model: str


class ReshardMarker(msgspec.Struct, tag=True):
    """Older generations stop here, and this one goes on."""

    generation: int


Marker = SwitchMarker | ReshardMarker


class _FrameHeader(msgspec.Struct, tag=True):
    spans: list[Span]
    topic_ids: dict[str, str]
    memory: bytes
    model: str
    width: int


def write_marker(app: Application, marker: Marker) -> None:
    rows = NO_ROWS.append_column("code", pa.array([], pa.large_binary()))
    publish(app, Write(app.topics.journal, [pack_table(marker, rows)]))


def pack_frame(frame: Frame, model: str, codes: np.ndarray) -> Iterator[bytes]:
    """Journal messages of a size that brokers take. Their spans join up to make the frame's."""
    rows = frame.rows.append_column("code", binary_of_rows(codes))
    header = _FrameHeader(list(frame.spans), frame.topic_ids, frame.memory, model, codes.shape[1])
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
        yield pack_table(msgspec.structs.replace(header, spans=spans), rows.slice(start, stop - start))
    spans = [msgspec.structs.replace(span, start=starts[span.place]) for span in frame.spans]
    yield pack_table(msgspec.structs.replace(header, spans=spans), rows.slice(last))


def unpack_entry(data: bytes) -> Frame | Marker:
    kind: type = _FrameHeader | Marker  # type: ignore[assignment]
    header: _FrameHeader | Marker
    header, rows = unpack_table(data, kind, _STORED_ROWS, "the journal")
    if not isinstance(header, _FrameHeader):
        return header
    codes = rows_of_binary(rows["code"], np.dtype(np.uint64)).reshape(-1, header.width)
    return Frame(
        rows.drop_columns("code"),
        header.spans,
        header.topic_ids,
        header.memory,
        model=header.model,
        codes=codes,
    )


def unseen_part(frame: Frame, position: Position) -> tuple[Frame, list[Span]]:
    """The part of a frame that goes on from a position, and the spans left out for starting past it.

    A hasher that starts again repeats messages. One whose delivery failed leaves a gap, and then fills it.
    """
    spans, gaps = [], []
    keep = np.ones(len(frame), bool)
    for span in frame.spans:
        wanted = position.offset(span.place)
        if span.start > wanted:
            gaps.append(span)
            keep &= ~frame.at(span.place)
        elif span.start < wanted:
            keep &= ~frame.at(span.place) | (as_numpy(frame.rows["offset"]) >= wanted)
        if span.start <= wanted <= span.end:
            spans.append(span)
    return replace(frame.filter(keep), spans=spans), gaps
