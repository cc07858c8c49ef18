"""Long forms, which pytest runs only when given this file: `pytest tests/stream/long_forms.py`."""

import random
import time

import pytest

import blockboost
from blockboost_worker.demo import contacts
from tests.stream import traffic
from tests.stream.test_delivery import assert_exactly_once_with_a_flood, run_chaos
from tests.stream.test_shards import Fleet, assert_like_one_engine, without_resends
from tests.stream.test_switch import switch_and_roll_back


def test_100_kills_5_broker_kills_and_5_zombies(deploy, start_kafka, model):
    app = deploy(start_kafka())
    run_chaos(app, kills=100, others=5, records=300_000, rate=150)
    assert_exactly_once_with_a_flood(app, model)


def test_a_switch_and_a_rollback_at_a_million_records(deploy):
    sample = contacts.generate(200_000, seed=1)[0]
    model, other_model = blockboost.train(sample), blockboost.train(sample, bits=512, seed=1)
    switch_and_roll_back(deploy(model=model), model, other_model, stored=1_000_000, rate=1500)


@pytest.mark.parametrize("shards", [1, 2, 4])
def test_shards_equal_one_engine_through_kills_and_a_switch(deploy, model, other_model, shards):
    app, rng = deploy(model=model.replace(top=1000)), random.Random(shards)
    fleet, new_model = Fleet(app), other_model.replace(top=1000)
    with traffic.Feed(app, without_resends(traffic.mixed(90_000)), rate=150, send_rest=False):
        fleet.start_shards(shards)
        fleet.start_hashers()
        for turn in range(6):
            fleet.kill_shard(rng.randrange(shards))
            time.sleep(rng.uniform(0, 2))
            if turn % 2:
                fleet.catch_up()
                fleet.kill_hasher(turn // 2 % 2)
            if turn == 2:
                app.activate(new_model)
        app.wait_until(lambda checkpoint: checkpoint.model == new_model.id, "the switch", shards)
        fleet.hashers[1].terminate()
    fleet.catch_up()
    assert_like_one_engine(app)


def test_three_brokers_survive_the_loss_of_one(deploy, start_kafka, model):
    kafka = start_kafka(size=3)
    app = deploy(kafka, model=model.replace(top=1000))
    fleet = Fleet(app)
    with traffic.Feed(app, without_resends(traffic.mixed(40_000)), rate=200, send_rest=False):
        fleet.start_shards(2)
        fleet.hashers = [fleet.hasher(), fleet.hasher()]
        for shard in fleet.shards:
            app.wait_for_work(shard)
        fleet.catch_up()
        journal = kafka.admin.list_topics(timeout=30).topics[app.app.topics.journal].partitions[0]
        assert len(journal.replicas) == 3
        kafka.brokers[journal.leader].kill()
        time.sleep(10)
        fleet.catch_up()
    fleet.catch_up()
    assert all(process.poll() is None for process in fleet.shards + fleet.hashers)
    assert_like_one_engine(app)
