"""The log of segments: its format, its cleaning, and its loss."""

import numpy as np
import pyarrow as pa
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from hypothesis import given, settings, strategies as st

from blockboost import BlockBoostError, Records
from blockboost_worker.own_topics.state import read_live_records
from blockboost_worker.stored import state
from blockboost_worker.stored.checkpoint import CHECKPOINT
from blockboost_worker.stored.envelope import ENVELOPE
from blockboost_worker.stream import state_log
from tests.kafka.broker import wait_for
from tests.stream import stored_state, traffic
from tests.stream.faults import Passing, clean_always, wrap_producers
from tests.stream.replay import assert_exactly_once
from tests.stream.test_stops import refusal
from tests.stream.test_window import HOUR, START

_NUMBERS = st.integers(-(2**63), 2**63 - 1)
_PAYLOADS = st.binary(max_size=30) | st.just(bytes(200_000))


def as_rows(versions):
    identities, sequences, times, payloads = ([version[at] for version in versions] for at in range(4))
    numbers = np.array(sequences, np.int64), np.array(times, np.int64)
    return state.StateRows(pa.array(identities, pa.string()), *numbers, pa.array(payloads, pa.large_binary()))


def stored_rows(app):
    segments = stored_state.standing(app.kafka.read(app.app.topics.state)).values()
    return [row for segment in segments for row in stored_state.rows_of(segment)]


def set_policy(app, policy):
    topic = app.app.topics.state
    change = ConfigEntry("cleanup.policy", policy, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[change])
    app.kafka.admin.incremental_alter_configs([resource])[resource].result()
    wait_for(lambda: app.app.cluster.configs([topic])[topic]["cleanup.policy"] == policy, "the policy")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.text(max_size=9), _NUMBERS, _NUMBERS, _PAYLOADS), max_size=12))
def test_segments_hold_their_rows_and_fit_in_a_message(versions):
    segments = state.pack_segments(as_rows(versions))
    plainly = [(id.decode(), *rest) for each in segments for id, *rest in stored_state.rows_of(each)]
    rows = state.unpack_segments(segments)
    read = zip(
        rows.identities.to_pylist(), rows.sequences, rows.times, rows.payloads.to_pylist(), strict=True
    )
    assert plainly == list(read) == versions
    assert all(len(each) <= state.SEGMENT_BYTES + 1 for each in segments)


@pytest.mark.parametrize("cut", [1, 3, 20])
def test_a_segment_that_is_cut_short_is_refused(cut):
    (segment,) = state.pack_segments(as_rows([("a", 1, 2, b"fields"), ("b", 3, 4, b"more")]))
    with pytest.raises(BlockBoostError, match="damaged"):
        state.unpack_segments([segment[:-cut]])


def test_after_ten_updates_of_every_record_the_log_is_still_short(deploy, monkeypatch):
    monkeypatch.setattr(state_log, "SPARE_ROWS", 0)
    topics_in_turn = []

    class Noting(Passing):
        def begin_transaction(self):
            self.places = set()
            topics_in_turn.append(self.places)
            super().begin_transaction()

        def produce(self, topic, value, key, partition, *rest, **options):
            self.__dict__.get("places", set()).add((topic, partition))
            super().produce(topic, value, key, partition, *rest, **options)

    wrap_producers(Noting, monkeypatch.setattr)
    app, records = deploy(), traffic.inserts(500)
    for turns in (range(6), range(6, 11)):
        with app.worker(batch_size=100) as worker:
            for turn in turns:
                # The first hundred stay as they are, so cleaning must carry them along.
                app.send([(id, record | {"visits": str(turn)}) for id, record in records[100 * bool(turn) :]])
                worker.reach(app.sent)
            worker.wait(lambda: len(stored_rows(app)) <= 750, "cleaning")
    assert_exactly_once(app)
    assert max(map(len, topics_in_turn)) == 4
    live = Records.concat(read_live_records(app.app))
    visits = dict(zip(live.ids.to_pylist(), live.fields["visits"].to_pylist(), strict=True))
    assert (len(live), visits) == (
        500,
        {id: "10" if at >= 100 else "0" for at, (id, _) in enumerate(records)},
    )


def test_under_a_window_segments_go_without_being_written_again(deploy, monkeypatch):
    monkeypatch.setattr(state_log, "SPARE_ROWS", 0)
    app, records = deploy(partitions=1), traffic.inserts(2000)
    with app.worker(window="1h") as worker:
        for step in range(40):
            app.send(records[50 * step : 50 * (step + 1)], timestamp=START + step * HOUR // 10)
            worker.reach(app.sent)
        worker.wait(lambda: sum(bool(row[3]) for row in stored_rows(app)) <= 1.5 * 550, "cleaning")
    segments = filter(None, (each.value() for each in app.kafka.read(app.app.topics.state)))
    assert sum(bool(row[3]) for each in segments for row in stored_state.rows_of(each)) == 2000
    assert_exactly_once(app)


def test_a_change_of_model_in_the_middle_of_cleaning(deploy, monkeypatch, other_model):
    clean_always(monkeypatch.setattr)
    app = deploy()
    app.send(traffic.mixed(3000))
    with (
        traffic.Feed(app, traffic.mixed(9000)[app.sent :], rate=400, send_rest=False),
        app.worker() as worker,
    ):
        worker.wait(lambda: app.checkpoints()[0].state.first > 20, "cleaning")
        app.activate(other_model)
        worker.wait(lambda: app.checkpoints()[0].model == other_model.id, "the switch")
        worker.reach(app.sent + 300)
    app.work_off()
    assert_exactly_once(app)


@pytest.mark.parametrize("lost", ["the first", "all"])
def test_lost_segments_stop_the_worker(deploy, kafka, lost):
    app = deploy()
    app.send(traffic.inserts(300))
    app.work_off(batch_size=100)
    topic = app.app.topics.state
    first = next(each.offset() for each in kafka.read(topic) if each.value())
    set_policy(app, "delete")
    offset = first + 1 if lost == "the first" else kafka.end_offsets(topic)[0]
    for answer in kafka.admin.delete_records([TopicPartition(topic, 0, offset)]).values():
        answer.result()
    set_policy(app, "compact")
    assert "has lost records" in refusal(app)


def test_cleaning_keeps_up_with_a_backlog_of_large_updates(deploy):
    app, records = deploy(), traffic.inserts(1000)
    app.send([(id, each | {"note": f"{turn} " * 2000}) for turn in range(20) for id, each in records])
    app.work_off(batch_size=200)
    checkpoints = [
        ENVELOPE.unpack(each.value()).checkpoint for each in app.kafka.read(app.app.topics.checkpoints)
    ]
    # 2,500 are allowed, and those that wait for their commit cannot be cleaned yet.
    assert max(CHECKPOINT.unpack(each).state.records for each in checkpoints if each) < 10_000
    assert_exactly_once(app)
