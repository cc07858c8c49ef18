"""Bad messages become dead letters, and whatever would lose data stops the worker with its remedy."""

import json
import random

import pytest
from confluent_kafka import TopicPartition

from blockboost_worker.runtime.memory import default_budget
from blockboost_worker.stored import state
from blockboost_worker.stored.ledger import DEAD
from tests.kafka.broker import wait_for
from tests.stream import traffic
from tests.stream.replay import assert_exactly_once


def refusal(app, **settings):
    error = app.worker(**settings).end()
    assert isinstance(error, ValueError), error
    return str(error)


def make_again(kafka, topic, **options):
    kafka.admin.delete_topics([topic])[topic].result()
    wait_for(lambda: topic not in kafka.topics(), "a deletion")
    if options:
        kafka.create_topic(topic, **options)


def malformed(rng, good):
    """A good message that was cut, flipped or replaced, or has a field of a strange shape."""
    data = json.dumps(good).encode()
    at = rng.randrange(len(data))
    strange = [None, [], {}, 1e308, -(2**70), True, "\ud800", "\x00", "\x1f", [[{"a": [1]}]], "x" * 2000]
    return rng.choice(
        [
            lambda: data[:at],
            lambda: data[at:],
            lambda: data[:at] + rng.randbytes(2) + data[at + 1 :],
            lambda: rng.randbytes(rng.randrange(60)),
            lambda: json.dumps(rng.choice(strange)).encode(),
            lambda: json.dumps(good | {rng.choice([*good, "schema", "payload", "op"]): rng.choice(strange)}),
            lambda: b'{"id": "deep", "a": ' + b"[" * 10 * at + b"]" * 10 * at + b"}",
            lambda: None,
        ]
    )()


def test_100000_malformed_messages_are_each_applied_or_dead_lettered(deploy, kafka):
    app, rng = deploy(), random.Random(0)
    good = [record for _, record in traffic.inserts(20_000)]
    messages = [(None, record) for record in good[:1000]]
    for record in good:
        keys = rng.choices([None, b"\xff\x00", record["id"]], k=5)
        messages += [(None, record), *((key, malformed(rng, record)) for key in keys)]
    app.send(messages)
    app.work_off(max_dead_share=1)

    rows = app.ledger_rows()
    sent = {(each.partition(), each.offset()): each for each in kafka.read(app.input)}
    assert sorted((row["partition"], row["offset"]) for row in rows) == sorted(sent)
    letters = {}
    for letter in kafka.read(app.app.topics.dead_letters):
        headers = dict(letter.headers())
        letters[int(headers["blockboost.partition"]), int(headers["blockboost.offset"])] = letter
    assert letters.keys() == {(row["partition"], row["offset"]) for row in rows if row["outcome"] == DEAD}
    assert all(
        (letter.key(), letter.value()) == (sent[at].key(), sent[at].value()) for at, letter in letters.items()
    )
    print(f"{len(letters)} dead letters")
    assert len(letters) > 50_000
    app.work_off()


def test_a_message_too_large_for_the_dead_letters_is_cut_and_says_so(deploy, kafka):
    app = deploy(partitions=1, input_config={"max.message.bytes": "5000000"})
    app.send([("big", {"id": "big", "last_name": "x" * 3_000_000})], headers=[("trace", b"7")])
    app.work_off()
    (letter,) = kafka.read(app.app.topics.dead_letters)
    assert letter.value().startswith(b'{"id": "big"')
    assert dict(letter.headers()) == {
        "trace": b"7",
        "blockboost.cause": b"too_large",
        "blockboost.topic": app.input.encode(),
        "blockboost.partition": b"0",
        "blockboost.offset": b"0",
        "blockboost.truncated": b"true",
    }
    assert not app.state()


def test_a_mostly_bad_stream_stops_and_restarts_do_not_drain_it(deploy, kafka):
    app = deploy(partitions=1)
    app.send([(None, b"<xml/>")] * 1000)
    for _ in range(2):
        assert "mostly `undecodable`" in refusal(app, batch_size=30)
        assert len(kafka.read(app.app.topics.dead_letters)) < 100
        assert app.checkpoints()[0].next_sequence < 100


