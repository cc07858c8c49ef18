"""Today's structs read every message that a release stored, and write the same back.

So a member cannot be renamed, removed, added or moved without a new version of its format. A format with a
new version must still read the old one whole.
"""

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from blockboost.entities.entities import Entities
from blockboost_worker.stored import journal, ledger, resolver_state, state
from blockboost_worker.stored.checkpoint import CHECKPOINT
from blockboost_worker.stored.dead_letters import BAD_ORIGINAL
from blockboost_worker.stored.envelope import ENVELOPE
from blockboost_worker.stored.events import decode_events, encode_event
from blockboost_worker.stored.feedback import parse_verdict
from blockboost_worker.stored.input_memory import INPUT_MEMORY
from blockboost_worker.stored.layout import LAYOUT
from blockboost_worker.stored.models import ACTIVATION, PUBLICATION
from blockboost_worker.stored.resolver_checkpoint import RESOLVER_CHECKPOINT
from tests.stream import stored_state


@pytest.fixture(scope="module")
def stored(start_released_broker):
    """The messages with a value, by topic, of both applications."""
    with start_released_broker() as kafka:
        topics = [
            topic for topic in kafka.topics() if topic.startswith("shards") or topic == "single.checkpoints"
        ]
        return {topic: [each for each in kafka.read(topic) if each.value()] for topic in topics}


def read_whole(format, data):
    value = format.unpack(data)
    written = format.pack(value)
    old, new = (msgspec.msgpack.decode(each[1:]) for each in (data, written))
    assert new == old if written[0] == data[0] else old.items() <= new.items()
    return value


def test_checkpoints_layouts_and_the_model_topic(stored):
    for message in stored["single.checkpoints"] + stored["shards.checkpoints"]:
        if data := read_whole(ENVELOPE, message.value()).checkpoint:
            if message.key() == b"resolver":
                read_whole(RESOLVER_CHECKPOINT, data)
            elif memory := read_whole(CHECKPOINT, data).position.memory:
                read_whole(INPUT_MEMORY, memory)
    assert [read_whole(LAYOUT, each.value()).shards for each in stored["shards.layouts"]] == [1, 2]
    formats = {b"model": PUBLICATION, b"activation": ACTIVATION}
    listed = [each for each in stored["shards.models"] if not each.key().startswith(b"chunk/")]
    assert len({read_whole(formats[each.key().split(b"/")[0]], each.value()).model for each in listed}) == 2


@pytest.mark.parametrize(
    ("topic", "format", "schema", "kinds"),
    [("ledger", ledger.LEDGER, ledger.LEDGER_ROWS, 1), ("journal", journal.JOURNAL, journal.JOURNAL_ROWS, 3)],
    ids=["ledger", "journal"],
)
def test_tables(stored, topic, format, schema, kinds):
    tables = [
        (*format.unpack_table(each.value(), schema), each.value()) for each in stored[f"shards.{topic}"]
    ]
    assert all(format.pack_table(header, rows) == data for header, rows, data in tables)
    assert len({type(header) for header, _, _ in tables}) == kinds
    rows = pa.concat_batches([rows for _, rows, _ in tables]).to_pylist()
    # Arrow's layout holds no names, so it is the values that show a column in the wrong place.
    inputs = {(each.partition(), each.offset()): each for each in stored["shards-in"]}
    found = [(row, inputs[place]) for row in rows if (place := (row["partition"], row["offset"])) in inputs]
    deletes = [row for row in rows if row.get("delete") or row.get("outcome") == ledger.DELETED]
    assert len(found) == len(rows) - len(deletes) > 400
    assert all((row["topic"], row["time"]) == (each.topic(), each.timestamp()[1]) for row, each in found)
    if topic == "journal":
        bad = [
            (read_whole(BAD_ORIGINAL, row["payload"]).value, each.value())
            for row, each in found
            if row["cause"]
        ]
        assert bad
        assert all(carried == sent for carried, sent in bad)
    else:
        assert {ledger.OUTCOMES[row["outcome"]] for row, each in found if b"cut sho" in each.value()} == {
            "dead"
        }


def test_the_state_and_its_partitions(stored):
    messages = stored["shards.state"]
    rows = state.unpack_version_1(messages)
    assert state.homes_of(rows.identities).tolist() == [each.partition() for each in messages]
    (segment,) = state.pack_segments(rows)
    expected = stored_state.live_records_of_version_1(messages)
    assert stored_state.by_id(stored_state.rows_of(segment)) == expected
    assert len(expected) > 100


def test_the_resolvers_state(stored):
    latest = {each.key(): each.value() for each in stored["shards.resolver-state"]}
    entities = Entities()
    loader = resolver_state.Loader(entities)
    loader.add(pa.array(latest), pa.array(latest.values(), pa.large_binary()))
    loader.finish(0)
    written = resolver_state.to_values(entities, np.arange(len(latest)), loader.saved).to_pylist()
    # Version 2 adds 32 bytes after the first 41. Pairs that have fallen since are not written again.
    assert [value[1:41] for value in written] == [value[1:41] for value in latest.values()]
    pairs = [
        (new[73 + at :][:10], old)
        for new, old in zip(written, latest.values(), strict=True)
        for at in range(0, len(new) - 73, 10)
    ]
    assert len(pairs) > 20
    assert all(pair in old[41:] for pair, old in pairs)


def test_events_and_verdicts(stored):
    assert list(map(encode_event, decode_events(stored["shards"]))) == [
        each.value() for each in stored["shards"]
    ]
    said = [parse_verdict(each.value()).type for each in stored["shards.feedback"]]
    assert said == ["non_match", "match", "match", "retract"]
