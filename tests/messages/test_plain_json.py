"""The batch path for JSON gives just what reading each message by itself gives."""

import json
import random

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

from blockboost.records.flattening import as_text, flatten
from blockboost.records.payloads import to_payload
from blockboost_worker.messages.json_payloads import flatten_json
from blockboost_worker.messages.reader import MessageReader
from tests.messages.decoding import decoder
from tests.messages.formats import compact, connect_writer, envelope, message

_NAMES = st.sampled_from(["a", "b", "a.b", "id", "ID", "", "é"]) | st.text(max_size=3)
_SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.text(max_size=40), st.just(""),
    st.floats(allow_nan=False, allow_infinity=False), st.decimals(-1000, 1000, places=2).map(float),
)  # fmt: skip
_VALUES = st.recursive(
    _SCALARS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_NAMES, inner, max_size=4),
    max_leaves=12,
)
_USUAL = [
    b"{}",
    b' {\n\t"a" : [ 1 , { "b" : null } , [ ] ] , "c" : { } }\r\n',
    rb'{"a": "\u00e9\uD83D\ude00\"\\\/\b\f\n\r\t\u0000"}',
    '{"имя": "Zoë 😀 中"}'.encode(),
    b'{"a": [1.50, 7.0, 10.00, 0.0, -0.25, 0.0001, 1e-05, 0.30000000000000004, 1700000000.123456, 1e+22]}',
    compact(
        {
            str(n): n
            for edge in (5, 7, 8, 15, 16, 31, 32, 62)
            for n in (2**edge - 1, 2**edge, -(2**edge), ~(2**edge))
        }
    ),
    compact(
        {str(length): "x" * length for length in (31, 32, 255, 256, 65_535)} | {"id": 1798905019741412818}
    ),
    compact({"long": "x" * 65_536}),
    compact({"items": [{"sku": "a", "n": 1}, {"sku": "", "n": None}, {"sku": "b"}], "id": True}),
]
_ODD = [
    *(b'{"a":%b}' % value for value in b"-0 -0.0 01 1. .5 - 1e 1e+ 1E5 1e999 0.00001 +1 1.0.0".split()),
    *(b'{"a":%b}' % value for value in b"tru nulll NaN [1,] [,1] [1} 'x'".split()),
    *(b'{"a":%d}' % value for value in (2**63, -(2**63) - 1, 2**64, 10**30)),
    *(
        b'{"a":"%b"}' % text
        for text in (b"\n", b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82")
    ),
    *(b'{"a":"%b"}' % text for text in rb"\x \u12 \ud800 \udc00\ud800 \u00zz \ ".split()),
    *rb'{"a":1,"a":2} {"a":{"x":1},"\u0061":{"y":2}} {"a":1,} {"a"} {a:1}'.split(),
    *b'{}{} {}x [] 1 { {"id":null} {"id":[1,2]}'.split(),
    b"",
    b'{"a":' * 40 + b"1" + b"}" * 40,
    compact({"x" * 600: {"y" * 600: 1}}),
    compact({"x" * 400: dict.fromkeys(range(800), 0)}),
    compact(dict.fromkeys(range(1001), 0)),
    compact({"a": [0] * 5000}),
]


def assert_like_flatten(values):
    """Returns which of them the kernel took."""
    found = flatten_json(
        pa.array(values, pa.large_binary()), ["id", "b.a"], np.ones(len(values), bool), ["a"]
    )
    for row in np.flatnonzero(found.taken):
        document = msgspec.json.decode(values[row])
        assert found.watched[row, 0] == ("a" in document)
        fields = dict(flatten(document))
        id = next((as_text(fields.pop(name)) for name in ("id", "b.a") if name in fields), "")
        assert (found.ids[row].as_py(), found.payloads[row].as_py()) == (id, to_payload(fields)), values[row]
    return found.taken.tolist()


def test_usual_objects_are_taken_whatever_lies_beside_them():
    assert assert_like_flatten([*_ODD, *_USUAL]) == [False] * len(_ODD) + [True] * len(_USUAL)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.dictionaries(_NAMES, _VALUES, max_size=6), max_size=4), st.booleans())
def test_any_object(documents, escaped):
    assert_like_flatten([json.dumps(each, ensure_ascii=escaped).encode() for each in documents])


def test_damaged_objects():
    rng, values = random.Random(0), []
    for _ in range(30_000):
        value = bytearray(rng.choice([each for each in _USUAL + _ODD if 2 < len(each) < 200]))
        at = rng.randrange(len(value))
        value[at : at + rng.randrange(3)] = rng.choices(
            b'{}[]",:.\\-+0019eEu \x80\xe0\xf0', k=rng.randrange(3)
        )
        values.append(bytes(value))
    assert 1000 < sum(assert_like_flatten(values)) < 15_000


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("with_ids", [0, 0.02, 0.5, 0.98])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"id": "who.no"},
        {"id": ""},
        {"rename": {"who.name": "name"}},
        {"scope": "shop", "time_field": "at"},
    ],
    ids=str,
)
def test_batches_equal_single_messages(compacted, with_ids, options):
    rng, messages = random.Random(1), []
    for offset in range(1500):
        record = {"who": {"no": offset % 700, "name": "Ann"}, "shop": "x", "at": 1.7e9 + offset, "op": "c"}
        record |= {"id": str(offset % 700)} if rng.random() < with_ids else {}
        odd = [None, rng.choice(_ODD), envelope("u", record), connect_writer({})(record), {"id": "x" * 1001}]
        keys = [None, "", "k" * 1001, {"no": offset}, b"\xff", f"contacts:0:{offset}"]
        value = rng.choice(odd) if rng.random() < 0.03 else record
        key = rng.choice(keys) if rng.random() < 0.09 else str(offset % 700)
        messages.append(message(value, key, offset=offset))

    def read(in_batches):
        counts = {}
        reading = decoder(compacted=compacted, memory=counts, **options)
        reading.readers["contacts"].may_be_json = in_batches
        parts = [reading.decode(messages[start : start + 300]) for start in range(0, len(messages), 300)]
        return counts, [
            (part.records.identities(), part.payloads, part.dead, part.deletes.tolist(), part.times.tolist())
            for part in parts
        ]

    assert read(True) == read(False)


def test_a_bad_message_leaves_the_rest_of_its_batch_on_the_batch_path(monkeypatch):
    singly, read = [], MessageReader.read
    monkeypatch.setattr(
        MessageReader, "read", lambda self, *given: singly.append(given) or read(self, *given)
    )
    values = [b"{broken", *({"id": id, "price": {"net": 9.5}} for id in range(500))]
    assert list(decoder().decode([message(value) for value in values]).dead) == [0]
    assert len(singly) == 1
