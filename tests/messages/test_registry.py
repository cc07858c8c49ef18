import json

import pytest

from blockboost.errors import BlockBoostError
from blockboost_worker.messages.causes import Cause
from tests.kafka.broker import free_ports
from tests.kafka.registry import SchemaRegistry
from tests.messages.decoding import DELETED, decode
from tests.messages.formats import message


def record(**kinds):
    return {"type": "record", "name": "R", "fields": [{"name": n, "type": t} for n, t in kinds.items()]}


def test_a_schema_may_change_and_be_named_in_a_header(registry):
    old = registry.avro_writer(record(id="int"))({"id": 1})
    new = registry.avro_writer(record(id="string", name="string"))({"id": "1", "name": "Ann"})
    in_header = message(new[5:], headers=[("__value_schema_id", registry.header(new[:5]))])
    found = decode(message(old), message(new), in_header, registry=registry.url)
    assert found == [("1", {}), ("1", {"name": "Ann"}), ("1", {"name": "Ann"})]


def test_an_avro_key_deletes(registry):
    key = registry.avro_writer("string")("7")
    assert decode(message({"id": 7}, key), message(None, key), registry=registry.url)[1] == ("7", DELETED)


def test_a_json_schema_from_kafka_connect_explains_dates(registry):
    date = {"oneOf": [{"type": "null"}, {"type": "integer", "title": "io.debezium.time.Date"}]}
    value = registry.json_writer({"type": "object", "properties": {"born": date}})({"id": 1, "born": 1})
    assert decode(message(value), registry=registry.url) == [("1", {"born": "1970-01-02"})]


def test_unknown_schemas_and_cut_messages_are_dead_letters(registry):
    protobuf = registry.register("message M {}", "PROTOBUF")
    cut = registry.avro_writer(record(id="string"))({"id": "long enough"})[:-3]
    values = [b"\0\0\0\1\0" + json.dumps({"id": 1}).encode(), protobuf + b"\0\1", cut]
    expected = [Cause.UNKNOWN_SCHEMA, Cause.UNKNOWN_SCHEMA, Cause.UNDECODABLE]
    assert decode(*map(message, values), registry=registry.url) == expected


@pytest.mark.parametrize("status", [404, 429, 500, 503])
def test_an_outage_is_waited_out(registry, status):
    key, value = registry.avro_writer("int")(1), registry.avro_writer(record(name="string"))({"name": "Ann"})
    registry.status, pauses = status, []

    def pause(seconds):
        pauses.append(seconds)
        registry.status = status if len(pauses) % 3 else None

    found = decode(message(value, key), registry=registry.url, pause=pause, compacted=True)
    assert (found, len(pauses)) == ([("1", {"name": "Ann"})], 3)


def test_a_wait_for_an_unreachable_registry_can_be_ended():
    class Stopped(Exception):
        pass

    def pause(_):
        raise Stopped

    with pytest.raises(Stopped):
        decode(message(b"\0\0\0\0\1x"), registry=f"http://127.0.0.1:{free_ports(1)[0]}", pause=pause)


def test_a_password_in_the_url_stays_out_of_logs_and_errors(caplog):
    caplog.set_level("INFO")
    with SchemaRegistry(login="ann:secret") as registry:
        value = message(registry.json_writer({})({"id": 1}))
        assert decode(value, registry=registry.url.replace("//", "//ann:secret@")) == [("1", {})]
        with pytest.raises(BlockBoostError, match="--registry") as refusal:
            decode(value, registry=registry.url.replace("http://", "ann:secret@"))
    assert "secret" not in caplog.text + str(refusal.value)


def test_a_login_is_read_from_a_file_and_a_wrong_one_stops(tmp_path):
    (tmp_path / "login").write_text("ann:secret\n")
    with SchemaRegistry(login="ann:secret") as registry:
        value = message(registry.avro_writer(record(id="int"))({"id": 1}))
        login = {"basic_auth_user_info": f"file:{tmp_path / 'login'}"}
        assert decode(value, registry=registry.url, registry_config=login) == [("1", {})]
        with pytest.raises(BlockBoostError, match="refused access"):
            decode(value, registry=registry.url)
