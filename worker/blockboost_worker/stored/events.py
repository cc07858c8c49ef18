"""The output topic's JSON events, for writing and for reading."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost import Pairs
from blockboost.deduplicator import EVIDENCE
from blockboost.kernels.arrow import as_list, binary_of_rows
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


def decode_events(messages: Iterable[Message]) -> list[Event]:
    try:
        return [_decode_event(message.value() or b"") for message in messages]
    except msgspec.DecodeError:
        raise unreadable("an event in the output topic") from None


def pair_events(pairs: Pairs, sequences: np.ndarray) -> list[PairEvent]:
    """`sequences` are the batch's. `evidence` is already JSON, so these events can only be encoded."""
    if not len(pairs):
        return []
    model, changes = pairs.model, pairs.changes
    columns: dict[str, Iterable[Any]] = {name: as_list(column) for name, column in pairs.columns().items()}
    columns["evidence"] = map(_named, repeat(model.field_names), as_list(binary_of_rows(changes.evidence)))
    columns["model"], columns["sequence"] = repeat(model.id), sequences[changes.rows].tolist()
    return list(map(PairEvent, *map(columns.__getitem__, PairEvent.__struct_fields__)))


def withdraw_events(identities: pa.Array, deleted: np.ndarray, sequences: np.ndarray) -> list[WithdrawEvent]:
    if not len(identities):
        return []
    scopes, sources, ids = map(as_list, split_identities(identities))
    reasons = np.where(deleted, "deleted", "updated").tolist()
    return list(map(WithdrawEvent, ids, reasons, sequences.tolist(), sources, scopes))


@lru_cache(maxsize=2**14)
def _named(fields: tuple[str, ...], pattern: bytes) -> Any:
    """Encoded once, since it is most of an event and few patterns occur."""
    return msgspec.Raw(
        encode_event({field: EVIDENCE[said] for field, said in zip(fields, pattern, strict=True)})
    )
