"""Which record a message means."""

import msgpack
import pytest

from blockboost.errors import BlockBoostError
from blockboost.options import UniqueOptions
from blockboost.unique.filtering import DuplicateFilter
from blockboost_worker.messages.causes import Cause
from tests.messages.decoding import DELETED, decode, decoder, outcomes
from tests.messages.formats import envelope, message

NAME = {"name": "Ann"}
PLACEHOLDER = "__debezium_unavailable_value"


def test_a_number_and_its_text_are_one_id():
    values = [b'{"id": 7}', b'{"id": "7"}', b'{"id": 7.0}', b'{"Id": 7}', msgpack.packb({"id": 7})]
    assert decode(*map(message, values)) == [("7", {})] * 5


def test_the_id_can_be_a_nested_field_and_is_then_required():
    found = decode(message(NAME), message({"meta": {"no": 7}, "id": "x"}), id="meta.no")
    assert found == [Cause.NO_ID, ("7", {"id": "x"})]


def test_events_keyed_by_a_user_are_not_updates_of_each_other():
    events = [message(NAME, key, offset=offset) for offset, key in enumerate(["u", {"user": 1}, {"user": 1}])]
    found = decode(*events, message(None, "u"))
    assert found == [*((f"contacts:0:{offset}", NAME) for offset in range(3)), Cause.UNCLEAR_DELETE]


def test_on_a_compacted_topic_without_ids_the_key_is_the_id():
    assert decode(message(NAME, "k"), message(None, "k"), compacted=True) == [("k", NAME), ("k", DELETED)]


@pytest.mark.parametrize(
    ("by", "kept"), [((), [True, False, False]), (("@key", "name"), [True, True, False])]
)
def test_a_key_that_is_the_id_tells_records_apart_only_if_it_is_named(by, kept):
    messages, reader = [message(NAME, key) for key in "aba"], decoder(compacted=True)
    records = reader.decode(messages).records
    values = reader.values(messages, ["contacts"] * 3, list("aba"))
    filtered = DuplicateFilter(UniqueOptions(unique_by=by)).apply(records.identities(), values)
    assert filtered.unique.tolist() == kept


def test_one_stray_id_does_not_condemn_a_topic_without_ids():
    found = decode(message({"id": 1}), *(message(NAME, offset=offset) for offset in (1, 2, 3)))
    assert found[2:] == [("contacts:0:2", NAME), ("contacts:0:3", NAME)]


@pytest.mark.parametrize(
    ("key", "key_format"),
    [
        ("7", "auto"),
        ('"7"', "auto"),
        ({"id": 7}, "auto"),
        ({"schema": {"type": "int64"}, "payload": 7}, "auto"),
        (msgpack.packb("7"), "auto"),
        (msgpack.packb(7), "msgpack"),
    ],
)
def test_a_null_value_deletes_where_keys_are_ids(key, key_format):
    found = decode(message({"id": 7}, key), message(None, key), key_format=key_format)
    assert found == [("7", {}), ("7", DELETED)]


def test_a_null_value_is_never_guessed_at():
    assert decode(message({"id": 7}, "8"), message(None, "7"), compacted=True)[1] == Cause.UNCLEAR_DELETE
    assert decode(message({"id": 7}, "7"), message(None))[1] == Cause.UNCLEAR_DELETE
    scoped = decode(message({"id": 7, "tenant": "a"}, "7"), message(None, "7"), scope="tenant")
    assert scoped == [("a//7", {}), Cause.UNCLEAR_DELETE]


def test_a_record_without_a_usable_scope_joins_none():
    values = [{"id": 1}, {"id": 1, "tenant": ""}, {"id": 1, "tenant": "a\x1fb"}]
    assert decode(*map(message, values), scope="tenant") == [Cause.NO_SCOPE] * 3


def test_each_topic_has_its_own_ids_and_field_names():
    rename = {"shop:no": "id", "shop:first": "name", "shop:last": "name", "secret": ""}
    found = decode(
        message({"id": 1, "name": "Ann Lee", "secret": "x", "first": "kept"}, topic="crm"),
        message({"no": 1, "last": "Lee", "first": "Ann", "secret": "x"}, topic="shop"),
        input=["crm", "shop"],
        rename=rename,
    )
    assert found == [("crm/1", {"name": "Ann Lee", "first": "kept"}), ("shop/1", {"name": "Ann Lee"})]


def test_adding_a_topic_keeps_the_identities_of_the_first():
    counts = {}
    decoder(memory=counts)
    later = decoder(input=["contacts", "shop"], memory=counts)
    found = outcomes(later.decode([message({"id": 1}), message({"id": 1}, topic="shop")]))
    assert found == [("1", {}), ("shop/1", {})]


def test_debezium_events_follow_the_key_whatever_its_name():
    row, key = {"no": 7, "id": "passport"}, {"no": 7}
    events = [*(envelope(operation, row) for operation in "rcu"), envelope("d", before=key), None]
    expected = [("7", {"id": "passport"})] * 3 + [("7", DELETED)] * 2
    assert decode(*(message(event, key) for event in events)) == expected


def test_a_composite_key_gives_the_id_and_can_hold_the_scope():
    key = {"tenant": 0, "no": 7, "branch": "x"}
    events = [message(envelope("c", key | NAME), key), message(envelope("d"), key), message(None, key)]
    assert [name for name, _ in decode(*events)] == ['["x","7","0"]'] * 3
    assert decode(*events, scope="tenant") == [('0//["x","7"]', state) for state in (NAME, DELETED, DELETED)]


def test_a_delete_takes_no_scope_from_a_value_that_debezium_made_up():
    events = [message(envelope("d", before={"no": 7, "tenant": tenant}), {"no": 7}) for tenant in (0, 3)]
    assert decode(*events, scope="tenant") == [Cause.UNCLEAR_DELETE, ("3//7", DELETED)]


def test_flattened_events_are_known_by_their_marks():
    key, row = {"no": 7}, {"no": 7, **NAME}
    found = decode(
        message(row | {"__deleted": "false", "__table": "t"}, key),
        message(row, key, headers=[("__debezium.context.taskId", b"0")]),
        message(row | {"__deleted": "true"}, key),
    )
    assert found == [("7", NAME), ("7", NAME), ("7", DELETED)]


def test_an_unchanged_large_value_is_filled_from_before_or_is_missing():
    befores = [{"notes": "long"}, {"notes": PLACEHOLDER}, None]
    found = decode(*(message(envelope("u", {"notes": PLACEHOLDER}, before), {"no": 7}) for before in befores))
    assert found == [("7", {"notes": "long"}), ("7", {}), ("7", {})]


def test_a_truncate_stops_with_the_remedy():
    with pytest.raises(BlockBoostError, match=r"truncated .* offset 9.* --skip-truncates"):
        decode(message(envelope("t"), offset=9))
    assert decode(message(envelope("t")), skip_truncates=True) == [Cause.TRUNCATE]
