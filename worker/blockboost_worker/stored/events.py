"""The output topic's JSON events, for writing and for reading."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost import Model
from blockboost.deduplicator import EVIDENCE
from blockboost.kernels.arrow import as_list, binary_of_rows
from blockboost.records.batch import split_identities
from blockboost_worker.stored.framing import unreadable

_DECIMALS = 4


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


def pair_events(
    model: Model,
    left: pa.Array,
    right: pa.Array,
    distance: np.ndarray,
    probability: np.ndarray,
    evidence: np.ndarray,
    sequences: np.ndarray,
) -> list[PairEvent]:
    """Events to encode, not to read. `left` and `right` are identities."""
    if not len(left):
        return []
    scopes, left_sources, left_ids = map(as_list, split_identities(left))
    _, right_sources, right_ids = map(as_list, split_identities(right))
    columns = (
        left_ids,
        right_ids,
        _rounded(distance),
        _rounded(probability),
        map(_named, repeat(model.evidence_fields), as_list(binary_of_rows(evidence))),
        repeat(model.id),
        sequences.tolist(),
        left_sources,
        right_sources,
        scopes,
    )
    return list(map(PairEvent, *columns))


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
        encode_event({field: EVIDENCE[verdict] for field, verdict in zip(fields, pattern, strict=True)})
    )


def _rounded(values: np.ndarray) -> list[float]:
    return values.astype(np.float64).round(_DECIMALS).tolist()
