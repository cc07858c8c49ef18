"""The small API for answers: add records, get entity ids and the rows to keep."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from blockboost import strings
from blockboost.deduplicator import Deduplicator, Pairs
from blockboost.entities.digests import digest_records
from blockboost.entities.entities import Entities, ScoredPairs, entity_ids
from blockboost.entities.options import EntityOptions
from blockboost.errors import BlockBoostError
from blockboost.indexing.store import DELETED
from blockboost.model import Model
from blockboost.records import SEPARATOR, Records, split_identities


@dataclass(frozen=True)
class Resolved:
    pairs: Pairs
    unique: np.ndarray
    """By row: false for an unchanged resend, and for a new record that surely duplicates an earlier one."""


class Resolver:
    """A `Deduplicator` that also keeps every record's entity. For one thread at a time."""

    def __init__(
        self,
        model: Model,
        *,
        id: str | None = None,
        link: str | None = None,
        scope: str | None = None,
        **options: float,
    ) -> None:
        """`options` are `entity_probability` and `unique_probability`."""
        try:
            self._entities = Entities(EntityOptions(**options))
        except ValidationError as error:
            (first, *_) = error.errors()
            raise BlockBoostError(f"{first['loc'][0]}: {first['msg']}") from None
        self._deduplicator = Deduplicator(model, id=id, link=link, scope=scope)
        self._columns, self._rows, self._sequence = (id, link, scope), 0, 0

    def __len__(self) -> int:
        return len(self._entities)

    def add(self, table: Any) -> Resolved:
        """Keep these records. A known id replaces its record."""
        records = Records.from_table(table, *self._columns, first_row=self._rows)
        pairs = self._deduplicator.add(records)
        self._rows += len(records)
        digests, found = digest_records(records), ScoredPairs.of(pairs.changes)
        return Resolved(pairs, self._apply(pairs.identities, pairs.changes.outcomes, digests, found))

    def lookup(self, table: Any) -> Pairs:
        """The pairs that these records would have, without keeping them."""
        return self._deduplicator.lookup(table)

    def delete(self, ids: Iterable[str | int], *, source: str = "", scope: str = "") -> None:
        """Forget these records, which may split their entities."""
        given = [ids] if isinstance(ids, str) else list(ids)
        self._deduplicator.delete(given, source=source, scope=scope)
        identities = strings.from_texts([_identity(scope, source, id) for id in given])
        none = ScoredPairs(np.empty(0, int), identities[:0], np.empty(0))
        self._apply(identities, np.full(len(given), DELETED), np.zeros(len(given)), none)

    def judge(
        self,
        left: str | int,
        right: str | int,
        match: bool | None,
        *,
        left_source: str = "",
        right_source: str = "",
        scope: str = "",
    ) -> None:
        """Overrule the model on two records, whatever becomes of them. None takes the verdict back."""
        pair = _identity(scope, left_source, left), _identity(scope, right_source, right)
        if pair[0] == pair[1]:
            raise BlockBoostError("a verdict needs two different records")
        self._entities.judge({pair: match})
        self._entities.regroup()

    def entity(self, id: str | int, *, source: str = "", scope: str = "") -> str | None:
        """The record's entity id, or None if there is no such record."""
        slots = self._entities.names.find(strings.from_texts([_identity(scope, source, id)]))
        numbers = self._entities.numbers(slots[slots >= 0])
        return str(entity_ids(numbers)[0]) if numbers.any() else None

    def to_arrow(self) -> pa.Table:
        """Every record's `id`, `entity`, `source` and `scope`. pandas and polars take this table."""
        slots = self._entities.live_slots()
        scopes, sources, ids = split_identities(self._entities.names.take(slots))
        entities = entity_ids(self._entities.numbers(slots))
        return pa.table({"id": ids, "entity": entities, "source": sources, "scope": scopes})

    def _apply(
        self, identities: pa.Array, outcomes: np.ndarray, digests: np.ndarray, pairs: ScoredPairs
    ) -> np.ndarray:
        sequences = self._sequence + np.arange(len(identities))
        self._sequence += len(identities)
        unique = self._entities.apply(identities, outcomes, sequences, digests, pairs)
        self._entities.regroup()
        return unique


def _identity(scope: str, source: str, id: str | int) -> str:
    return SEPARATOR.join(map(str, (scope, source, id)))
