"""The small API for dropping duplicates without a model."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from blockboost.errors import BlockBoostError, validated
from blockboost.options import UniqueOptions
from blockboost.records.batch import Records, find_column, identities_of
from blockboost.unique.filtering import DuplicateFilter, Filtered
from blockboost.unique.values import Values


class UniqueFilter:
    """Tells which records to keep. For one thread at a time."""

    def __init__(
        self, *, id: str | None = None, link: str | None = None, scope: str | None = None, **options: Any
    ) -> None:
        """`id`, `link` and `scope` name columns. `options` are `unique_by` and `unique_ignore`."""
        if options.get("unique_probability") is not None:
            raise BlockBoostError("unique_probability needs a model: use Resolver")
        self._duplicates = DuplicateFilter(validated(UniqueOptions, options))
        self._columns, self._rows = (id, link, scope), 0

    def add(self, table: Any) -> Filtered:
        """Judge these records against all before them. A known id replaces its record."""
        values, (id, link, scope) = checked_values(self._duplicates, table, self._columns[0]), self._columns
        roles = values.columns(
            find_column(name, values.names) for name in ("id" if id is None else id, link, scope) if name
        )
        others = dict.fromkeys(values.names, pa.nulls(len(values), pa.string()))
        records = Records.from_columns(others | roles, len(values), id, link, scope, self._rows)
        self._rows += len(values)
        return self._duplicates.apply((table if isinstance(table, Records) else records).identities(), values)

    def delete(self, ids: Iterable[str | int], *, source: str = "", scope: str = "") -> None:
        """Forget these records, so that the next copy of one is kept."""
        self._duplicates.delete(identities_of(ids, source, scope))


def checked_values(duplicates: DuplicateFilter, table: Any, id: str | None) -> Values:
    values = Values.of(table)
    if len(values):
        duplicates.digester.refuse_unseen(values.names)
    return values.with_id(find_column("id" if id is None else id, values.names))
