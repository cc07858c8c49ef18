"""A payload is a record's flat fields as one MessagePack map, which is how the state topic keeps them.

A kernel turns a batch of these into Arrow columns. Going through Python objects takes three times as long,
and this runs for every message and dict, and for every live record when the model changes.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
from numba import njit

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.flattening import Fields, as_text

Payloads: TypeAlias = Sequence[bytes] | pa.Array
EMPTY_PAYLOAD = b"\x80"
# Keys that are really data, such as a map by order number, must not make a column each.
MAX_COLUMNS = 256

_encode = msgspec.msgpack.Encoder().encode
_TEXT, _UNSIGNED, _SIGNED, _BOOLEAN, _DAMAGED = range(5)
_MAX_NUMBER_LENGTH = 20
_BOOLEAN_TEXT = np.frombuffer(b"falsetrue", np.uint8)


def to_payload(fields: Fields) -> bytes:
    try:
        return _encode(fields)
    except (OverflowError, UnicodeError):  # JSON has integers of any size, and halves of surrogate pairs
        return _encode({_encodable(name): _encodable(as_text(value)) for name, value in fields.items()})


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def cells_from_payloads(payloads: Payloads) -> tuple[list[str], np.ndarray, np.ndarray, pa.Array]:
    """The distinct names, and for each filled field its row, its name's number and its text."""
    data, entries, names, spellings = _read(payloads)
    rows, fields = entries[:, 0].copy(), entries[:, 1].copy()
    entries[:, 0] = np.arange(len(entries))  # each becomes a row of a single column
    (texts,) = _columns(data, entries, names, np.zeros(len(names), np.int64), [""], len(entries)).values()
    return spellings, rows, fields, texts


def _read(payloads: Payloads) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """All the bytes, the entries and names that `_scan` finds in them, and each name's spelling."""
    data, bounds = arrow.bytes_of(
        payloads if isinstance(payloads, pa.Array) else arrow.from_binaries(payloads)
    )
    entries, names, intact = _scan(data, bounds[1:])
    if not intact:
        raise BlockBoostError("a record's stored fields are damaged; start again under a new --name")
    spellings = [data[start : start + length].tobytes().decode() for start, length, _, _ in names.tolist()]
    return data, entries, names, spellings


def all_columns(payloads: Payloads) -> dict[str, pa.Array]:
    """A text column for every name."""
    data, entries, names, spellings = _read(payloads)
    return _columns(data, entries, names, np.arange(len(names)), spellings, len(payloads))


def columns_from_payloads(payloads: Payloads, fields: Iterable[str] | None = None) -> dict[str, pa.Array]:
    """A text column for each of `fields`, or for the commonest ones. Names match in any letter case."""
    data, entries, names, spellings = _read(payloads)
    if fields is None:
        fields = [spellings[name] for name in np.sort(np.argsort(-names[:, 2], kind="stable")[:MAX_COLUMNS])]
    titles: dict[str, str] = {}
    for field in fields:
        titles.setdefault(field.casefold(), field)
    column_by_title = {title: column for column, title in enumerate(titles)}
    column_of = np.array([column_by_title.get(name.casefold(), -1) for name in spellings], np.int64)
    return _columns(data, entries, names, column_of, list(titles.values()), len(payloads))


def _columns(
    data: np.ndarray,
    entries: np.ndarray,
    names: np.ndarray,
    column_of: np.ndarray,
    titles: list[str],
    rows: int,
) -> dict[str, pa.Array]:
    """column_of[name] is a place in `titles`, or -1."""
    room = np.zeros(len(titles) + 1, np.int64)
    np.add.at(room, column_of, names[:, 3])
    starts = np.cumsum(room) - room
    text = np.empty(starts[-1], np.uint8)
    offsets = np.zeros((len(titles), rows + 1), np.int32)
    _gather(data, entries, column_of, starts, text, offsets)
    return {
        title: arrow.from_bytes(text[starts[at] : starts[at + 1]], offsets[at])
        for at, title in enumerate(titles)
    }


@njit(cache=True, inline="always")
def _big_endian(data: np.ndarray, start: int, length: int) -> int:
    number = 0
    for at in range(start, start + length):
        number = number << 8 | data[at]
    return number


@njit(cache=True, inline="always")
def _value(data: np.ndarray, at: int, end: int) -> tuple[int, int, int, int]:
    """The kind, start and length of the value at `at`, and the place after it. Nil is empty text."""
    if at >= end:
        return _DAMAGED, at, 0, at
    tag = _big_endian(data, at, 1)
    kind, start, length = _DAMAGED, at + 1, 0
    if 0xA0 <= tag <= 0xC0:
        kind, length = _TEXT, tag & 0x1F
    elif 0xD9 <= tag <= 0xDB:
        start += 1 << (tag - 0xD9)
        if start <= end:
            kind, length = _TEXT, _big_endian(data, at + 1, start - at - 1)
    elif tag < 0x80 or tag >= 0xE0:
        kind, start, length = _SIGNED, at, 1
    elif 0xCC <= tag <= 0xD3:
        kind, length = _UNSIGNED if tag < 0xD0 else _SIGNED, 1 << (tag & 3)
    elif tag == 0xC2 or tag == 0xC3:
        kind, start, length = _BOOLEAN, at, 1
    return kind if start + length <= end else _DAMAGED, start, length, start + length


