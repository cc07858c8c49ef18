"""The state topic, read plainly from its description and without the checkpoints."""

import re
import struct

import msgpack

_ROW = struct.Struct("<IIqq")
_VERSION_1 = struct.Struct("<BHQqq")


def standing(messages):
    """What compaction would leave."""
    return {key: value for key, value in {each.key(): each.value() for each in messages}.items() if value}


def place_of(key):
    """A segment's generation, shard and number, or None."""
    return tuple(map(int, key.split(b"/"))) if re.fullmatch(rb"\d+/\d+/\d+", key) else None


def rows_of(segment):
    at = 1
    while at < len(segment):
        identity_length, payload_length, sequence, time = _ROW.unpack_from(segment, at)
        middle = at + _ROW.size + identity_length
        identity, payload = segment[at + _ROW.size : middle], segment[middle : middle + payload_length]
        yield identity, sequence, time, payload
        at = middle + payload_length


def live_records(messages):
    """Those of the newest generation's logs."""
    segments = {place_of(key): value for key, value in standing(messages).items() if place_of(key)}
    newest = max(segments, default=[0])[0]
    rows = [row for place in sorted(segments) if place[0] == newest for row in rows_of(segments[place])]
    return by_id(rows)


def live_records_of_version_1(messages):
    rows = []
    for key, value in standing(messages).items():
        _, words, _, sequence, time = _VERSION_1.unpack_from(value)
        rows.append((key, sequence, time, value[_VERSION_1.size + 8 * words :]))
    return by_id(rows)


def by_id(rows):
    latest = {identity.decode().rpartition("\x1f")[2]: rest for identity, *rest in rows}
    return {
        id: (sequence, time, msgpack.unpackb(fields))
        for id, (sequence, time, fields) in latest.items()
        if fields
    }
