"""The resolver on Apache Kafka, through kills, behind one worker and behind shards.

`LONG_TESTS=1` runs many more kills.
"""

import os
import random
import signal
import time

from blockboost_worker.own_topics.reshard import reshard
from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stream.hasher import Hasher
from tests.resolver import expected
from tests.stream import traffic
from tests.stream.test_window import HOUR, START

KILLS = 30 if os.environ.get("LONG_TESTS") else 2


def kill_again_and_again(app, rng):
    for _ in range(KILLS):
        resolver = expected.process(app).at_work()
        time.sleep(rng.uniform(0.2, 1))
        assert resolver.poll() is None, resolver.output()
        resolver.crash()


def test_kills_behind_one_worker_and_a_change_of_model(deploy, other_model):
    app = deploy()
    with app.worker() as worker:
        with traffic.Feed(app, traffic.mixed(3000 * KILLS, flood=300), rate=500):
            for fault in ("die-before-checkpoint", "die-after-commit"):
                assert expected.process(app, fault).wait(120) == -signal.SIGKILL
            app.activate(other_model)
            kill_again_and_again(app, random.Random(0))
        worker.reach(app.sent)
    expected.work_off(app)
    groups, dropped = expected.assert_resolved(app)
    assert max(map(len, groups)) > 200
    assert dropped > 500


def test_kills_behind_shards_that_lag_stop_and_grow(deploy, kafka):
    app, messages = deploy(), traffic.mixed(3000 * KILLS, seed=2)
    kafka.create_topic(app.output, 3)
    shards = [app.worker(shard=0, shards=2), app.process("worker", "--shard", 1, "--shards", 2).at_work()]
    with app.thread(Hasher(app.settings(ReadingSettings))):
        with traffic.Feed(app, messages[:-1000], rate=300):
            with expected.start(app) as resolver:
                resolver.reach(100)
                shards[1].crash()
                shards[0].reach(app.sent + 200)
            app.worker(shard=1, shards=2)
            kill_again_and_again(app, random.Random(1))
        reshard(app.app, 3)
        for shard in range(3):
            app.worker(shard=shard, shards=3)
        app.send(messages[-1000:])
        expected.work_off(app)
    assert {entry.header.shards for entry in app.ledger()} == {2, 3}
    assert expected.assert_resolved(app)[1] > 300


def test_it_waits_for_the_slowest_shard_and_forgets_by_the_window(deploy):
    app, messages = deploy(), traffic.mixed(2000)
    first, second = (app.worker(shard=shard, shards=2, window="1h") for shard in range(2))
    with app.thread(Hasher(app.settings(ReadingSettings))):
        for half in range(10):
            app.send(messages[half * 200 : (half + 1) * 200], timestamp=START + half * HOUR // 2)
            first.reach(app.sent)
            if half == 4:
                second.reach(app.sent)
                second.stop()
        with expected.start(app) as resolver:
            resolver.reach(1000)
        assert resolver.service.committed == 1000
        app.worker(shard=1, shards=2, window="1h")
        expected.work_off(app)
        # An expiry may follow the last message, so one more message shows that it was applied.
        app.send(messages[2000:2001], timestamp=START + 9 * HOUR // 2)
        expected.work_off(app)
    expected.assert_resolved(app)
    assert 0 < len(expected.entities(app)) <= 601
    assert expected.entities(app).keys() == app.state().keys()


def test_a_second_resolver_fences_the_first(deploy):
    app = deploy()
    first = expected.start(app).__enter__()
    with expected.start(app):
        assert "fenced" in str(first.end())
