"""The small API: add records, get pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.indexing.index import Changes, Index
from blockboost.indexing.store import Outcome
from blockboost.kernels import arrow
from blockboost.model import Model
from blockboost.records.batch import Records, identities_of, split_identities

EVIDENCE = ("missing", "agrees", "differs")


class Pair(NamedTuple):
    """`left` is the id of the earlier record."""

    left: str
    right: str
    distance: float
    probability: float
    evidence: dict[str, str]
    left_source: str = ""
    right_source: str = ""
    scope: str = ""


class Pairs:
    """The pairs of one call. `withdrawn` has the ids that it updated, whose earlier pairs no longer stand."""

    def __init__(self, model: Model, identities: pa.Array, changes: Changes) -> None:
        self.model, self.identities, self.changes = model, identities, changes
        self.without_evidence = changes.without_evidence

    @property
    def withdrawn(self) -> list[str]:
        updated = arrow.from_numbers(np.flatnonzero(self.changes.outcomes == Outcome.UPDATED))
        return list(split_identities(self.identities.take(updated))[2].to_pylist())

    def __len__(self) -> int:
        return len(self.changes.rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} pairs>"

    def __iter__(self) -> Iterator[Pair]:
        columns = {name: column.to_pylist() for name, column in self.columns().items()}
        evidence = (
            {name: EVIDENCE[said] for name, said in zip(self.model.field_names, row, strict=True)}
            for row in self.changes.evidence.tolist()
        )
        return map(Pair, *(evidence if name == "evidence" else columns[name] for name in Pair._fields))

    def at_least(self, probability: float) -> "Pairs":
        """Only the pairs that are this probable."""
        changes, kept = self.changes, np.flatnonzero(self.changes.probability >= probability)
        numbers = {
            name: getattr(changes, name)[kept] for name in ("rows", "distance", "probability", "evidence")
        }
        return Pairs(
            self.model, self.identities, replace(changes, left=arrow.take(changes.left, kept), **numbers)
        )

    def to_arrow(self) -> pa.Table:
        """A column per member of `Pair`; the evidence is a struct. pandas and polars take this table."""
        words = arrow.from_texts(EVIDENCE)
        said = [
            pa.DictionaryArray.from_arrays(arrow.from_numbers(column.view(np.int8)), words)
            for column in self.changes.evidence.T
        ]
        evidence = pa.StructArray.from_arrays(said, list(self.model.field_names))
        return pa.table(self.columns() | {"evidence": evidence}).select(Pair._fields)

    def columns(self) -> dict[str, pa.Array]:
        """Every member of `Pair` but the evidence."""
        changes = self.changes
        scopes, left_sources, left = split_identities(changes.left)
        _, right_sources, right = split_identities(arrow.take(self.identities, changes.rows))
        return {
            "left": left,
            "right": right,
            "distance": arrow.from_numbers(changes.distance.astype(float).round(4)),
            "probability": arrow.from_numbers(changes.probability.astype(float).round(4)),
            "left_source": left_sources,
            "right_source": right_sources,
            "scope": scopes,
        }


class Deduplicator:
    """Remembers the records that it is given. For one thread at a time."""

    def __init__(
        self, model: Model, *, id: str | None = None, link: str | None = None, scope: str | None = None
    ) -> None:
        """`id`, `link` and `scope` name the columns that hold a record's id, source and tenant."""
        self.model = model
        self._index, self._columns, self._sequence, self._rows = Index(model), (id, link, scope), 0, 0

    def __len__(self) -> int:
        return len(self._index)

    def add(self, table: Any) -> Pairs:
        """Pair each record with those before it, and keep it. A known id replaces its record."""
        records = self._read(table, self._rows)
        identities = records.identities()
        changes = self._index.apply(identities, self.model.encode(records), self._next(len(records)))
        self._rows += len(records)
        return Pairs(self.model, identities, changes)

    def lookup(self, table: Any) -> Pairs:
        """The pairs that these records would have, without keeping them."""
        records = self._read(table, 0)
        return Pairs(self.model, records.identities(), self._index.search(self.model.encode(records)))

    def delete(self, ids: Iterable[str | int], *, source: str = "", scope: str = "") -> None:
        """Forget these records. Unknown ids are passed over."""
        identities = identities_of(ids, source, scope)
        count = len(identities)
        codes = np.zeros((count, self.model.width), np.uint64)
        self._index.apply(identities, codes, self._next(count), deletes=np.ones(count, bool))

    def _read(self, table: Any, first_row: int) -> Records:
        records = Records.from_table(table, *self._columns, first_row=first_row)
        if len(records) and self.model.link and records.sources is None:
            raise BlockBoostError(
                "this model links sources; name their column with Deduplicator(model, link=...)"
            )
        if len(records) and len(self.model.absent_fields(records.fields)) == len(self.model.fields):
            raise BlockBoostError(
                f"the records have none of the model's fields: {', '.join(self.model.field_names)}"
            )
        return records

    def _next(self, count: int) -> np.ndarray:
        self._sequence += count
        return np.arange(self._sequence - count, self._sequence)
