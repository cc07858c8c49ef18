"""Turns a batch of JSON objects into payloads, with no Python work for each.

A payload is byte for byte what `to_payload(flatten(...))` gives. The kernel takes only what is plainly valid.
It declines the rest one message at a time, and those are then read, or found bad, in the general way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from blockboost.hashing.normalising import copy_bytes
from blockboost.kernels import arrow
from blockboost.kernels.compiling import kernel, step
from blockboost.kernels.hashes import hash_bytes, hash_spans
from blockboost.kernels.json_scalars import (
    DECLINED,
    INTEGER,
    TEXT,
    integer_of,
    peek,
    read_scalar,
    read_string,
    skip_space,
)
from blockboost.kernels.msgpack_writing import map_header, pack_integer, text_header
from blockboost.kernels.simd import get, mix
from blockboost.records.flattening import float_text

# All are below the limits on a message, so what the kernel takes needs no further check.
_MAX_BYTES, _MAX_DEPTH, _MAX_PATH, _MAX_KEYS, _MAX_LEAVES = 100_000, 16, 500, 900, 4096
_GROWTH, _SPARE = 4, 64  # how much longer than its message a payload may be: times, and plus
_TABLE_SLOTS = 4096

_COMMA, _COLON, _DOT, _SPACE, _OBJECT, _OBJECT_END, _LIST = b",:. {}["
_WORD_TAGS = np.array([0xC0, 0xC3, 0xC2])  # MessagePack's null, true and false
# The columns of `_Work.leaves`. A name's first leaf stands for its field, and leads a chain of the others.
_NAME, _NAME_END, _VALUE, _VALUE_END, _KIND, _NEXT, _LAST = range(7)


class _Work(NamedTuple):
    """Room for one message at a time."""

    path: np.ndarray
    stack: np.ndarray  # [depth, (closing byte, length of the path, place of the opening byte)]
    text: np.ndarray  # the leaves' names and values
    leaves: np.ndarray
    table: np.ndarray  # [slot, (hash, the message's row + 1, leaf)] of keys and of names


class _Output(NamedTuple):
    payloads: np.ndarray
    payload_bounds: np.ndarray
    ids: np.ndarray
    id_bounds: np.ndarray
    watched: np.ndarray  # [row] a bit for each watched key at the top
    doubts: np.ndarray  # [1 + doubt, (row, start, stop)] of numbers to check; the first holds their count


@dataclass(frozen=True)
class Flattened:
    """A row for each message."""

    taken: np.ndarray
    payloads: pa.Array
    ids: pa.Array
    """Empty where there is none."""
    watched: np.ndarray
    """[row, key] whether the object has each watched key."""


def flatten_json(
    values: pa.Array, id_names: Sequence[str], takes_id: np.ndarray, watched: Sequence[str]
) -> Flattened:
    """Where `takes_id`, the first of `id_names` that an object has is moved out of its payload."""
    (data, bounds), count = arrow.bytes_of(values), len(values)
    room = _GROWTH * min(_MAX_BYTES, len(data)) + _SPARE
    work = _Work(
        np.empty(_MAX_PATH + 8, np.uint8),
        np.empty((_MAX_DEPTH, 3), np.int64),
        np.empty(2 * room + _MAX_PATH, np.uint8),
        np.empty((_MAX_LEAVES, 7), np.int64),
        np.zeros((_TABLE_SLOTS, 3), np.int64),
    )
    out = _Output(
        np.empty(_GROWTH * len(data) + _SPARE * count + 8 * _MAX_LEAVES + len(work.text), np.uint8),
        np.zeros(count + 1, np.int64),
        np.empty(len(data), np.uint8),
        np.zeros(count + 1, np.int64),
        np.zeros(count, np.int64),
        np.zeros((len(data) // 4 + 2, 3), np.int32),
    )
    names = arrow.bytes_of(arrow.from_texts(id_names))
    _flatten(
        data, bounds, *names, takes_id, hash_spans(*arrow.bytes_of(arrow.from_texts(watched))), work, out
    )
    taken, spelt = np.diff(out.payload_bounds) > 0, data.tobytes() if out.doubts[0, 0] else b""
    for row, start, stop in out.doubts[1 : 1 + out.doubts[0, 0]].tolist():
        if float_text(float(number := spelt[start:stop])) != number.decode():
            taken[row] = False
    return Flattened(
        taken,
        arrow.binary_from_bytes(out.payloads[: out.payload_bounds[-1]], out.payload_bounds),
        arrow.from_bytes(out.ids[: out.id_bounds[-1]], out.id_bounds),
        (out.watched[:, None] >> np.arange(len(watched)) & 1).astype(bool),
    )


@kernel
def _flatten(
    data: np.ndarray,
    bounds: np.ndarray,
    id_names: np.ndarray,
    id_name_bounds: np.ndarray,
    takes_id: np.ndarray,
    watched: np.ndarray,
    work: _Work,
    out: _Output,
) -> None:
    for row in range(len(takes_id)):
        start, id_start, length = out.payload_bounds[row], out.id_bounds[row], bounds[row + 1] - bounds[row]
        out.payload_bounds[row + 1], out.id_bounds[row + 1] = start, id_start
        if length > _MAX_BYTES:
            continue
        count = _find_leaves(data, bounds[row], bounds[row + 1], row, watched, work, out)
        if count == DECLINED:
            continue
        id = _find_id(id_names, id_name_bounds, row, work) if takes_id[row] else -1
        if id >= 0 and (work.leaves[id, _NEXT] or _is_empty(work.leaves, id)):
            continue
        stop = _pack(work, count, id, out.payloads, start)
        if stop - start <= _GROWTH * length + _SPARE:
            out.payload_bounds[row + 1] = stop
            if id >= 0:
                value, value_end = work.leaves[id, _VALUE], work.leaves[id, _VALUE_END]
                out.id_bounds[row + 1] = copy_bytes(work.text, value, value_end, out.ids, id_start)


@step
def _find_leaves(
    data: np.ndarray, at: int, end: int, row: int, watched: np.ndarray, work: _Work, out: _Output
) -> int:
    """List the values that are neither object nor list, each under its dotted path. Returns their count."""
    stack, path, room = work.stack, work.path, _GROWTH * (end - at) + _SPARE
    depth = count = keys = used = length = 0
    at = skip_space(data, at, end)
    if peek(data, at, end) != _OBJECT:
        return DECLINED
    while True:
        byte = peek(data, at, end)
        has_opened = (byte == _OBJECT) | (byte == _LIST)
        if depth == _MAX_DEPTH or count == _MAX_LEAVES or keys == _MAX_KEYS or used > room:
            return DECLINED
        if has_opened:
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = byte + 2, length, at  # in ASCII, {|} and [\]
            depth, at = depth + 1, at + 1
        else:
            at, stop, kind = read_scalar(data, at, end, work.text, used, row, out.doubts)
            if at == DECLINED:
                return DECLINED
            work.leaves[count, _VALUE], work.leaves[count, _VALUE_END] = used, stop
            work.leaves[count, _KIND] = kind
            used = _name_leaf(work, count, length, stop, row, stack[depth - 1, 0] != _OBJECT_END)
            if used == DECLINED:
                return DECLINED
            count += 1
        at = skip_space(data, at, end)
        while depth and peek(data, at, end) == stack[depth - 1, 0]:
            depth, has_opened, at = depth - 1, False, skip_space(data, at + 1, end)
        if not depth:
            return count if at == end else DECLINED
        if not has_opened:
            if peek(data, at, end) != _COMMA:
                return DECLINED
            at = skip_space(data, at + 1, end)
        length = stack[depth - 1, 1]
        if stack[depth - 1, 0] == _OBJECT_END:
            path[length] = _DOT
            at, length = read_string(data, at, end, path, length + (depth > 1), _MAX_PATH)
            if at == DECLINED:
                return DECLINED
            hash, at, keys = hash_bytes(path, 0, length), skip_space(data, at, end), keys + 1
            # Of a key that an object repeats, only the last counts.
            if (
                peek(data, at, end) != _COLON
                or _enter(work.table, mix(hash, stack[depth - 1, 2]), row, 0) >= 0
            ):
                return DECLINED
            at = skip_space(data, at + 1, end)
            for key in range(len(watched) if depth == 1 else 0):
                out.watched[row] |= (watched[key] == hash | 1) << key


@step
def _name_leaf(work: _Work, leaf: int, length: int, used: int, row: int, in_list: bool) -> int:
    """Give a leaf the current path as its name, or chain it to an earlier one. Returns the text's new end."""
    leaves = work.leaves
    first = _enter(work.table, hash_bytes(work.path, 0, length), row, leaf)
    leaves[leaf, _NAME], leaves[leaf, _NEXT], leaves[leaf, _LAST] = -1, 0, leaf
    if first < 0:
        leaves[leaf, _NAME], leaves[leaf, _NAME_END] = used, used + length
        return copy_bytes(work.path, 0, length, work.text, used)
    if not _has_name(work, first, work.path, 0, length):
        return DECLINED
    if in_list or not _is_empty(leaves, leaf):
        leaves[leaves[first, _LAST], _NEXT] = leaves[first, _LAST] = leaf
    return used


