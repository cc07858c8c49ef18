"""Seeded bad messages, most of them damaged copies of good ones."""

import msgpack

from tests.messages.formats import compact

_ODD_VALUES = (None, True, -1, 2**70, 1e308, "", "\x1f", "\ud800", [], {}, [[1], {"a": None}], "x" * 2000)
_STRUCTURE = ("id", "op", "after", "before", "source", "schema", "payload", "fields", "name", "__deleted")


def malformed(good, rng):
    """A key and a value, made from a good pair."""
    key, value = good
    damaged = rng.choice((_cut, _overwrite, _overwrite, _insert, _noise, _odd_document, _nested))(value, rng)
    return _overwrite(key, rng) if key and rng.random() < 0.3 else key, damaged


def _cut(data, rng):
    return data[: rng.randrange(len(data))]


def _overwrite(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def _insert(data, rng):
    at = rng.randrange(len(data))
    huge_counts = (b"\xdd\xff\xff\xff\xff", b"\xdf\x7f\xff\xff\xff", b"\xfe\xff\xff\xff\xff\xff\x0f")
    return data[:at] + rng.choice((b'"', b"{", b"\\", b"\0", b"9" * 5000, *huge_counts)) + data[at:]


def _noise(_, rng):
    return rng.randbytes(rng.randrange(40))


def _odd_document(_, rng, depth=0):
    document = {
        name: _odd_document(_, rng, depth + 1)
        if depth < 2 and rng.random() < 0.3
        else rng.choice(_ODD_VALUES)
        for name in rng.choice((rng.sample(_STRUCTURE, 4), ("schema", "payload"), ("op", "source", "after")))
    }
    return document if depth else compact(document)


def _nested(_, rng):
    depth = rng.choice((40, 2000))
    return rng.choice((b'{"a":' * depth + b"1" + b"}" * depth, b"\x81\xa1a" * depth + msgpack.packb(1)))
