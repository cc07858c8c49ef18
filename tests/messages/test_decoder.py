"""Formats, limits and independence of batches."""

import random

import msgpack
import pytest

from blockboost_worker.demo import contacts
from blockboost_worker.messages.causes import Cause
from blockboost_worker.stored.frame import records_from_payloads
from blockboost_worker.stored.input_memory import INPUT_MEMORY, InputMemory
from tests.messages.decoding import decode, decoder, outcomes
from tests.messages.formats import connect_writer, message, writers
from tests.messages.malformed import malformed

ANN = {"id": "7", "name": "Zoë Ann", "born": "1961-04-12", "postcode": "01234"}


def test_a_contact_reads_the_same_in_every_format(registry):
    for name, write in writers(["name", "born", "postcode"], registry, date="born").items():
        key, value = write(ANN)
        expected = ("7", {"name": "Zoë Ann", "born": "1961-04-12", "postcode": "01234"})
        # The second reading takes the shortcuts that the first has opened.
        assert decode(*[message(value, key)] * 2, registry=registry.url) == [expected] * 2, name


def test_nested_fields_lists_and_numbers_become_text():
    document = {
        "id": 1,
        "address": {"city": "Oslo", "zip": 150, "flat": None},
        "phones": [{"number": "1"}, {"number": "2", "home": True}],
        "tags": ["a", None, ["b"]],
        "height": 1.5,
        "age": 40.0,
    }
    expected = {"address.city": "Oslo", "address.zip": "150", "phones.number": "1 2", "phones.home": "true"}
    expected |= {"tags": "a b", "height": "1.5", "age": "40"}
    assert decode(message(document), message(msgpack.packb(document))) == [("1", expected)] * 2


def test_a_byte_order_mark_and_a_huge_integer_are_read():
    assert decode(message(b'\xef\xbb\xbf {"id": 1, "n": 100000000000000000000}\r\n')) == [
        ("1", {"n": "100000000000000000000"})
    ]


@pytest.mark.parametrize(
    ("schema", "value", "text"),
    [
        ({"name": "io.debezium.time.Date"}, -1, "1969-12-31"),
        ({"name": "io.debezium.time.Date"}, 2146033979, None),
        ({"name": "io.debezium.time.MicroTimestamp"}, 1577872800000000, "2020-01-01 10:00:00"),
        ({"name": "org.apache.kafka.connect.data.Timestamp"}, 1577872800000, "2020-01-01 10:00:00"),
        ({"name": "io.debezium.time.MicroTime"}, 3661000000, "01:01:01"),
        ({"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}, "BOI=", "12.50"),
        ({"name": "io.debezium.data.VariableScaleDecimal"}, {"scale": 2, "value": "gw=="}, "-1.25"),
        ({"type": "array", "items": {"name": "io.debezium.time.Date"}}, [0, 1], "1970-01-01 1970-01-02"),
    ],
)
def test_a_connect_schema_explains_logical_values(schema, value, text):
    write = connect_writer({"type": "struct", "fields": [schema | {"field": "x"}]})
    assert decode(message(write({"id": 1, "x": value}))) == [("1", {"x": text} if text else {})]


def test_each_message_is_read_by_its_own_schema():
    as_date = connect_writer({"fields": [{"field": "x", "name": "io.debezium.time.Date"}]})
    as_number = connect_writer({"fields": [{"field": "x", "type": "int32"}]})
    found = decode(*(message(write({"id": 1, "x": 1})) for write in (as_date, as_number, as_date)))
    assert [fields["x"] for _, fields in found] == ["1970-01-02", "1", "1970-01-02"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"", Cause.UNDECODABLE),
        (b"[1, 2]", Cause.UNDECODABLE),
        (b'{"id": 2, "name": "Zo\xeb"}', Cause.UNDECODABLE),
        (b'{"id": 2', Cause.UNDECODABLE),
        (b"\0\0\0\0\1abc", Cause.NO_REGISTRY),
        ({"name": "Bo"}, Cause.NO_ID),
        ({"id": None, "name": "Bo"}, Cause.NO_ID),
        ({"id": "2" * 1001}, Cause.TOO_LARGE),
        ({"id": 2, "name": "x" * 600_000}, Cause.TOO_LARGE),
        ({"id": 2, **dict.fromkeys(map(str, range(1000)), 1)}, Cause.TOO_LARGE),
        (b'{"id": 2, "a": ' + b"[" * 32 + b"]" * 32 + b"}", Cause.TOO_DEEP),
        (b'{"a":' * 100_000, Cause.TOO_DEEP),
    ],
    ids=lambda value: value if isinstance(value, Cause) else "",
)
def test_a_bad_message_is_a_dead_letter_with_its_cause(value, cause):
    good = ("1", {"name": "Ann"})
    around = message({"id": 1, "name": "Ann"})
    assert decode(around, message(value), around) == [good, cause, good]