def test_input_lost_to_retention_stops_it_until_the_loss_is_accepted(deploy, kafka):
    app, messages = deploy(partitions=1), traffic.inserts(30)
    app.send(messages[:10])
    app.work_off()
    app.send(messages[10:])
    place = TopicPartition(app.input, 0, 25)
    kafka.admin.delete_records([place])[place].result()

    assert "deleted before they were read: pass --accept-input-loss" in refusal(app)
    app.sent = 15
    app.work_off(accept_input_loss=True)
    assert [row["offset"] for row in app.ledger_rows()] == [*range(10), *range(25, 30)]


def test_an_input_made_again_stops_it_until_that_is_accepted(deploy, kafka):
    app, messages = deploy(partitions=1), traffic.inserts(30)
    app.send(messages[:10])
    worker = app.worker()
    worker.reach(10)
    make_again(kafka, app.input, partitions=1)
    assert "deleted" in str(worker.end())
    app.send(messages[10:])

    assert "deleted and made again: pass --accept-input-loss" in refusal(app)
    app.work_off(accept_input_loss=True)
    assert len(app.state()) == 30


@pytest.mark.parametrize("topic", ["state", "checkpoints"])
def test_a_lost_topic_of_its_own_stops_it(deploy, kafka, topic):
    app = deploy()
    app.send(traffic.inserts(10))
    app.work_off()
    make_again(kafka, f"{app.output}.{topic}")
    assert f"{topic} was deleted and made again" in refusal(app)


@pytest.mark.parametrize(
    ("partitions", "config", "remedy"),
    [
        (3, {"cleanup.policy": "compact"}, "has 3 partitions but needs 24"),
        (24, {"cleanup.policy": "compact,delete"}, "set it to compact"),
        (24, {"cleanup.policy": "compact"}, "max.compaction.lag.ms=302400000"),
        (
            24,
            {"cleanup.policy": "compact", "segment.ms": "1000", "max.compaction.lag.ms": "600000000"},
            "past --erasure",
        ),
    ],
)
def test_a_state_topic_with_wrong_settings_is_refused(deploy, kafka, partitions, config, remedy):
    app = deploy()
    kafka.create_topic(app.app.topics.state, partitions, config)
    assert remedy in refusal(app)


@pytest.mark.parametrize("topic", ["state", "checkpoints"])
def test_a_newer_format_is_refused(deploy, kafka, monkeypatch, topic):
    app = deploy()
    app.send(traffic.inserts(10))
    with monkeypatch.context() as newer:
        newer.setattr(state, "VERSION", state.VERSION + (topic == "state"))
        app.work_off()
    if topic == "checkpoints":
        kafka.produce(app.app.topics.checkpoints, [b"\x09" + bytes(100)], ["worker-0-0"])
    assert "format that this version cannot read" in refusal(app)


def test_a_missing_input_or_model_and_strange_fields_are_named(deploy):
    app = deploy(partitions=1)
    assert "the topic nowhere does not exist" in refusal(app, input=["nowhere"])
    assert "pass --model" in refusal(app, model=None)
    assert "train it with --link" in refusal(app, link="source")
    app.send([(None, {"id": str(row), "title": "A Book"}) for row in range(500)])
    assert "too few of the model's fields" in refusal(app)
    assert not app.state()


def test_at_the_memory_budget_it_commits_and_stops(deploy):
    app, messages = deploy(), traffic.mixed(4000)
    app.send(messages[:2000])
    worker = app.worker(batch_size=100)
    worker.reach(500)
    worker.service._budget._budget = 1
    assert "past the memory budget" in str(worker.end())
    assert worker.service.committed == worker.service._checkpoint.next_sequence
    assert "give the worker more memory" in refusal(app, memory_budget="1MiB")

    app.send(messages[2000:])
    app.work_off()
    assert_exactly_once(app)


def test_the_default_budget_follows_the_container(tmp_path):
    limit = tmp_path / "memory.max"
    limit.write_text("max\n")
    assert default_budget((limit,)) == default_budget(())
    limit.write_text("100000000\n")
    assert default_budget((limit,)) == 85_000_000
