"""`blockboost check` on Apache Kafka. Missing rights are tested with the secured broker."""

import pytest

from benchmarks.event_streams import Shape, generate
from blockboost_worker import cli
from tests.kafka.broker import free_ports
from tests.messages.formats import envelope
from tests.messages.running import place


@pytest.fixture
def check(kafka, unique, capsys):
    def run(values, *flags, keys=None):
        topic = kafka.create_topic(unique("contacts"))
        kafka.produce(topic, values, keys)
        status = cli.main(["check", *place(kafka.bootstrap, topic, unique("pairs")), *flags])
        return status, capsys.readouterr().out

    return run


def test_it_shows_fields_without_values_and_creates_nothing(check, kafka, unique):
    rows = [{"no": 1, "name": "Ann", "x\x1b[2J": None}, {"no": 2, "name": None}]
    status, report = check([envelope("c", row) for row in rows], keys=[{"no": 1}, {"no": 2}])
    assert status == 0
    assert "2 records and 0 deletes, as Debezium events in JSON" in report
    assert "id is its message's key" in report
    assert "name 50% filled 1 distinct" in " ".join(report.split())
    assert "Ann" not in report
    assert "\x1b" not in report
    assert not any(topic.startswith(unique("pairs")) for topic in kafka.topics())


@pytest.mark.parametrize(
    ("values", "flags", "expected", "text"),
    [
        ([], [], 0, "is empty"),
        ([{"name": "Ann"}], [], 0, "give --id"),
        ([{"name": "Ann"}], ["--id", "no"], 1, "lacks the id field"),
        ([b"\0\0\0\0\1x"], [], 1, "give --registry"),
        ([b"\0\0\0\0\1x"], ["--registry", f"http://127.0.0.1:{free_ports(1)[0]}"], 1, "does not answer"),
    ],
    ids=["empty", "no id", "wrong id", "no registry", "registry down"],
)
def test_it_names_what_is_wrong_with_the_messages(check, values, flags, expected, text):
    status, report = check(values, *flags)
    assert status == expected
    assert text in report


def test_it_finds_a_topic_with_wrong_settings(check, kafka, unique):
    kafka.create_topic(unique("pairs") + ".state", 24)
    status, report = check([{"id": 1}])
    assert status == 1
    assert "cleanup.policy=delete: set it to compact" in report


def test_it_advises_a_setting_for_retries_on_any_partition(kafka, unique, capsys):
    topic = kafka.create_topic(unique("clicks"), 6)
    stream = list(generate(Shape("page_views", changes=("logged",)), 12_000))
    kafka.produce(topic, [event for event, _ in stream])
    assert cli.main(["check", *place(kafka.bootstrap, topic, unique("pairs")), "--sample", "1800"]) == 0
    count = sum(is_retry for _, is_retry in stream[:1800])
    assert (
        f"{count} records repeat an earlier ref and differ only in logged: --unique-by ref"
        in capsys.readouterr().out
    )