def test_keys_that_are_data_neither_multiply_columns_nor_crowd_out_wanted_fields():
    messages = [message({"id": row, **{f"order-{row}-{n}": 1 for n in range(300)}}) for row in range(20)]
    assert len(decoder().decode(messages).records.fields) == 256
    wanted = decoder().decode(messages, fields=["ORDER-19-299"]).records.fields
    assert wanted["ORDER-19-299"].to_pylist() == [""] * 19 + ["1"]


def test_times_come_from_the_message_or_from_a_field_in_any_unit():
    values = [
        1577872800,
        1577872800000,
        "1577872800000000",
        "2020-01-01T11:00:00+01:00",
        "2020-01-01 10:00",
        "?",
    ]
    messages = [message({"id": 1, "at": value}) for value in values]
    decoded = decoder(time_field="at").decode(messages)
    assert decoded.times.tolist() == [1577872800000] * 5 + [0]
    assert outcomes(decoded) == [("1", {"at": str(value)}) for value in values[:5]] + [Cause.NO_TIME]
    assert decoder().decode(messages).times.tolist() == [5000] * 6


def _mixed_stream(registry, count, seed, formats=None):
    rng = random.Random(seed)
    people = contacts.generate(500, seed)[0].to_pylist()
    every = writers([name for name in people[0] if name != "id"], registry)
    good = [every[name](person) for name in formats or every for person in people]
    for offset in range(count):
        key, value = rng.choice(good)
        if offset % 11:
            key, value = malformed((key, value), rng)
        yield message(None if rng.random() < 0.01 else value, key, offset=offset)


def test_results_do_not_depend_on_batches_or_restarts(registry):
    messages = list(_mixed_stream(registry, 1500, 1, ["json", "msgpack", "connect", "debezium"]))
    whole = decoder(skip_truncates=True).decode(messages)
    rng, memory, payloads, found = random.Random(0), InputMemory(), [], []
    while len(found) < len(messages):
        restarted = decoder(skip_truncates=True, memory=memory.topics)
        part = restarted.decode(messages[len(found) : len(found) + rng.randint(1, 20)], whole.records.fields)
        memory = INPUT_MEMORY.unpack(INPUT_MEMORY.pack(memory))
        found += outcomes(part)
        payloads += part.payloads.to_pylist()
    assert (found, payloads) == (outcomes(whole), whole.payloads.to_pylist())
    assert records_from_payloads(whole.records.identities(), payloads).fields == whole.records.fields


@pytest.mark.parametrize(("with_registry", "count"), [(False, 110_000), (True, 3000)])
def test_each_malformed_message_is_read_or_dead_lettered(registry, with_registry, count):
    messages = list(_mixed_stream(registry, count, 2))
    settings = {"registry": registry.url} if with_registry else {}
    decoded = decoder(skip_truncates=True, **settings).decode(messages)
    assert len(decoded.records) == len(decoded.payloads) == count
    assert all(bool(id) != (row in decoded.dead) for row, id in enumerate(decoded.records.ids.to_pylist()))
    assert {Cause.UNDECODABLE, Cause.NO_ID, Cause.TOO_DEEP} <= set(decoded.dead.values())
    for column in decoded.records.fields.values():
        column.validate(full=True)
    spoilt = {decoded.dead.get(row) for row in range(0, count, 11) if messages[row].value() is not None}
    assert spoilt == ({None} if with_registry else {None, Cause.NO_REGISTRY})
