"""The unique and dropped topics, on Apache Kafka."""

import json
import logging
import signal

import pytest

from benchmarks.event_streams import Shape, generate
from blockboost import train
from blockboost_worker.runtime import metrics
from tests.messages.formats import envelope
from tests.resolver import expected
from tests.stream import traffic

DEFAULTS = {"unique_probability": None}


@pytest.fixture(scope="module")
def event_model():
    return train([event for event, _ in generate(Shape("page_views"), 1000, seed=1, retries=0)])


def kept(app):
    return app.kafka.read(f"{app.output}-unique")


def dropped(app):
    return app.kafka.read(f"{app.output}.dropped")


@pytest.mark.parametrize(
    ("changes", "rule"),
    [((), {}), (("logged",), {"unique_by": "ref"}), (("ref", "logged"), {"unique_ignore": "ref,logged"})],
)
def test_through_kills_every_real_event_is_kept_and_every_retry_dropped(deploy, event_model, changes, rule):
    stream = list(generate(Shape("page_views", changes=changes), 6000))
    app = deploy(model=event_model)
    flags = [
        "--unique",
        f"{app.output}-unique",
        *(f"--{name.replace('_', '-')}={value}" for name, value in rule.items()),
    ]
    with app.worker() as worker:
        with traffic.Feed(app, [(event["who"]["visitor"], event) for event, _ in stream], rate=500):
            for fault in ("die-before-checkpoint", "die-after-commit"):
                assert app.process("resolver", *flags, fault=fault).wait(120) == -signal.SIGKILL
        worker.reach(app.sent)
    expected.work_off(app, **DEFAULTS, **{name: value.split(",") for name, value in rule.items()})
    for messages, are_retries in ((kept(app), False), (dropped(app), True)):
        wanted = [json.dumps(event) for event, is_retry in stream if is_retry == are_retries]
        assert sorted(each.value().decode() for each in messages) == sorted(wanted)


def test_a_drop_is_counted_logged_and_kept_until_erasure_with_its_reason(deploy, caplog):
    app, before = deploy(partitions=1), metrics.UNIQUE.labels("copy")._value.get()
    app.send(
        [(id, {"id": id, "first_name": "Ann"}) for id in "ab"], headers=[("trace", b"1")], timestamp=1000
    )
    app.work_off()
    with caplog.at_level(logging.INFO):
        expected.work_off(app, **DEFAULTS)
    (message,) = dropped(app)
    facts = {"rule": "copy", "duplicate_of": "a", "topic": app.input, "partition": "0", "offset": "1"}
    assert dict(message.headers()) == {"trace": b"1"} | {
        f"blockboost.{k}": v.encode() for k, v in facts.items()
    }
    assert (message.key(), message.timestamp()[1] > 1000) == (b"b", True)
    (config,) = app.app.cluster.configs([f"{app.output}.dropped"]).values()
    assert int(config["retention.ms"]) + int(config["segment.ms"]) < 7 * 24 * 3_600_000
    assert metrics.UNIQUE.labels("copy")._value.get() == before + 1
    assert "Kept 1 messages and dropped 1: 1 by the rule copy" in caplog.text


def test_a_second_snapshot_changes_nothing(deploy):
    app, rows = deploy(partitions=1), [{"no": 1, "first_name": "Ann"}, {"first_name": "Ann", "no": 2}]
    for snapshot in range(2):
        app.send([({"no": row["no"]}, envelope("r", row) | {"ts_ms": snapshot}) for row in rows])
        app.work_off()
        expected.work_off(app, **DEFAULTS)
    assert [json.loads(each.key()) for each in kept(app)] == [{"no": 1}]
    assert [dict(each.headers())["blockboost.duplicate_of"] for each in dropped(app)] == [b"1"] * 3


def test_a_key_an_event_time_and_a_field_that_is_not_stored_all_tell_events_apart(deploy):
    app, settings = deploy(partitions=1), {"time_field": "at", "rename": {"card": ""}}
    reading = {"at": 1_700_000_000, "card": 1, "city": "20", "street": "35"}
    others = [("1", reading | {"at": 1_700_000_001}), ("1", reading | {"card": 2})]
    app.send([*((key, reading) for key in ("1", "2", "20", "35")), *others, ("1", reading)])
    app.send([({"site": 1, "at": at}, envelope("c", {"site": 1, "at": at, "city": "x"})) for at in (5, 6)])
    app.work_off(**settings)
    expected.work_off(app, **DEFAULTS, **settings)
    assert [dict(each.headers())["blockboost.offset"] for each in dropped(app)] == [b"6"]


def test_new_settings_apply_to_the_records_that_were_kept_before(deploy, event_model):
    app = deploy(model=event_model, partitions=2)
    events = [event for event, _ in generate(Shape("page_views"), 50, retries=0)]
    for changes, settings in [
        ({}, {}),
        ({"logged": 1}, {"unique_by": ["ref"]}),
        ({"ref": 1}, {"unique_ignore": ["ref"]}),
    ]:
        app.send([(None, event | changes) for event in events])
        app.work_off()
        expected.work_off(app, **DEFAULTS, **settings)
        assert len(kept(app)) == 50
    assert len(dropped(app)) == 100


def test_settings_that_do_not_fit_the_messages_stop_it_before_it_writes(deploy):
    app = deploy(partitions=1)
    app.send([(None, {"no": number, "first_name": "Ann"}) for number in range(2)])
    app.work_off(id="no")
    assert "give the resolver its --id" in str(expected.start(app).end())
    assert "names frist_name" in str(expected.start(app, id="no", unique_by=["frist_name"]).end())
    assert not kept(app)
    expected.work_off(app, id="no", unique_by=["first_name"])
    app.send([(None, {"no": 3, "city": "Oslo"})])
    app.work_off(id="no")
    expected.work_off(app, id="no", unique_by=["first_name"])
    assert [json.loads(each.value())["no"] for each in kept(app)] == [0, 3]


def test_in_a_backlog_a_copy_from_outside_the_window_is_kept(deploy):
    app = deploy(partitions=1)
    for minutes in (0, 180, 190, 360):
        app.send([(None, {"first_name": "backup"})], timestamp=1_700_000_000_000 + 60_000 * minutes)
    app.work_off(window="1h")
    expected.work_off(app, **DEFAULTS)
    assert [dict(each.headers())["blockboost.offset"] for each in dropped(app)] == [b"2"]


def test_a_value_that_debezium_did_not_send_is_not_a_null(deploy):
    app = deploy(partitions=1)
    rows = [
        {"no": 1, "first_name": "Ann", "notes": notes} for notes in ("__debezium_unavailable_value", None)
    ]
    app.send([({"no": 1}, envelope("u", row)) for row in rows])
    app.work_off()
    expected.work_off(app, **DEFAULTS)
    assert len(kept(app)) == 2


def test_new_settings_do_not_give_one_keys_message_to_another(deploy):
    app, alarm, hour = deploy(partitions=1), {"first_name": "fire"}, 3_600_000
    for time, keys, settings in [
        (0, "a", {}),
        (3 * hour, "b", {}),
        (3 * hour, "ab", {"unique_ignore": ["x?"]}),
    ]:
        app.send([(key, alarm) for key in keys], timestamp=1_700_000_000_000 + time)
        app.work_off(window="1h")
        expected.work_off(app, **DEFAULTS, **settings)
    assert [each.key() for each in kept(app)] == [b"a", b"b", b"a"]