@step
def _find_id(names: np.ndarray, bounds: np.ndarray, row: int, work: _Work) -> int:
    for name in range(len(bounds) - 1):
        slot = _slot(work.table, hash_bytes(names, bounds[name], bounds[name + 1]), row)
        leaf = work.table[slot, 2]
        if work.table[slot, 1] == row + 1 and _has_name(work, leaf, names, bounds[name], bounds[name + 1]):
            return leaf
    return -1


@step
def _slot(table: np.ndarray, hash: int, row: int) -> int:
    """Entries of earlier rows count as empty, so the table is never cleared."""
    slot = hash & _TABLE_SLOTS - 1
    while get(table, 3 * slot + 1) == row + 1 and get(table, 3 * slot) != hash:
        slot = slot + 1 & _TABLE_SLOTS - 1
    return slot


@step
def _enter(table: np.ndarray, hash: int, row: int, leaf: int) -> int:
    """The leaf that has this hash already. If none has, it is entered, and the result is -1."""
    slot = _slot(table, hash, row)
    if table[slot, 1] == row + 1:
        return table[slot, 2]
    table[slot, 0], table[slot, 1], table[slot, 2] = hash, row + 1, leaf
    return -1


@step
def _has_name(work: _Work, leaf: int, data: np.ndarray, start: int, stop: int) -> bool:
    name = work.leaves[leaf, _NAME]
    differences = work.leaves[leaf, _NAME_END] - name ^ stop - start
    for at in range(0 if differences else stop - start):
        differences |= get(work.text, name + at) ^ get(data, start + at)
    return differences == 0


