"""Exactly once on Apache Kafka, through crashes, outages and zombies."""

import random
import signal
import time
from collections import Counter

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer

from blockboost_worker.kafka.transactions import Fenced
from blockboost_worker.runtime import metrics
from tests.stream import traffic
from tests.stream.faults import Passing, wrap_producers
from tests.stream.replay import assert_exactly_once


def run_chaos(app, kills, others, records, rate=400, fault="clean-always"):
    """`others` is the number of broker kills, and of zombies."""
    kafka, rng = app.kafka, random.Random(0)
    troubles = ["kill"] * kills + ["broker", "zombie"] * others
    rng.shuffle(troubles)

    # The flood comes first, so that every restore meets hot buckets, and goes on thinly among the rest.
    app.send(traffic.mixed(1500, flood=1500))
    with traffic.Feed(app, traffic.mixed(records, flood=records // 200), rate=rate, send_rest=False):
        worker = app.process("worker", fault=fault).at_work()
        for trouble in troubles:
            if trouble == "kill":
                # Most kills land among the commits, and the rest anywhere in the start.
                in_the_work = rng.random() < 0.85
                if in_the_work:
                    app.wait_for_work(worker)
                time.sleep(rng.uniform(0, 0.3 if in_the_work else 2))
                assert worker.poll() is None, worker.output()
                worker.crash()
                worker = app.process("worker", fault=fault)
                continue
            app.wait_for_work(worker)
            time.sleep(rng.uniform(0, 0.3))
            if trouble == "broker":
                kafka.restart()
                app.wait_until_applied()
            else:
                worker.send_signal(signal.SIGSTOP)
                zombie, worker = worker, app.process("worker", fault=fault).at_work()
                zombie.send_signal(signal.SIGCONT)
                assert zombie.wait(120) == 1
                assert "fenced" in zombie.output().splitlines()[-1]
    app.wait_until_applied()
    assert worker.poll() is None, worker.output()


def assert_exactly_once_with_a_flood(app, model):
    expected = assert_exactly_once(app)
    pairs_of_message = Counter(event[1] for event in expected.events if event[0] == "pair")
    print(f"{app.sent} messages, {len(expected.events)} events, {expected.capped} capped probes")
    assert expected.capped
    assert sum(count == model.top for count in pairs_of_message.values()) > 500


def test_chaos_leaves_the_events_of_a_replay(deploy, start_kafka, model):
    app = deploy(start_kafka())
    run_chaos(app, kills=4, others=1, records=60_000)
    assert_exactly_once_with_a_flood(app, model)


def crash_and_finish(app, *faults):
    app.send(traffic.mixed(2000))
    for fault in faults:
        assert app.process("worker", "--batch-size", 100, fault=fault).wait(120) == -signal.SIGKILL
    app.work_off()


def test_crashes_on_either_side_of_the_commit_lose_and_repeat_nothing(deploy):
    app = deploy()
    crash_and_finish(app, "die-before-checkpoint", "die-after-commit")
    assert_exactly_once(app)


def test_the_check_fails_after_random_kills_of_a_worker_without_transactions(deploy):
    app = deploy()
    run_chaos(app, kills=4, others=0, records=60_000, fault="no-transactions,slow-checkpoint")
    with pytest.raises(AssertionError, match=r"not applied exactly once|events differ"):
        assert_exactly_once(app)


def test_the_check_fails_when_the_transaction_is_taken_out(deploy):
    app = deploy()
    crash_and_finish(app, "no-transactions,die-before-checkpoint")
    with pytest.raises(AssertionError, match="not applied exactly once"):
        assert_exactly_once(app)


def test_a_second_worker_fences_an_idle_first(deploy):
    app = deploy()
    first = app.worker()
    first.wait(first.service.ready.is_set, "a start")
    with app.worker() as second:
        assert isinstance(first.end(), Fenced)
        app.send(traffic.mixed(1000))
        second.reach(app.sent)
    assert_exactly_once(app)


def test_commits_of_unknown_outcome_aborts_and_full_queues_change_nothing(deploy, monkeypatch):
    timed_out = KafkaException(KafkaError(KafkaError._TIMED_OUT, retriable=True))
    troubles = ["committed unseen", "never sent", "slow", "abortable", "fatal"]
    rng = random.Random(0)

    class Unreliable(Passing):
        trouble = None

        def produce(self, topic, *arguments, **options):
            if rng.random() < 0.001:
                raise BufferError
            super().produce(topic, *arguments, **options)

        def commit_transaction(self, timeout):
            if self.trouble is None and self.has_events and troubles:
                self.trouble = troubles.pop()
                self.real.flush()
                if self.trouble == "committed unseen":
                    self.real.commit_transaction(timeout)
                if self.trouble == "slow":
                    raise timed_out
            if self.trouble in ("committed unseen", "never sent"):
                raise timed_out
            if self.trouble == "abortable":
                raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT, txn_requires_abort=True))
            if self.trouble == "fatal":
                raise KafkaException(KafkaError(KafkaError._FAIL))
            self.real.commit_transaction(timeout)

        def begin_transaction(self):
            assert self.trouble is None, "a producer was used again after trouble"
            super().begin_transaction()

    wrap_producers(Unreliable, monkeypatch.setattr)
    app, messages = deploy(), traffic.mixed(3000)
    aborts = metrics.ABORTS._value.get()
    with app.worker() as worker:
        for start in range(0, len(messages), 500):
            app.send(messages[start : start + 500])
            worker.reach(app.sent)
    assert not troubles
    assert metrics.ABORTS._value.get() - aborts == 3
    assert_exactly_once(app)


def test_a_transaction_that_timed_out_is_sent_again_and_not_taken_for_fencing(deploy, kafka, monkeypatch):
    stalls = [True]

    class Stalls(Passing):
        def commit_transaction(self, timeout):
            if self.has_events and stalls:
                stalls.pop()
                self.real.flush()
                # A broker that times a transaction out does just what this does: it aborts and fences.
                transactional_id = f"{app.output}.worker-0-0"
                Producer(kafka.client_config(**{"transactional.id": transactional_id})).init_transactions()
            self.real.commit_transaction(timeout)

    app = deploy()
    wrap_producers(Stalls, monkeypatch.setattr)
    app.send(traffic.mixed(1000))
    app.work_off()
    assert not stalls
    assert_exactly_once(app)
