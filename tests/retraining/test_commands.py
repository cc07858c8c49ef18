"""`blockboost retrain` and `blockboost model` beside a running worker, on Apache Kafka."""

import os
import signal

import pytest

import blockboost
from blockboost_worker import cli
from blockboost_worker.demo import contacts
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.retraining.verdicts import read_verdicts
from tests.messages.running import pairs, place, recall
from tests.retraining.drift import drifted
from tests.stream.deployment import Deployment

DRIFT_RECORDS = int(os.environ.get("DRIFT_RECORDS", 2000))
TABLE, _ = contacts.generate(1500, seed=9)
# Two trainings on so few records and fields differ by a few percent.
LENIENT = ("--min-kept", "0.8")


@pytest.fixture(scope="module")
def first():
    return blockboost.train(TABLE.slice(0, 1400), fields=TABLE.column_names[1:6], top=7)


@pytest.fixture
def app(kafka, unique, first, tmp_path):
    with Deployment(kafka, unique("app"), first, tmp_path, partitions=1) as app:
        app.send([(None, record) for record in TABLE.to_pylist()])
        app.work_off()
        yield app


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs a command, and gives what it printed."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(app, *words, status=0):
        capsys.readouterr()
        assert cli.main([*words, *place(app.kafka.bootstrap, app.input, app.output)]) == status
        return "".join(capsys.readouterr())

    return run


def active(app):
    with ModelTopic(app.app) as models:
        return models.load(models.active().model)


def test_retraining_after_drift_restores_the_recall_of_a_fresh_model(kafka, unique, tmp_path, command):
    before = contacts.generate(DRIFT_RECORDS, seed=10)[0].to_pylist()
    after, matches = drifted(3 * DRIFT_RECORDS, seed=11)
    seen, unseen = after[:DRIFT_RECORDS], after[DRIFT_RECORDS:]
    unseen_ids = {record["id"] for record in unseen}
    matches = [pair for pair in matches if pair[1] in unseen_ids]
    old = blockboost.train(before)
    with Deployment(kafka, unique("app"), old, tmp_path, partitions=1) as app, app.worker() as worker:
        app.send([(None, record) for record in before + seen])
        worker.reach(app.sent)
        report = command(app, "retrain")
        assert "Activated" in report
        retrained = active(app).id
        app.wait_until(lambda checkpoint: checkpoint.model == retrained, "the switch")
        app.send([(None, record) for record in unseen])
        worker.reach(app.sent)
        events = {"retrained": [event for event in app.events() if event["model"] == retrained]}
    for name, model in (("old", old), ("fresh", blockboost.train(seen))):
        deduplicator = blockboost.Deduplicator(model)
        deduplicator.add(before + seen)
        events[name] = [{"type": "pair"} | pair._asdict() for pair in deduplicator.add(unseen)]
    print(report)
    for name, found in events.items():
        print(f"{name}: recall {recall(found, matches):.4f}, {len(pairs(found)) / len(unseen):.2f} a record")
    assert recall(events["old"], matches) < recall(events["fresh"], matches) - 0.02
    assert recall(events["retrained"], matches) >= recall(events["fresh"], matches) - 0.01


def test_poisoned_feedback_is_refused_and_can_be_set_aside(app, command, first):
    verdicts = [event | {"type": "non_match"} for event in app.events()]
    app.kafka.produce(app.app.topics.feedback, verdicts)
    report = command(app, "retrain")
    assert "FAIL" in report
    assert f"and kept {first.id}" in report
    assert "Would activate" in command(app, "retrain", "--no-feedback", "--dry-run", *LENIENT)
    assert active(app).id == first.id
    assert "refused: " in command(app, "model", "list")


def test_a_successor_keeps_the_options_and_stays_away_once_rolled_back(app, command, first):
    assert "Activated" in command(app, "retrain", *LENIENT)
    successor = active(app)
    assert (successor.field_names, successor.top) == (first.field_names, 7)
    assert successor.summary.records == len(TABLE)
    assert first.id in command(app, "model", "rollback")
    assert "which was rolled back" in command(app, "retrain", *LENIENT)
    assert "no model before" in command(app, "model", "rollback", status=1)
    states = {line.split()[0]: line for line in command(app, "model", "list").splitlines()}
    assert "active, in use" in states[first.id]
    assert "rolled back" in states[successor.id]


def test_a_model_is_activated_from_a_file_or_by_the_start_of_its_id(app, command, first, tmp_path):
    other, path = first.replace(top=3), tmp_path / "other.model"
    other.save(path)
    command(app, "model", "activate", str(path))
    assert active(app).id == other.id
    command(app, "model", "activate", first.id[:8])
    path.write_bytes(path.read_bytes()[:-9])
    assert "damaged" in command(app, "model", "activate", str(path), status=1)
    assert "neither a file nor" in command(app, "model", "activate", "nonsense", status=1)
    assert active(app).id == first.id


def test_the_latest_verdict_stands_and_other_messages_are_passed_over(app):
    said = [("match", 1, 2), ("non_match", "2", "1"), ("match", 3, 4), ("retract", 4, 3), ("match", 5, 5)]
    values = [{"type": kind, "left": left, "right": right} for kind, left, right in said]
    app.kafka.produce(
        app.app.topics.feedback, [*values, b"\xff", None, {"type": "pair", "left": 6, "right": 7}]
    )
    assert read_verdicts(app.app) == {("\x1f\x1f1", "\x1f\x1f2"): False}


def test_a_periodic_job_outlives_a_failed_round_and_stops_on_sigterm(kafka, unique, first, tmp_path):
    with Deployment(kafka, unique("app"), first, tmp_path) as app:
        job = app.process("retrain", "--every", "200ms").wait_for_line("there is no application")
        with app.worker():
            job.wait_for_line("retraining needs 1,000 live records")
        job.terminate()
        assert job.wait(60) == 0
