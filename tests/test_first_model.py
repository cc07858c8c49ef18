"""Training from topics, on Apache Kafka."""

import pytest

from blockboost import Model, Records
from blockboost.errors import BlockBoostError
from blockboost_worker import cli
from blockboost_worker.demo import contacts
from blockboost_worker.input import topic_records
from blockboost_worker.settings.messages import MessageSettings
from tests.messages.running import place, recall, wait_until_applied, worker_process


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20], ids=["read again", "kept"])
def test_training_sees_only_the_latest_version_of_live_records(kafka, unique, monkeypatch, kept_bytes):
    monkeypatch.setattr(topic_records, "_KEPT_BYTES", kept_bytes)
    topic = kafka.create_topic(unique("contacts"), 3)
    changes = [
        ("1", "old"),
        ("2", "gone"),
        ("3", "same"),
        ("1", "new"),
        ("2", None),
        ("4", None),
        ("4", "back"),
    ]
    kafka.produce(
        topic, [name and {"id": id, "name": name} for id, name in changes], [id for id, _ in changes]
    )
    kafka.produce(topic, [b"not JSON"])
    batches = topic_records.topic_batches(MessageSettings(bootstrap=kafka.bootstrap, input=[topic]))
    kafka.produce(topic, [{"id": "5", "name": "late"}], ["5"])
    first, second = (Records.concat(list(batches())) for _ in range(2))
    assert first.ids == second.ids
    found = dict(zip(first.ids.to_pylist(), first.fields["name"].to_pylist(), strict=True))
    assert found == {"1": "new", "3": "same", "4": "back"}


def test_an_unreadable_topic_is_refused_with_the_cause(kafka, unique):
    topic = kafka.create_topic(unique("contacts"))
    kafka.produce(topic, [b"\0\0\0\0\1avro"] * 3)
    with pytest.raises(BlockBoostError, match="give --registry"):
        topic_records.topic_batches(MessageSettings(bootstrap=kafka.bootstrap, input=[topic]))


def test_train_reads_a_topic(kafka, unique, tmp_path):
    topic, out = kafka.create_topic(unique("contacts"), 2), tmp_path / "model"
    kafka.produce(topic, contacts.generate(1200, seed=4)[0].to_pylist())
    assert cli.main(["train", "--bootstrap", kafka.bootstrap, "--input", topic, "--out", str(out)]) == 0
    assert Model.load(out).summary.records == 1200


def test_a_worker_waits_for_enough_records_then_links_two_topics_from_the_start(kafka, unique, tmp_path):
    table, matches = contacts.generate(2000, seed=4)
    records = table.to_pylist()
    crm, shop, output = kafka.create_topic(unique("crm")), kafka.create_topic(unique("shop")), unique("pairs")
    kafka.produce(crm, records[0:1000:2])
    flags = [*place(kafka.bootstrap, f"{crm},{shop}", output), "--across", "--rename", f"{shop}:mail=email"]
    with worker_process(flags, tmp_path) as worker:
        worker.wait_for_line("Waiting for 1,000 records to train the first model on; the input has about 500")
        kafka.produce(shop, [record | {"email": None, "mail": record["email"]} for record in records[1::2]])
        kafka.produce(crm, records[1000::2])
        wait_until_applied(kafka, output, len(records), worker)
    events = kafka.read_json(output)
    assert all({event["left_source"], event["right_source"]} == {crm, shop} for event in events)
    assert any(event["evidence"]["email"] == "agrees" for event in events)
    assert recall(events, [pair for pair in matches if sum(map(int, pair)) % 2]) > 0.5
