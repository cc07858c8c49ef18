"""The single worker on Apache Kafka."""

import contextlib
import csv
import gzip
import signal
import urllib.request
from collections import Counter

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

import blockboost
from blockboost_worker import cli
from blockboost_worker.own_topics.state import read_live_records
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.stored.ledger import OUTCOMES
from blockboost_worker.stream.worker import Worker
from tests.kafka.broker import free_ports
from tests.stream import traffic
from tests.stream.deployment import Running
from tests.stream.replay import assert_exactly_once

ADA = {
    "first_name": "Ada",
    "last_name": "Lovelace",
    "email": "ada.lovelace@mail.example",
    "phone": "555-201-7733",
    "street": "12 Babbage Road",
    "city": "Marylebone",
    "postcode": "10815",
}


def ada(id, **changes):
    return id, ADA | {"id": id} | changes


def brief(events):
    return [(e["left"], e["right"]) if e["type"] == "pair" else (e["reason"], e["id"]) for e in events]


def read_csv(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_febrl3_on_six_partitions_with_a_restart_half_way(deploy, shared_data):
    records = read_csv(shared_data / "febrl3" / "records.csv.gz")
    matches = {frozenset(row.values()) for row in read_csv(shared_data / "febrl3" / "matches.csv.gz")}
    app = deploy(model=blockboost.train(records))
    for half in (records[:2500], records[2500:]):
        app.send([(None, record) for record in half])
        app.work_off()

    pairs = Counter(frozenset(pair) for pair in brief(app.events()))
    print(
        f"recall {len(matches & pairs.keys()) / len(matches):.4f}, {len(pairs) / len(records):.2f} per record"
    )
    assert max(pairs.values()) == 1
    assert len(matches & pairs.keys()) >= 0.99 * len(matches)
    assert len(pairs) <= 2 * len(records)


@pytest.mark.parametrize("batch_size", [1, 37, 10_000])
def test_one_partition_gives_the_pairs_of_dedupe(deploy, tmp_path, batch_size):
    messages = traffic.inserts(300 if batch_size == 1 else 2000)
    with (tmp_path / "records.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, messages[0][1])
        writer.writeheader()
        writer.writerows(record for _, record in messages)
    app = deploy(partitions=1)
    app.send(messages)
    app.work_off(batch_size=batch_size)

    arguments = [
        "dedupe",
        tmp_path / "records.csv",
        "--model",
        app.model_file,
        "--out",
        tmp_path / "pairs.csv",
    ]
    assert cli.main(list(map(str, arguments))) == 0
    expected = read_csv(tmp_path / "pairs.csv")
    events = app.events()
    assert expected
    assert brief(events) == [(row["left"], row["right"]) for row in expected]
    assert [e["distance"] for e in events] == pytest.approx(
        [float(row["distance"]) for row in expected], abs=1e-3
    )


def test_updates_and_deletes_withdraw_and_resends_are_silent(deploy):
    app = deploy(partitions=1)
    app.send([ada("a"), ada("b"), ada("b"), ada("b", note="not matched on")])
    app.work_off()
    app.send([ada("a"), ada("a", phone=""), ("b", None), ("never-seen", None), ada("c")])
    app.work_off()

    events = app.events()
    assert brief(events) == [
        ("a", "b"),
        ("updated", "a"),
        ("b", "a"),
        ("deleted", "b"),
        ("deleted", "never-seen"),
        ("a", "c"),
    ]
    assert [event["sequence"] for event in events] == [1, 5, 5, 6, 7, 8]
    assert (events[2]["evidence"]["phone"], events[2]["evidence"]["email"]) == ("missing", "agrees")
    assert events[0].keys() == {
        "type",
        "left",
        "right",
        "distance",
        "probability",
        "evidence",
        "model",
        "sequence",
    }
    outcomes = " ".join(OUTCOMES[row["outcome"]] for row in app.ledger_rows())
    assert outcomes == "new new unchanged unchanged unchanged updated deleted deleted new"
    live = blockboost.Records.concat(read_live_records(app.app))
    phones = dict(zip(live.ids.to_pylist(), live.fields["phone"].to_pylist(), strict=True))
    assert {id: phone or "" for id, phone in phones.items()} == {"a": "", "c": ADA["phone"]}


def test_events_name_scope_and_sources(deploy, kafka, unique):
    app = deploy(partitions=1)
    shop = kafka.create_topic(unique("shop"))
    settings = {"input": [app.input, shop], "scope": "tenant"}
    app.send([ada("1", tenant="north"), ada("2", tenant="south")])
    app.work_off(**settings)
    kafka.produce(shop, [ada("1", tenant="north")[1], ada("1", tenant="north", phone="")[1]])
    app.sent += 2
    app.work_off(**settings)

    pair, withdraw, _ = app.events()
    assert (pair["scope"], pair["left_source"], pair["right_source"]) == ("north", app.input, shop)
    assert (withdraw["scope"], withdraw["source"], withdraw["id"]) == ("north", shop, "1")


def test_min_probability_leaves_out_only_the_less_probable_pairs(deploy):
    every, likely = deploy(partitions=1), deploy(partitions=1, name="likely")
    for app, least in ((every, 0), (likely, 0.9)):
        app.send(traffic.inserts(2000))
        app.work_off(min_probability=least)
    assert 0 < len(likely.events()) < len(every.events())
    assert likely.events() == [event for event in every.events() if event["probability"] >= 0.9]


@pytest.mark.parametrize(("backlog", "lefts"), [("index", {"a", "b"}), ("skip", set())])
def test_a_backlog_can_be_indexed_silently_or_skipped(deploy, backlog, lefts):
    app = deploy()
    app.send([*traffic.inserts(1000), ada("a"), ada("b")])
    if backlog == "skip":
        app.sent = 0
    with app.worker(backlog=backlog, batch_size=10):
        app.send([ada("c")])
    app.work_off(backlog=backlog)
    assert set(brief(app.events())) == {(left, "c") for left in lefts}


def test_partitions_added_later_are_read_and_offsets_reach_the_group(deploy, kafka):
    app = deploy(partitions=1)
    with app.worker() as worker:
        app.send([ada("a")])
        worker.reach(1)
        kafka.admin.create_partitions([NewPartitions(app.input, 3)])[app.input].result()
        worker.wait(lambda: len(kafka.admin.list_topics(app.input).topics[app.input].partitions) == 3, "more")
        app.send([ada("b")], partition=2)
        worker.reach(2)
    assert brief(app.events()) == [("a", "b")]
    with contextlib.closing(app.app.consumer()) as member:
        committed = member.committed([TopicPartition(app.input, partition) for partition in (0, 2)])
    assert [at.offset for at in committed] == [1, 1]


def test_aborted_input_is_not_applied(deploy, kafka, unique):
    app = deploy(partitions=1)
    producer = Producer(kafka.client_config(**{"transactional.id": unique("upstream")}))
    producer.init_transactions()
    for id, finish in (("a", producer.commit_transaction), ("b", producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(app.input, f'{{"id": "{id}", "last_name": "Lovelace"}}', id)
        producer.flush()
        finish()
    with app.worker():
        app.wait_until(lambda checkpoint: checkpoint.position.offset((app.input, 0)) == 4, "the markers")
    assert app.state().keys() == {"a"}


def test_a_look_up_runs_between_batches(deploy):
    app = deploy()
    app.send([ada("a")])
    query = blockboost.Records.from_table([ADA])
    with app.worker() as worker:
        worker.reach(1)
        found = worker.service.between_batches(lambda engine: engine.index.search(engine.model.encode(query)))
        failed = worker.service.between_batches(lambda engine: 1 / 0)
        assert found.result(30).left.to_pylist() == ["\x1f\x1fa"]
        assert isinstance(failed.exception(30), ZeroDivisionError)


def test_the_command_serves_metrics_and_stops_cleanly_on_sigterm(deploy):
    app, (port,) = deploy(), free_ports(1)
    app.send(traffic.mixed(3000))
    process = app.process("worker", "--metrics-port", port).at_work()
    app.wait_until_applied()
    page = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    pairs = sum(event["type"] == "pair" for event in app.events())
    assert f"blockboost_pairs_total {pairs}.0" in page

    app.send(traffic.mixed(6000, seed=2))
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    app.work_off()
    assert_exactly_once(app)


def test_it_runs_on_the_embedded_broker(model, tmp_path):
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics("contacts", timeout=10).brokers.values()
    model.save(tmp_path / "model")
    place = {"bootstrap": f"{broker.host}:{broker.port}", "input": ["contacts"], "output": "pairs"}
    with Running(Worker(WorkerSettings(**place, model=tmp_path / "model"), embedded=True)) as worker:
        for id in "ab":
            producer.produce("contacts", f'{{"id": "{id}", "last_name": "Lovelace"}}')
        producer.flush()
        worker.reach(2)
        assert worker.service.between_batches(lambda engine: len(engine.index)).result(30) == 2
