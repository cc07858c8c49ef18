"""The model topic, and a running worker's change of model."""

import signal

import pytest

import blockboost
from blockboost_worker.kafka.topics import ensure_topics, owned_topics
from blockboost_worker.own_topics import models
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.runtime import metrics
from tests.stream import traffic
from tests.stream.replay import assert_exactly_once


def wait_for_model(app, model):
    app.wait_until(lambda checkpoint: checkpoint.model == model.id, "the switch")
    applied = app.checkpoints()[0].next_sequence
    app.wait_until(lambda checkpoint: checkpoint.next_sequence > applied + 50, "traffic after the switch")


def models_in_turn(app):
    used = [entry.header.model for entry in app.ledger()]
    return [model for model, before in zip(used, [None, *used], strict=False) if model != before]


def switch_and_roll_back(app, model, other_model, stored, rate):
    messages = traffic.mixed(stored + 200 * rate, flood=300)
    app.send(messages[: len(messages) * stored // (stored + 200 * rate)])
    with traffic.Feed(app, messages[app.sent :], rate, send_rest=False):
        worker = app.process("worker", fault="die-in-build").at_work()
        backlog = app.sent
        app.wait_until(lambda checkpoint: checkpoint.next_sequence >= backlog, "the backlog")
        app.activate(other_model)
        assert worker.wait(120) == -signal.SIGKILL
        assert app.process("worker", fault="die-at-switch").wait(120) == -signal.SIGKILL
        # Its --model is the first one, which must not undo the activation.
        with app.worker():
            wait_for_model(app, other_model)
        with app.worker():
            app.activate(model)
            wait_for_model(app, model)
    app.work_off()
    assert models_in_turn(app) == [model.id, other_model.id, model.id]
    assert_exactly_once(app)


def test_a_switch_and_a_rollback_equal_a_replay_through_kills(deploy, model, other_model):
    switch_and_roll_back(deploy(), model, other_model, stored=5000, rate=150)


def test_damaged_and_unfit_models_are_refused_and_the_old_goes_on(deploy, kafka, model, other_model):
    books = [{"title": f"{record['street']} {record['last_name']}"} for _, record in traffic.inserts(500)]
    app, messages = deploy(), traffic.mixed(1500)
    app.send(messages[:1000])
    with app.worker() as worker, ModelTopic(app.app) as topic:
        worker.reach(1000)
        topic.publish(other_model)
        kafka.produce(app.app.topics.models, [b"garbage"], [f"chunk/{other_model.id}/0"])
        topic.activate(other_model.id)
        app.wait_until(lambda checkpoint: checkpoint.refused, "a refusal")
        assert app.checkpoints()[0].refused[0] == other_model.id

        app.activate(blockboost.train(books))
        app.wait_until(lambda checkpoint: "enough values for it" in str(checkpoint.refused), "a refusal")
        app.send(messages[1000:])
        worker.reach(app.sent)
    assert models_in_turn(app) == [model.id]
    assert_exactly_once(app)


def test_drift_metrics_follow_the_stream(deploy, model):
    app = deploy()
    records = [record | {"email": ""} for _, record in traffic.inserts(200)]
    scanned = metrics.SCANNED_PAIRS._value.get()
    with app.worker(recall_time_share=0.5) as worker:
        for copy in range(3):
            app.send([(None, record | {"id": f"{copy}-{record['id']}"}) for record in records])
            worker.reach(app.sent)
    assert metrics.SCANNED_PAIRS._value.get() > scanned
    assert 0.5 <= metrics.INDEX_RECALL._value.get() <= 1
    assert metrics.MISSING_SHARE.labels("email")._value.get() == 1
    assert metrics.TRAINED_MISSING_SHARE.labels("email")._value.get() < 0.4
    assert metrics.BIT_BALANCE._value.get() == pytest.approx(model.summary.bit_balance, abs=0.1)


def test_the_model_topic_keeps_chunks_history_and_the_models_in_use(deploy, model, monkeypatch):
    monkeypatch.setattr(models, "MAX_MESSAGE_BYTES", len(model.to_bytes()) // 3)
    monkeypatch.setattr(models, "KEPT_MODELS", 2)
    app = deploy().app
    ensure_topics(app, owned_topics(app))
    second, third, fourth = (model.replace(top=top) for top in (2, 3, 4))
    with ModelTopic(app) as topic:
        for each in (model, second):
            topic.publish(each)
            topic.activate(each.id, only_if_first=True)
        topic.publish(third)
        topic.publish(fourth)
    with ModelTopic(app) as topic:
        assert [activation.model for activation in topic.history()] == [model.id]
        assert list(topic.publications()) == [model.id, third.id, fourth.id]
        assert topic.load(model.id).to_bytes() == model.to_bytes()
        with pytest.raises(ValueError, match="has no model"):
            topic.activate(second.id)
