"""Frames through the journal's format, and what a shard keeps of repeats and gaps."""

import random

import numpy as np
import pyarrow as pa
import pytest

from blockboost_worker.input.batches import unseen_part
from blockboost_worker.stored import journal, ledger
from blockboost_worker.stored.frame import ROWS, Frame
from blockboost_worker.stored.position import PartitionPosition, Position, Span

PLACES = [("in", 0), ("in", 1), ("other", 0)]


def frame_between(starts, ends):
    """Odd offsets hold no message, as behind transaction markers."""
    rows = [
        {"topic": place[0], "partition": place[1], "offset": offset, "identity": "x", "payload": b"p" * 200}
        for place in PLACES
        for offset in range(starts[place], ends[place])
        if offset % 2 == 0
    ]
    rows.sort(key=lambda row: row["offset"])
    spans = [Span(*place, starts[place], ends[place]) for place in PLACES]
    codes = np.array([[row["offset"], row["partition"]] for row in rows], np.uint64).reshape(-1, 2)
    return Frame(pa.RecordBatch.from_pylist(rows, ROWS), spans), codes


@pytest.mark.parametrize("seed", range(10))
def test_repeats_and_gaps_leave_every_message_once_and_in_order(seed, monkeypatch):
    monkeypatch.setattr(journal, "MAX_MESSAGE_BYTES", 1000)
    rng, written = random.Random(seed), []
    delivered = dict.fromkeys(PLACES, 0)
    while min(delivered.values()) < 100:
        if rng.random() < 0.2:
            delivered = {place: max(0, offset - rng.randrange(15)) for place, offset in delivered.items()}
        ends = {place: min(100, offset + rng.randrange(12)) for place, offset in delivered.items()}
        frame, codes = frame_between(delivered, ends)
        pieces = list(journal.pack_frame(frame, "model", codes))
        arrived = [piece for piece in pieces if rng.random() > 0.15]
        written += arrived
        delivered = ends if arrived == pieces else delivered

    position, seen, gaps = Position(dict.fromkeys(PLACES, PartitionPosition(0))), [], 0
    for piece in written:
        frame, skipped = unseen_part(journal.unpack_entry(piece), position)
        position = position.advanced(frame.spans, [], window=0)
        rows = frame.rows.to_pylist()
        assert frame.codes.tolist() == [[row["offset"], row["partition"]] for row in rows]
        seen += rows
        gaps += len(skipped)
    assert gaps
    for place in PLACES:
        assert [row["offset"] for row in seen if (row["topic"], row["partition"]) == place] == [
            *range(0, 100, 2)
        ]


def test_a_large_ledger_entry_is_split_and_only_its_last_part_expires(monkeypatch):
    monkeypatch.setattr(ledger, "MAX_MESSAGE_BYTES", 500)
    rows = frame_between(dict.fromkeys(PLACES, 0), dict.fromkeys(PLACES, 20))[0].rows
    header = ledger.LedgerHeader(0, 0, 1, last_sequence=99, model="model", window=5, expired_before=7)
    parts = ledger.pack_entry(header, rows, np.arange(len(rows)), np.zeros(len(rows), np.uint8))
    *early, last = entries = list(map(ledger.decode_entry, parts))
    assert [sequence for entry in entries for sequence in entry.rows["sequence"].to_pylist()] == [*range(30)]
    assert [(entry.header.last_sequence, entry.header.expired_before) for entry in early] == [
        (10, None),
        (21, None),
    ]
    assert last.header == header


@pytest.mark.parametrize("data", [b"", b"\x02" + bytes(50), b"\x01\x05\x00\x00\x00hello"])
def test_what_is_not_a_frame_is_refused(data):
    with pytest.raises(ValueError, match="cannot read"):
        journal.unpack_entry(data)
