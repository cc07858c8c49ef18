"""Hashers and shards as separate processes on Apache Kafka."""

from collections import Counter

import pytest

from blockboost_worker.own_topics.reshard import reshard
from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stream.hasher import Hasher
from tests.stream import traffic
from tests.stream.replay import assert_same_leftovers, essentials, replay, standing_pairs
from tests.stream.test_window import HOUR, START


@pytest.fixture(scope="module")
def roomy(model):
    """`top` applies per shard, so shards equal one engine only where it is not reached."""
    return model.replace(top=1000)


class Fleet:
    def __init__(self, app):
        self.app = app
        self.shards = []
        self.hashers = []

    def start_shards(self, count):
        self.shards = [self.shard(shard, count) for shard in range(count)]

    def shard(self, shard, count):
        fault = "clean-always" if shard else None
        return self.app.process("worker", "--shard", shard, "--shards", count, fault=fault)

    def start_hashers(self):
        self.hashers = [self.hasher(), self.hasher("lose-frames")]

    def hasher(self, fault=None):
        return self.app.process("hasher", "--kafka", "session.timeout.ms=6000", fault=fault)

    def kill_shard(self, shard):
        self.app.wait_for_work(self.shards[shard])
        self.shards[shard].crash()
        self.shards[shard] = self.shard(shard, len(self.shards))

    def kill_hasher(self, number):
        assert self.hashers[number].poll() is None, self.hashers[number].output()
        self.hashers[number].crash()
        self.hashers[number] = self.hasher("lose-frames" if number else None)

    def catch_up(self):
        sent = self.app.sent
        self.app.wait_until(lambda checkpoint: checkpoint.next_sequence >= sent, "shards", len(self.shards))


def assert_like_one_engine(app):
    expected, events = replay(app), essentials(app.events())
    assert not expected.capped
    assert max(Counter(events).values()) == 1
    assert standing_pairs(events) == standing_pairs(expected.events)
    assert_same_leftovers(app, expected)
    print(f"{app.sent} messages, {len(standing_pairs(events))} standing pairs")


def without_resends(messages):
    """Behind a journal a resend is an update. After a change of model, that would judge its pairs anew."""
    latest, kept = {}, []
    for key, value in messages:
        if isinstance(value, dict) and latest.get(key):
            value = value | {"last_name": f"{value['last_name']} {len(kept)}"}
        if not isinstance(value, bytes):
            latest[key] = value
        kept.append((key, value))
    return kept


def test_growing_from_one_worker_to_three_shards_through_kills_and_a_switch(deploy, roomy, other_model):
    app = deploy(model=roomy)
    fleet, new_model = Fleet(app), other_model.replace(top=1000)
    with traffic.Feed(app, without_resends(traffic.mixed(60_000)), rate=200, send_rest=False):
        single = app.worker()
        single.reach(200)
        assert "needs no hasher" in str(app.thread(Hasher(app.settings(ReadingSettings))).end())
        reshard(app.app, 2)
        fleet.start_shards(2)
        fleet.start_hashers()
        assert "fenced" in str(single.end())
        assert "laid out for --shards 2" in str(app.worker().end())
        fleet.hashers[1].wait_for_line("not delivered")
        assert "laid out for --shards 2" in str(app.worker(shards=3).end())

        fleet.kill_hasher(0)
        app.activate(new_model)
        fleet.kill_shard(1)
        app.wait_until(lambda checkpoint: checkpoint.model == new_model.id, "the switch", workers=2)

        old = fleet.shards
        assert app.process("reshard", "--shards", 3).wait(120) == 0
        fleet.start_shards(3)
        assert [shard.wait(60) for shard in old] == [0, 0]
        fleet.catch_up()
    fleet.catch_up()
    assert {(entry.header.generation, entry.header.shards) for entry in app.ledger()} == {
        (0, 1),
        (1, 2),
        (2, 3),
    }
    app.wait_until_older_state_is_erased()
    assert any("gap" in shard.output() for shard in old + fleet.shards)
    assert_like_one_engine(app)


def test_shards_expire_at_the_same_places(deploy, roomy):
    app, messages = deploy(model=roomy), without_resends(traffic.mixed(2000))
    shards = [app.worker(shard=shard, shards=2, window="1h") for shard in range(2)]
    with app.thread(Hasher(app.settings(ReadingSettings))):
        for half in range(10):
            app.send(messages[half * 200 : (half + 1) * 200], timestamp=START + half * HOUR // 2)
            for shard in shards:
                shard.reach(app.sent)
    headers = [entry.header for entry in app.ledger() if entry.header.expired_before]
    places = [
        [(h.last_sequence, h.expired_before) for h in headers if h.shard == shard] for shard in range(2)
    ]
    assert places[0] == places[1]
    assert 0 < len(app.state()) <= 600
    assert_like_one_engine(app)