@step
def _is_empty(leaves: np.ndarray, leaf: int) -> bool:
    return leaves[leaf, _VALUE] == leaves[leaf, _VALUE_END]


@step
def _pack(work: _Work, count: int, left_out: int, payloads: np.ndarray, to: int) -> int:
    """The fields as a MessagePack map. The leaves of one name are joined by spaces."""
    leaves, text, fields = work.leaves, work.text, 0
    for leaf in range(count):
        fields += (leaves[leaf, _NAME] >= 0) & (leaf != left_out)
    to = map_header(fields, payloads, to)
    for leaf in range(count):
        if leaves[leaf, _NAME] < 0 or leaf == left_out:
            continue
        to = text_header(leaves[leaf, _NAME_END] - leaves[leaf, _NAME], payloads, to)
        to = copy_bytes(text, leaves[leaf, _NAME], leaves[leaf, _NAME_END], payloads, to)
        start, stop, kind = leaves[leaf, _VALUE], leaves[leaf, _VALUE_END], leaves[leaf, _KIND]
        if leaves[leaf, _NEXT]:
            to = _pack_joined(work, leaf, payloads, to)
        elif kind == TEXT:
            to = copy_bytes(text, start, stop, payloads, text_header(stop - start, payloads, to))
        elif kind == INTEGER:
            to = pack_integer(integer_of(text, start, stop), payloads, to)
        else:
            payloads[to], to = _WORD_TAGS[kind], to + 1
    return to


@step
def _pack_joined(work: _Work, first: int, payloads: np.ndarray, to: int) -> int:
    leaves, length, leaf = work.leaves, 0, first
    while leaf >= 0:
        length += leaves[leaf, _VALUE_END] - leaves[leaf, _VALUE] + (not _is_empty(leaves, leaf))
        leaf = leaves[leaf, _NEXT] or -1
    start = to = text_header(max(0, length - 1), payloads, to)
    leaf = first
    while leaf >= 0:
        if not _is_empty(leaves, leaf):
            payloads[to] = _SPACE
            to = copy_bytes(
                work.text, leaves[leaf, _VALUE], leaves[leaf, _VALUE_END], payloads, to + (to > start)
            )
        leaf = leaves[leaf, _NEXT] or -1
    return to