@njit(cache=True, inline="always")
def _map_header(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """The number of entries, or -1, and the place of the first."""
    if at < end and data[at] >> 4 == 8:
        return data[at] & 15, at + 1
    if at + 3 <= end and data[at] == 0xDE:
        return _big_endian(data, at + 1, 2), at + 3
    if at + 5 <= end and data[at] == 0xDF:
        return min(_big_endian(data, at + 1, 4), end - at), at + 5
    return -1, at


@njit(cache=True, nogil=True)
def _scan(data: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Entries [e, (row, name, kind, start, length)], names [d, (start, length, uses, bytes)], intact."""
    most = 0
    for row in range(len(ends)):
        most += max(0, _map_header(data, ends[row - 1] if row else 0, ends[row])[0])
    entries, names = np.empty((most, 5), np.int32), np.empty((most, 4), np.int64)
    mask = 1
    while mask < 2 * most:
        mask = mask * 2 + 1
    table = np.zeros(mask + 1, np.int32)  # a name's number plus one
    used = distinct = 0
    for row in range(len(ends)):
        count, at = _map_header(data, ends[row - 1] if row else 0, ends[row])
        for _ in range(count):
            name_kind, name_start, name_length, at = _value(data, at, ends[row])
            kind, start, length, at = _value(data, at, ends[row])
            if name_kind != _TEXT or kind == _DAMAGED:
                return entries[:0], names[:0], False
            slot = 0
            for place in range(name_start, name_start + name_length):
                slot = slot * 1000003 + data[np.uint64(place)]
            while True:
                slot &= mask
                name = table[slot] - 1
                if name < 0:
                    name, table[slot] = distinct, distinct + 1
                    names[name, 0], names[name, 1], names[name, 2:] = name_start, name_length, 0
                    distinct += 1
                if names[name, 1] == name_length and _equal(data, names[name, 0], name_start, name_length):
                    break
                slot += 1
            if length:
                names[name, 2] += 1
                names[name, 3] += length if kind == _TEXT else _MAX_NUMBER_LENGTH
                entries[used, 0], entries[used, 1], entries[used, 2] = row, name, kind
                entries[used, 3], entries[used, 4] = start, length
                used += 1
        if count < 0 or at != ends[row]:
            return entries[:0], names[:0], False
    return entries[:used], names[:distinct], True


@njit(cache=True, inline="always")
def _equal(data: np.ndarray, first: int, second: int, length: int) -> bool:
    differences = 0
    for step in range(length):
        differences |= data[np.uint64(first + step)] ^ data[np.uint64(second + step)]
    return differences == 0


@njit(cache=True, nogil=True)
def _gather(
    data: np.ndarray,
    entries: np.ndarray,
    column_of: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Fill `offsets` [columns, rows + 1] and each column's part of `text`, which begins at `starts`."""
    filled = np.zeros(len(offsets), np.int64)
    for entry in range(len(entries)):
        row, column, kind = entries[entry, 0], column_of[entries[entry, 1]], entries[entry, 2]
        if column < 0 or offsets[column, row + 1]:
            continue
        start, length, to = entries[entry, 3], entries[entry, 4], starts[column] + filled[column]
        if kind == _TEXT:
            for step in range(length):
                text[np.uint64(to + step)] = data[np.uint64(start + step)]
        else:
            length = _spell(data, kind, start, length, text, to)
        filled[column] += length
        offsets[column, row + 1] = filled[column]
    for column in range(len(offsets)):
        for row in range(1, offsets.shape[1]):
            offsets[column, row] = max(offsets[column, row], offsets[column, row - 1])


@njit(cache=True, inline="always")
def _spell(data: np.ndarray, kind: int, start: int, length: int, text: np.ndarray, to: int) -> int:
    """Write a boolean or an integer as text, and return its length."""
    if kind == _BOOLEAN:
        first, written = (5, 4) if data[start] & 1 else (0, 5)
        for step in range(written):
            text[to + step] = _BOOLEAN_TEXT[first + step]
        return written
    number, written = _big_endian(data, start, length), 0
    if kind == _SIGNED and data[start] >= 0x80:
        spare_bits = 64 - 8 * length
        number, written, text[to] = -(number << spare_bits >> spare_bits), 1, ord("-")
    ten, rest = np.uint64(10), np.uint64(number)
    written += 1
    while rest >= ten:
        rest, written = rest // ten, written + 1
    rest = np.uint64(number)
    for at in range(to + written - 1, to - 1 + (kind == _SIGNED and data[start] >= 0x80), -1):
        text[at], rest = ord("0") + np.int64(rest % ten), rest // ten
    return written
