"""The small API for answers: add records, get entity ids and the rows to keep."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from blockboost.deduplicator import Deduplicator, Pairs
from blockboost.entities.entities import Entities, ScoredPairs, entity_ids
from blockboost.errors import BlockBoostError, validated
from blockboost.indexing.store import DELETED
from blockboost.model import Model
from blockboost.options import EntityOptions, UniqueOptions
from blockboost.records.batch import identities_of
from blockboost.unique.filtering import DuplicateFilter, Filtered
from blockboost.unique_filter import checked_values


class _Options(EntityOptions, UniqueOptions):
    pass


@dataclass(frozen=True)
class Resolved(Filtered):
    pairs: Pairs


class Resolver:
    """A `Deduplicator` that also keeps every record's entity. For one thread at a time."""

    def __init__(
        self,
        model: Model,
        *,
        id: str | None = None,
        link: str | None = None,
        scope: str | None = None,
        **options: Any,
    ) -> None:
        """`options` are `entity_probability`, `unique_by`, `unique_ignore` and `unique_probability`."""
        checked = validated(_Options, options)
        self._entities, self._duplicates = Entities(checked), DuplicateFilter(checked)
        self._deduplicator = Deduplicator(model, id=id, link=link, scope=scope)
        self._id, self._sequence = id, 0

    def __len__(self) -> int:
        return len(self._entities)

    def add(self, table: Any) -> Resolved:
        """Keep these records. A known id replaces its record."""
        table = list(table) if isinstance(table, Iterator) else table  # it is read twice
        values = checked_values(self._duplicates, table, self._id)
        pairs = self._deduplicator.add(table)
        found = ScoredPairs.of(pairs.changes)
        self._group(pairs.identities, pairs.changes.outcomes, found)
        filtered = self._duplicates.apply(pairs.identities, values, found)
        return Resolved(filtered.rules, filtered.originals, pairs)

    def lookup(self, table: Any) -> Pairs:
        """The pairs that these records would have, without keeping them."""
        return self._deduplicator.lookup(table)

    def delete(self, ids: Iterable[str | int], *, source: str = "", scope: str = "") -> None:
        """Forget these records, which may split their entities."""
        given = [ids] if isinstance(ids, str) else list(ids)
        self._deduplicator.delete(given, source=source, scope=scope)
        identities = identities_of(given, source, scope)
        self._duplicates.delete(identities)
        none = ScoredPairs(np.empty(0, int), identities[:0], np.empty(0))
        self._group(identities, np.full(len(given), DELETED), none)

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
        one, other = identities_of([left], left_source, scope), identities_of([right], right_source, scope)
        pair = one[0].as_py(), other[0].as_py()
        if pair[0] == pair[1]:
            raise BlockBoostError("a verdict needs two different records")
        self._duplicates.apply_verdicts({pair: match})
        self._entities.apply_verdicts({pair: match})
        self._entities.regroup()

    def entity(self, id: str | int, *, source: str = "", scope: str = "") -> str | None:
        """The record's entity id, or None if there is no such record."""
        slots = self._entities.identities.find(identities_of([id], source, scope))
        numbers = self._entities.numbers(slots[slots >= 0])
        return str(entity_ids(numbers)[0]) if numbers.any() else None

    def to_arrow(self) -> pa.Table:
        """Every record's `id`, `entity`, `source` and `scope`. pandas and polars take this table."""
        return pa.table(self._entities.columns(self._entities.live_slots()))

    def _group(self, identities: pa.Array, outcomes: np.ndarray, pairs: ScoredPairs) -> None:
        sequences = self._sequence + np.arange(len(identities))
        self._sequence += len(identities)
        self._entities.apply(identities, outcomes, sequences, pairs)
        self._entities.regroup()
