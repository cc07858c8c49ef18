"""One record, as the worker would read it, against the worker's index."""

from dataclasses import dataclass
from typing import Any

import msgspec

from blockboost import BlockBoostError, Pairs
from blockboost.kernels import arrow
from blockboost.records.batch import identities_of
from blockboost.records.flattening import Fields
from blockboost.records.payloads import to_payload
from blockboost_worker.messages.causes import BadMessage, Cause
from blockboost_worker.messages.fields import MAX_MESSAGE_FIELDS, fields_of, rename
from blockboost_worker.messages.reader import take_part
from blockboost_worker.settings.messages import MessageSettings
from blockboost_worker.stored.frame import records_from_payloads
from blockboost_worker.stream.engine import Engine


@dataclass(frozen=True)
class Query:
    payload: bytes
    source: str
    scope: str

    @classmethod
    def parse(cls, body: bytes, topic: str | None, settings: MessageSettings) -> "Query":
        """`topic` is the input that the record would go to."""
        if (topic is None and len(settings.input) > 1) or topic not in (None, *settings.input):
            raise BlockBoostError(f"name the record's input with ?topic=, one of {', '.join(settings.input)}")
        topic = topic or settings.input[0]
        try:
            fields = fields_of(msgspec.json.decode(body))
        except (ValueError, RecursionError, BadMessage):
            raise BlockBoostError("the body must be one JSON object, nested at most 32 deep") from None
        if len(fields) > MAX_MESSAGE_FIELDS:
            raise BlockBoostError(f"a record has at most {MAX_MESSAGE_FIELDS} fields")
        rename(fields, settings.renames_for(topic))
        scope = _required(fields, settings.scope)
        source = _required(fields, settings.link) or (topic if settings.across else "")
        return cls(to_payload(fields), source, scope)

    def answer(self, engine: Engine) -> dict[str, Any]:
        """It reads the index, so it must run on the worker's thread."""
        model = engine.model
        identities = identities_of(["?"], self.source, self.scope)
        records = records_from_payloads(identities, [self.payload], model.field_names)
        if not any(arrow.byte_lengths(column).any() for column in records.fields.values()):
            raise BlockBoostError(
                f"the record has none of the model's fields: {', '.join(model.field_names)}"
            )
        pairs = Pairs(model, identities, engine.index.search(model.encode(records)))
        matches = [
            {"id": pair.left, "distance": pair.distance, "probability": pair.probability}
            | {"evidence": pair.evidence}
            | ({"source": pair.left_source} if pair.left_source else {})
            for pair in sorted(pairs, key=lambda pair: -pair.probability)
        ]
        return {"matches": matches, "model": model.id}


def _required(fields: Fields, name: str | None) -> str:
    try:
        return take_part(fields, name, Cause.NO_SCOPE) if name else ""
    except BadMessage:
        raise BlockBoostError(f"the record needs the field {name}") from None
