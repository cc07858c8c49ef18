"""The output topic's JSON events, for writing and for reading."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message

from blockboost import Pairs
from blockboost.deduplicator import EVIDENCE
from blockboost.kernels import arrow
from blockboost.kernels.arrow import as_list
from blockboost.records.batch import split_identities
from blockboost_worker.stored.versioned import unreadable


class PairEvent(msgspec.Struct, tag_field="type", tag="pair", omit_defaults=True, gc=False):
    left: str
    right: str
    distance: float
    probability: float
    evidence: dict[str, str]
    model: str
    sequence: int
    left_source: str = ""
    right_source: str = ""
    scope: str = ""


class WithdrawEvent(msgspec.Struct, tag_field="type", tag="withdraw", omit_defaults=True, gc=False):
    id: str
    reason: Literal["updated", "deleted"]
    sequence: int
    source: str = ""
    scope: str = ""


Event = PairEvent | WithdrawEvent

encode_event = msgspec.json.Encoder().encode
_decode_event = msgspec.json.Decoder(Event).decode
_NOT_TEXT = ("distance", "probability", "evidence", "sequence")
_NEEDS_ESCAPE = np.array([byte < 32 or chr(byte) in '"\\' for byte in range(256)])
_FOUR_PLACES = arrow.from_texts([str(step / 10_000) for step in range(10_001)])


def decode_events(messages: Iterable[Message]) -> list[Event]:
    try:
        return [_decode_event(message.value() or b"") for message in messages]
    except msgspec.DecodeError:
        raise unreadable("an event in the output topic") from None


def pair_events(pairs: Pairs, sequences: np.ndarray) -> pa.Array:
    """What `encode_event` would give for each pair, made a column at a time. `sequences` are the batch's."""
    model, changes, columns = pairs.model, pairs.changes, pairs.columns()
    patterns = arrow.binary_of_rows(changes.evidence).dictionary_encode()
    evidence = arrow.from_texts([_named(model.field_names, each) for each in as_list(patterns.dictionary)])
    members = {
        "left": _escaped(columns["left"]),
        "right": _escaped(columns["right"]),
        "distance": _rounded(changes.distance),
        "probability": _rounded(changes.probability),
        "evidence": evidence.take(patterns.indices),
        "model": _escaped(arrow.from_texts([model.id]))[0],
        "sequence": arrow.numerals(sequences[changes.rows]),
    }
    optional = {name: columns[name] for name in ("left_source", "right_source", "scope")}
    return _objects("pair", members, optional)


def withdraw_events(identities: pa.Array, deleted: np.ndarray, sequences: np.ndarray) -> pa.Array:
    scopes, sources, ids = split_identities(identities)
    reasons = arrow.take(arrow.from_texts(["updated", "deleted"]), deleted.astype(np.int8))
    members = {"id": _escaped(ids), "reason": reasons, "sequence": arrow.numerals(sequences)}
    return _objects("withdraw", members, {"source": sources, "scope": scopes})


def _objects(type: str, members: dict[str, Any], optional: dict[str, pa.Array]) -> pa.Array:
    """Members are JSON, but for the quotes around text. The optional ones are text, left out where empty."""
    parts: list[Any] = [f'{{"type":"{type}"']
    for name, column in members.items():
        quote = "" if name in _NOT_TEXT else '"'
        parts[-1] += f',"{name}":{quote}'
        parts += [column, quote]
    for name, column in optional.items():
        if (is_given := arrow.byte_lengths(column) > 0).any():
            member = pc.binary_join_element_wise(f',"{name}":"', _escaped(column), '"', "")
            parts += [pc.if_else(is_given, member, ""), ""]
    parts[-1] += "}"
    return pc.binary_join_element_wise(*(_as_bytes(part) for part in (*parts, "")))


def _as_bytes(text: Any) -> Any:
    return pa.scalar(text, pa.large_binary()) if isinstance(text, str) else text.cast(pa.large_binary())


def _escaped(texts: pa.Array) -> pa.Array:
    if not _NEEDS_ESCAPE.take(arrow.bytes_of(texts)[0]).any():
        return texts
    return arrow.from_texts([encode_event(text).decode()[1:-1] for text in as_list(texts)])


def _rounded(shares: np.ndarray) -> pa.Array:
    """Numbers from 0 to 1, to four places."""
    return arrow.take(_FOUR_PLACES, np.rint(shares.astype(float) * 10_000).astype(np.int32))


@lru_cache(maxsize=2**14)
def _named(fields: tuple[str, ...], pattern: bytes) -> str:
    """Encoded once, since it is most of an event and few patterns occur."""
    return encode_event({field: EVIDENCE[said] for field, said in zip(fields, pattern, strict=True)}).decode()
