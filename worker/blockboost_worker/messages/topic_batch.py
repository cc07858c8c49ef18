"""One topic's share of a batch. Plain JSON records are read a column at a time, and the rest one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message

from blockboost import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.flattening import Fields
from blockboost.records.payloads import EMPTY_PAYLOAD
from blockboost_worker.messages.causes import UNREADABLE, BadMessage, Cause, StopReading
from blockboost_worker.messages.json_payloads import flatten_json
from blockboost_worker.messages.reader import MAX_ID_LENGTH, MessageReader, Row

_ROWS = pa.schema(
    [
        ("scope", pa.string()),
        ("source", pa.string()),
        ("id", pa.string()),
        ("payload", pa.large_binary()),  # null for a delete
        ("time", pa.int64()),
    ]
)
_BLANK: Row = ("", "", "", EMPTY_PAYLOAD, 0)
# An object with both keys of a pair may be Debezium's or Kafka Connect's envelope.
_ENVELOPE_KEYS = ("op", "source", "schema", "payload")
_TRIED_FIRST = 16  # messages
_unpack_payload = msgspec.msgpack.Decoder(Fields).decode


@dataclass(frozen=True)
class _Plain:
    """What the kernel made of each message."""

    flattened: np.ndarray  # its payload is right
    finished: np.ndarray  # and so is its id
    has_id_field: np.ndarray
    key_is_id: np.ndarray
    ids: pa.Array
    payloads: pa.Array


def read_topic_batch(
    reader: MessageReader, messages: Sequence[Message]
) -> tuple[pa.RecordBatch, dict[int, Cause]]:
    """Just what `reader.read` gives for each message in turn: a row, or a blank one and the cause."""
    plain = None
    if reader.may_be_json and (reader.had_plain_json or _has_plain_json(reader, messages)):
        plain = _read_plain(reader, messages)
    finished = np.zeros(len(messages), bool) if plain is None else plain.finished
    others, dead = _read_others(reader, messages, plain)
    if plain is None or not finished.any():
        return others, dead
    count, texts = len(messages), arrow.from_texts(["", reader.counts.source])
    columns = [*(pa.repeat(text, count) for text in texts), plain.ids, plain.payloads, np.zeros(count, int)]
    rows = pa.record_batch(columns, _ROWS)
    if len(others):
        rows = arrow.take(
            pa.concat_batches([rows, others]),
            np.where(finished, np.arange(count), count - 1 + np.cumsum(~finished)),
        )
    return rows, dead


def _has_plain_json(reader: MessageReader, messages: Sequence[Message]) -> bool:
    """Trying a few saves a topic in another format from being read twice."""
    return bool(_read_plain(reader, messages[:: 1 + len(messages) // _TRIED_FIRST]).flattened.any())


def _read_plain(reader: MessageReader, messages: Sequence[Message]) -> _Plain:
    values, keys = (
        pa.array(list(map(part, messages)), pa.large_binary()) for part in (Message.value, Message.key)
    )
    is_simple = (
        reader.needs_only_an_id & reader.keys.are_text(keys) & (arrow.byte_lengths(keys) <= MAX_ID_LENGTH)
    )
    found = flatten_json(values, reader.id_names, is_simple, _ENVELOPE_KEYS)
    id_lengths = arrow.byte_lengths(found.ids)
    op, source, schema, payload = found.watched.T
    flattened = found.taken & ~(op & source | schema & payload) & (id_lengths <= MAX_ID_LENGTH)
    has_id, ids = flattened & (id_lengths > 0), found.ids
    without_id = flattened & is_simple & ~has_id
    if without_id.any() and reader.is_sure_to_name_by_place(len(messages) - int(without_id.sum())):
        places = (
            arrow.numerals(np.fromiter(map(part, messages), int))
            for part in (Message.partition, Message.offset)
        )
        ids = pc.if_else(without_id, pc.binary_join_element_wise(reader.topic, *places, ":"), ids)
    else:
        without_id[:] = False
    key_is_id = arrow.as_numpy(pc.equal(keys, ids.cast(pa.large_binary())).fill_null(False))
    reader.had_plain_json = bool(flattened.any())
    if reader.had_plain_json:
        reader.parser.format = "JSON"
    return _Plain(flattened, has_id | without_id, has_id, key_is_id, ids, found.payloads)


def _read_others(
    reader: MessageReader, messages: Sequence[Message], plain: _Plain | None
) -> tuple[pa.RecordBatch, dict[int, Cause]]:
    """The reader's counts are kept as they stand at each message, since they decide what it means."""
    places, payloads, tallies = np.arange(len(messages)), [None] * len(messages), None
    if plain is not None:
        places = np.flatnonzero(~plain.finished)
        payloads = arrow.as_list(
            pc.if_else(plain.flattened[places], arrow.take(plain.payloads, places), None)
        )
        if plain.finished.any():
            kinds = np.array([plain.has_id_field, ~plain.has_id_field, plain.key_is_id]) & plain.finished
            so_far = np.cumsum(kinds, axis=1)[:, [*places, -1]]
            tallies = iter(np.diff(so_far, prepend=0).T.tolist())
    rows: list[Row] = []
    dead = {}
    for place, payload in zip(places.tolist(), payloads, strict=True):
        if tallies:
            reader.counts.add(*next(tallies))
        try:
            rows.append(reader.read(messages[place], payload and _unpack_payload(payload)))
            continue
        except BadMessage as bad:
            dead[place] = bad.cause
        except RecursionError:
            dead[place] = Cause.TOO_DEEP
        except UNREADABLE:
            dead[place] = Cause.UNDECODABLE
        except StopReading as stop:
            raise BlockBoostError(str(stop)) from None
        rows.append(_BLANK)
    if tallies:
        reader.counts.add(*next(tallies))
    columns: list[Any] = [list(map(itemgetter(part), rows)) for part in range(len(_ROWS))]
    return pa.record_batch(columns, schema=_ROWS), dead
