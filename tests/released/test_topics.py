"""Today's code goes on from a broker's data as a release left it, with work half done at every stage."""

import json
import signal

import pytest

from blockboost import Records
from blockboost_worker.own_topics import state as own_state
from blockboost_worker.own_topics.state import read_live_records
from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stream.hasher import Hasher
from tests.resolver import expected
from tests.stream import stored_state, traffic
from tests.stream.deployment import Deployment
from tests.stream.replay import assert_exactly_once
from tests.stream.test_shards import assert_like_one_engine


@pytest.fixture(scope="module")
def broker(start_released_broker):
    with start_released_broker() as kafka:
        yield kafka


def verdicts_of(app):
    said = {"match": True, "non_match": False, "retract": None}
    messages = app.kafka.read_json(app.app.topics.feedback)
    return {frozenset((each["left"], each["right"])): said[each["type"]] for each in messages}


@pytest.mark.parametrize("name", ["single", "shards"])
def test_no_record_pair_verdict_or_entity_id_is_lost(broker, tmp_path, name):
    with Deployment(broker, name, None, tmp_path, erasure_delay="36500d", window="1h") as app:
        entities, released = expected.entities(app), len(app.ledger_rows())
        before = stored_state.live_records_of_version_1(broker.read(app.app.topics.state))
        assert sorted(Records.concat(read_live_records(app.app)).ids.to_pylist()) == sorted(before)
        inputs = broker.read(app.input)
        now = max(message.timestamp()[1] for message in inputs)
        latest = {each.key().decode(): each for each in inputs if b"cut sho" not in (each.value() or b"")}
        passed = {each.value() for each in broker.read(f"{name}-unique")} - {None}
        # Kept by the release, and live throughout.
        recent = {id: each.value() for id, each in latest.items() if each.timestamp()[1] >= now - 40 * 60_000}
        originals = [id for id in entities if recent.get(id) in passed]
        copies = [(f"again-{id}", json.loads(recent[id]) | {"id": f"again-{id}"}) for id in originals]
        fresh = [(f"new-{id}", contact | {"id": f"new-{id}"}) for id, contact in traffic.inserts(40, seed=9)]
        app.send(copies + fresh, timestamp=now)

        if name == "single":
            for fault in ("die-while-copying", "die-while-erasing"):
                flags = ["--erasure-delay", "36500d", "--window", "1h", "--idle-after", "1d"]
                assert app.process("worker", *flags, fault=fault).wait(120) == -signal.SIGKILL
            with app.worker() as worker:
                worker.reach(app.sent)
                app.wait_until_older_state_is_erased()
            assert_exactly_once(app)
        else:
            with app.thread(Hasher(app.settings(ReadingSettings))):
                for shard in [app.worker(shard=shard, shards=2) for shard in range(2)]:
                    shard.reach(app.sent)
                app.wait_until_older_state_is_erased()
            assert_like_one_engine(app)
        expected.work_off(app)
        verdicts = verdicts_of(app)
        expected.assert_resolved(app, verdicts, with_unique=False)

        after, dropped = expected.entities(app), broker.read(f"{name}.dropped")
        assert len(originals) > 20
        assert released < app.sent - len(copies + fresh)
        assert all(after[id] == after[f"again-{id}"] == entities[id] for id in originals)
        assert all(after[f"new-{id}"] not in entities.values() for id in map(str, range(40)))
        assert {each.key().decode() for each in dropped} >= {key for key, _ in copies}
        assert sum(pair <= after.keys() for pair in verdicts) >= 2


def test_reading_starts_again_if_the_records_are_copied_and_erased_meanwhile(
    start_released_broker, tmp_path, monkeypatch
):
    with (
        start_released_broker() as kafka,
        Deployment(kafka, "single", None, tmp_path, erasure_delay="36500d", window="1h") as app,
    ):
        read = own_state.read_state

        def upgrade_first(*arguments):
            monkeypatch.undo()
            with app.worker() as worker:
                worker.reach(app.sent)
                app.wait_until_older_state_is_erased()
            return read(*arguments)

        monkeypatch.setattr(own_state, "read_state", upgrade_first)
        assert sum(map(len, read_live_records(app.app))) == len(app.state()) > 100
