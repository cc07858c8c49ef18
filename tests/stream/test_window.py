"""Expiry by event time, and erasure."""

import contextlib
import time

from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stored.position import PartitionPosition, Position, Span
from blockboost_worker.stream.hasher import Hasher
from tests.stream import traffic
from tests.stream.replay import assert_exactly_once
from tests.stream.test_worker import ada, brief

HOUR = 3_600_000
START = int(time.time() * 1000) - 48 * HOUR


def watermarks(*steps):
    position, seen = Position({("in", 0): PartitionPosition(), ("in", 1): PartitionPosition()}), []
    for partition, event_time, idle in steps:
        position = position.advanced([Span("in", partition, 0, 1, event_time, idle)], ["in"], window=160)
        seen.append(position.watermark)
    return seen


def test_the_watermark_follows_the_slowest_partition_in_steps_and_never_goes_back():
    steps = [
        (0, 500, False),
        (1, 100, False),
        (1, 105, False),
        (1, 110, False),
        (1, 50, False),
        (1, 900, False),
    ]
    assert watermarks(*steps) == [None, 100, 100, 110, 110, 500]


def test_an_idle_partition_does_not_hold_the_watermark_back():
    steps = [(0, 500, False), (1, None, True), (1, 100, False), (0, 900, False), (1, None, True)]
    assert watermarks(*steps) == [None, 500, 500, 500, 900]


def test_records_expire_from_index_and_state_as_in_a_replay(deploy):
    app, messages = deploy(), traffic.mixed(4000)
    per_half_hour = len(messages) // 20
    for halves in (range(10), range(10, 20)):
        with app.worker(window="1h") as worker:
            for half in halves:
                part = messages[half * per_half_hour : (half + 1) * per_half_hour]
                app.send(part, timestamp=START + half * HOUR // 2)
                worker.reach(app.sent)
    expected = assert_exactly_once(app)
    assert per_half_hour < len(expected.live) == app.checkpoints()[0].live_records <= 3 * per_half_hour


def test_idle_partitions_future_times_and_late_records(deploy):
    app = deploy(partitions=2)
    with app.worker(window="1h", idle_after="100ms") as worker:

        def send(id, at):
            app.send([ada(id)], partition=0, timestamp=at)
            worker.reach(app.sent)

        send("old", START)
        send("future", int(time.time() * 1000) + HOUR // 2)
        send("near", START + HOUR // 2)
        send("far", START + 3 * HOUR)
        worker.wait(lambda: app.state().keys() == {"future", "far"}, "expiry past the empty partition")
        send("edge", START + 2 * HOUR + 1)
        send("late", START + 2 * HOUR - 1)
    assert brief(app.events()) == [("old", "near"), ("far", "edge"), ("edge", "late")]


def test_a_deleted_record_leaves_every_topic_within_the_erasure_delay(deploy, start_kafka):
    cleaning = {
        "log.cleaner.backoff.ms": 200,
        "log.retention.check.interval.ms": 200,
        "log.initial.task.delay.ms": 0,
        "log.segment.delete.delay.ms": 0,
    }
    kafka = start_kafka(settings=cleaning)
    app = deploy(kafka, partitions=1)

    def holders():
        files = kafka.brokers[0].log.parent.glob(f"data/{app.output}*/*.log")
        found = set()
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                if b"Lovelace" in file.read_bytes():
                    found.add(file.parent.name.rpartition("-")[0])
        return found - {app.input}

    erasure = {"erasure_delay": "6s"}
    with (
        app.worker(shards=1, **erasure) as shard,
        app.thread(Hasher(app.settings(ReadingSettings, **erasure))),
    ):
        app.send([ada("a"), ada("b", last_name="Byron", email=""), ("a", b'{"last_name": "Lovelace"')])
        shard.reach(3)
        topics = app.app.topics
        assert holders() == {topics.state, topics.journal, topics.dead_letters}
        app.send([("a", None)])
        shard.wait(lambda: not holders(), "erasure", timeout=60)
    assert app.state().keys() == {"b"}
