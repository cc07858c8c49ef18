"""What users see of the resolver: its topics, their verdicts, and its refusals."""

import json

import pytest
from confluent_kafka import TopicPartition, murmur2

from blockboost_worker.resolver import input_messages as originals, loop, pairs
from tests.kafka.broker import wait_for
from tests.resolver import expected
from tests.stream import traffic

PEOPLE = sorted((contact for _, contact in traffic.inserts(30)), key=lambda c: -sum(map(len, c.values())))


def person(number, id, **changes):
    return id, PEOPLE[number] | {"id": id} | changes


def trim(kafka, topic, offset):
    for answer in kafka.admin.delete_records([TopicPartition(topic, 0, offset)]).values():
        answer.result()


def test_a_backlog_is_taken_in_small_parts_with_a_restart_between(deploy, monkeypatch):
    monkeypatch.setattr(loop, "_MAX_MESSAGES", 77)
    monkeypatch.setattr(originals, "_MAX_BYTES_AHEAD", 30_000)
    monkeypatch.setattr(originals, "_POLL_MESSAGES", 200)
    monkeypatch.setattr(pairs.TopicReader.poll, "__defaults__", (50, 0.005))
    app = deploy(partitions=3)
    app.send(traffic.mixed(2000))
    app.work_off(batch_size=500)
    with expected.start(app) as resolver:
        resolver.reach(1)
    expected.work_off(app)
    expected.assert_resolved(app)


def test_unique_copies_messages_whole_and_passes_whatever_says_something_new(deploy, kafka):
    app = deploy(partitions=1, input_config={"max.message.bytes": "3000000", "retention.ms": "-1"})
    paid, huge = person(0, "a", status="paid"), ("b", b"x" * 2_500_000)
    messages = [person(0, "a"), person(0, "a"), paid, person(0, "copy"), huge, ("a", None)]
    app.send(messages, headers=[("trace", b"\x00\xff"), ("empty", None)], timestamp=1_700_000_000_000)
    app.work_off()
    expected.work_off(app)
    inputs = kafka.read(app.input)
    copies = kafka.read(f"{app.output}-unique")
    assert expected.by_partition(copies) == expected.by_partition([inputs[row] for row in (0, 2, 4, 5)])
    assert expected.entities(app).keys() == {"copy"}
    assert app.app.cluster.configs([f"{app.output}-unique"])[f"{app.output}-unique"]["retention.ms"] == "-1"


def test_verdicts_hold_through_restarts_updates_and_a_new_model(deploy, kafka, other_model):
    def groups():
        return sorted(sorted(group) for group in expected.partition(expected.entities(app)))

    app = deploy(partitions=1)
    app.send([person(0, "a"), person(0, "b"), person(1, "c")])
    with app.worker() as worker:
        with expected.start(app) as resolver:
            resolver.reach(3)
            assert expected.entities(app) == {"a": "e1", "b": "e1", "c": "e2"}
            verdicts = [app.events()[0] | {"type": "non_match"}, {"type": "match", "left": "c", "right": "b"}]
            kafka.produce(app.app.topics.feedback, [b"not a verdict", *verdicts])
            resolver.wait(lambda: groups() == [["a"], ["b", "c"]], "the verdicts")
        before = expected.entities(app)
        app.activate(other_model)
        app.wait_until(lambda checkpoint: checkpoint.model == other_model.id, "the switch")
        app.send([person(0, "b", last_name=PEOPLE[0]["last_name"] + "e")])
        worker.reach(4)
    expected.work_off(app)
    assert expected.entities(app) == before == {"a": "e1", "b": "e2", "c": "e2"}
    kafka.produce(app.app.topics.feedback, [verdicts[1] | {"type": "retract"}])
    expected.work_off(app)
    assert groups() == [["a"], ["b"], ["c"]]


def test_scoped_keys_are_json_and_a_new_entities_topic_is_filled(deploy, kafka):
    app = deploy()
    app.send([person(0, "a", tenant=tenant) for tenant in ("x", 'y"')])
    app.work_off(scope="tenant")
    expected.work_off(app)
    expected.work_off(app, entities=f"{app.output}-people")
    found = expected.entities(app, f"{app.output}-people")
    assert found == expected.entities(app)
    assert {json.loads(key)["scope"]: entity for key, entity in found.items()} == {"x": "e1", 'y"': "e2"}
    assert all(each.partition() == murmur2(each.key(), 6) for each in kafka.read(f"{app.output}-people"))


def test_deleted_input_stops_it_until_the_loss_is_accepted(deploy, kafka):
    app = deploy(partitions=1)
    app.send([person(number, str(number)) for number in range(4)])
    app.work_off()
    trim(kafka, app.input, 2)
    assert "--accept-input-loss" in str(expected.start(app).end())
    expected.work_off(app, accept_input_loss=True)
    assert [each.key() for each in kafka.read(f"{app.output}-unique")] == [b"2", b"3"]
    assert len(expected.entities(app)) == 4
    assert "would leave a gap" in str(expected.start(app, unique=None).end())
    expected.work_off(app, unique="")


@pytest.mark.parametrize("topic", ["ledger", "output"])
def test_it_refuses_to_begin_without_the_beginning(deploy, kafka, topic):
    app = deploy()
    app.send([person(0, "a"), person(0, "b")])
    app.work_off()
    trim(kafka, getattr(app.app.topics, topic), 1)
    assert "deleted before they were read" in str(expected.start(app).end())


def test_it_refuses_topics_that_have_another_use_or_were_made_again(deploy, kafka):
    app = deploy()
    assert "a topic of its own" in str(expected.start(app, unique=app.input).end())
    assert "a topic of its own" in str(expected.start(app, entities=app.app.topics.state).end())
    expected.work_off(app)
    state = f"{app.output}.resolver-state"
    kafka.admin.delete_topics([state])[state].result()
    wait_for(lambda: state not in kafka.topics(), "the deletion")
    assert "made again" in str(expected.start(app).end())
