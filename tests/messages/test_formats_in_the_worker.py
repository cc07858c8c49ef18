"""Every format through the real worker on Apache Kafka, and real Debezium on real PostgreSQL."""

import io

import pyarrow.csv

import blockboost
from blockboost_worker.demo import contacts
from tests.kafka.broker import wait_for
from tests.kafka.debezium import Postgres, debezium, postgres_programs
from tests.messages.decoding import DELETED, decoder, outcomes
from tests.messages.formats import with_iso_dates, writers
from tests.messages.running import pairs, place, recall, wait_until_applied, worker_process
from tests.requirements import skip_if
from tests.stream.deployment import Deployment

FLATTEN = {"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState"}


def test_one_set_of_contacts_gives_the_same_pairs_in_every_format(kafka, registry, unique, tmp_path):
    records = with_iso_dates(contacts.generate(1000, seed=5)[0].to_pylist(), "birth_date")
    model = blockboost.train(records)
    expected = [
        (pair.left, pair.right, pair.distance) for pair in blockboost.Deduplicator(model).add(records)
    ]
    assert len(expected) > 50
    fields = [name for name in records[0] if name != "id"]
    for name, write in writers(fields, registry, date="birth_date").items():
        with Deployment(kafka, unique(name), model, tmp_path, partitions=1) as app:
            app.send([write(record) for record in records])
            app.work_off(registry=registry.url)
            assert [(e["left"], e["right"], e["distance"]) for e in app.events()] == expected, name


def test_from_postgres_through_debezium_with_no_settings(kafka, unique, tmp_path):
    skip_if(not postgres_programs() and "PostgreSQL's server is not installed")
    table, matches = contacts.generate(20_000, seed=6)
    rows = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.Table.from_pylist(with_iso_dates(table.to_pylist(), "birth_date")), rows)
    kinds = {"id": "contact_no int primary key", "birth_date": "birth_date date"}
    columns = ", ".join(kinds.get(name, f"{name} text") for name in table.column_names)
    topic, output = f"{unique('crm')}.public.contacts", unique("pairs")
    connectors = {
        unique("crm"): {"table.include.list": "public.contacts"},
        unique("flat"): FLATTEN | {"table.include.list": "public.notes"},
    }
    with Postgres() as postgres:
        postgres.sql(f"create table contacts ({columns})")
        postgres.sql(
            "copy contacts from stdin (format csv, header, force_null (birth_date))", rows.getvalue()
        )
        postgres.sql(
            "create table notes (no int primary key, paid numeric(8, 2), body text);"
            "alter table notes alter body set storage external;"
            "insert into notes values (1, 12.5, repeat('x', 5000))"
        )
        with debezium(tmp_path, kafka, postgres, connectors):
            wait_for(lambda: topic in kafka.topics(), "Debezium to start")
            with worker_process(place(kafka.bootstrap, topic, output), tmp_path) as worker:
                wait_until_applied(kafka, output, len(table), worker)
                snapshot = kafka.read_json(output)
                (updated, _), (deleted, _), (moved, _) = three_separate(matches)
                postgres.sql(
                    f"update contacts set last_name = 'Quux', email = null where contact_no = {updated}"
                )
                postgres.sql(f"delete from contacts where contact_no = {deleted}")
                postgres.sql(f"update contacts set contact_no = 99999 where contact_no = {moved}")
                # A delete is two messages, and a change of key three.
                wait_until_applied(kafka, output, len(table) + 6, worker)
            assert_flattened_notes_decode(kafka, postgres, f"{unique('flat')}.public.notes")

    print(f"recall {recall(snapshot, matches):.4f} at {len(snapshot) / len(table):.2f} pairs per record")
    assert recall(snapshot, matches) >= 0.95
    assert len(snapshot) <= 2 * len(table)
    later = kafka.read_json(output)[len(snapshot) :]
    withdrawn = {(event["id"], event["reason"]) for event in later if event["type"] == "withdraw"}
    assert withdrawn == {(updated, "updated"), (deleted, "deleted"), (moved, "deleted")}
    assert any("99999" in pair for pair in pairs(later))
    assert not kafka.read(f"{output}.dead-letters")


def three_separate(matches):
    return matches[0], matches[len(matches) // 2], matches[-1]


def assert_flattened_notes_decode(kafka, postgres, topic):
    wait_for(lambda: kafka.read(topic), "the snapshot of the notes")
    postgres.sql("update notes set paid = -1; delete from notes")
    wait_for(lambda: len(kafka.read(topic)) == 3, "the changes to the notes")
    assert outcomes(decoder(input=[topic]).decode(kafka.read(topic))) == [
        ("1", {"paid": "12.50", "body": "x" * 5000}),
        ("1", {"paid": "-1.00"}),
        ("1", DELETED),
    ]
