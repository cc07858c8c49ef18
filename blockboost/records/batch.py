"""A batch of records, held as columns of text."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.tables import text_columns

SEPARATOR = "\x1f"


def find_column(name: str, names: Collection[str]) -> str | None:
    """The column called `name`, whatever its letter case and the spaces around it."""
    if name in names:
        return name
    return next((other for other in names if other.strip().casefold() == name.strip().casefold()), None)


def nested_columns(name: str, names: Collection[str]) -> list[str]:
    return [other for other in names if other.casefold().startswith(f"{name.casefold()}.")]


@dataclass(frozen=True, eq=False)
class Records:
    """Arrow string arrays of one length. A null or empty value is missing."""

    ids: pa.Array
    fields: dict[str, pa.Array]
    sources: pa.Array | None = None
    scopes: pa.Array | None = None

    def __post_init__(self) -> None:
        # Kernels read these buffers without checks of their own.
        for column in (self.ids, self.sources, self.scopes, *self.fields.values()):
            is_text = isinstance(column, pa.StringArray | pa.LargeStringArray)
            if column is not None and not (is_text and len(column) == len(self.ids)):
                raise BlockBoostError(
                    "Records takes Arrow string arrays of one length; see Records.from_table"
                )

    @classmethod
    def from_table(
        cls,
        data: Any,
        id: str | None = None,
        link: str | None = None,
        scope: str | None = None,
        first_row: int = 0,
    ) -> "Records":
        """Read dicts or a pandas, polars or Arrow table. Without an id column, rows are numbered."""
        if isinstance(data, Records):
            return data
        fields = text_columns(data)
        if not fields:
            return cls(arrow.from_texts([]), {})
        return cls.from_columns(fields, len(next(iter(fields.values()))), id, link, scope, first_row)

    @classmethod
    def from_columns(
        cls,
        columns: dict[str, pa.Array],
        rows: int,
        id: str | None,
        link: str | None,
        scope: str | None,
        first_row: int,
    ) -> "Records":
        fields, names = dict(columns), list(columns)

        def take_out(name: str | None) -> pa.Array | None:
            if name is None or not rows:
                return None
            found = find_column(name, names)
            if found is None:
                raise BlockBoostError(f"there is no column {name!r}; the columns are {', '.join(names)}")
            fields.pop(found, None)
            return columns[found]

        ids = take_out(id := find_column("id", names) if id is None else id or None)
        if ids is None:
            ids = arrow.numerals(np.arange(first_row, first_row + rows))
        blank = np.flatnonzero(arrow.byte_lengths(ids) == 0)
        if len(blank):
            raise BlockBoostError(f"record {first_row + blank[0] + 1:,} has no {id}")
        return cls(ids, fields, take_out(link), take_out(scope))

    @classmethod
    def from_identities(cls, identities: pa.Array, fields: dict[str, pa.Array]) -> "Records":
        scopes, sources, ids = split_identities(identities)
        return cls(ids, fields, sources, scopes)

    @classmethod
    def concat(cls, batches: Sequence["Records"]) -> "Records":
        """Join batches; a column that some of them lack is missing there."""

        def join(columns: list[pa.Array | None]) -> pa.Array | None:
            if all(column is None for column in columns):
                return None
            filled = [column or pa.nulls(len(batch)) for batch, column in zip(batches, columns, strict=True)]
            return pa.concat_arrays([column.cast(pa.string()) for column in filled])

        if not batches:
            return cls(arrow.from_texts([]), {})
        names = dict.fromkeys(name for batch in batches for name in batch.fields)
        return cls(
            join([batch.ids for batch in batches]),
            {name: join([batch.fields.get(name) for batch in batches]) for name in names},
            join([batch.sources for batch in batches]),
            join([batch.scopes for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def column(self, name: str) -> pa.Array | None:
        """A name that stands for nested fields, as `phones` does for `phones.number`, gives them joined."""
        if (found := find_column(name, self.fields)) is not None:
            return self.fields[found]
        nested = [self.fields[other].cast(pa.string()) for other in nested_columns(name, self.fields)]
        space = arrow.from_texts([" "])[0]
        return pc.binary_join_element_wise(*nested, space, null_handling="replace") if nested else None

    def take(self, rows: Any) -> "Records":
        """The records at these positions, or where this mask is true."""
        rows = np.asarray(rows)
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)
        return self._map(lambda column: arrow.take(column, positions))

    def slice(self, start: int, stop: int) -> "Records":
        return self._map(lambda column: column[start:stop])

    def identities(self) -> pa.Array:
        """Scope, source and id in one string each: a record's key in the index and in stored state."""
        for column in (self.scopes, self.sources):
            if column is not None and ord(SEPARATOR) in arrow.bytes_of(column)[0]:
                raise BlockBoostError("a scope or source holds the control character U+001F")
        separator, blank = arrow.from_texts([SEPARATOR, ""])
        parts = [
            blank if part is None else part.cast(pa.string())
            for part in (self.scopes, self.sources, self.ids)
        ]
        return pc.binary_join_element_wise(*parts, separator, null_handling="replace")

    def rows_of(self, pairs: Sequence[tuple[Any, Any]]) -> np.ndarray:
        """int[pair, 2]: the last row that has each of these ids or identities, or -1."""
        names = arrow.from_texts([str(name) for pair in pairs for name in pair])
        identities = self.identities()
        ids = split_identities(identities.unique())[2]
        if len((named := ids.filter(pc.is_in(ids, names))).unique()) < len(named):
            raise BlockBoostError("ids repeat across sources or scopes, so the pairs must name those too")
        places = [pc.index_in(names, column.cast(pa.string())[::-1]) for column in (identities, self.ids)]
        from_end = pc.coalesce(*places, arrow.from_numbers(np.array([len(self)]))[0])
        return (len(self) - 1 - np.from_dlpack(from_end)).reshape(-1, 2)

    def _map(self, change: Callable[[pa.Array], pa.Array]) -> "Records":
        return Records(
            change(self.ids),
            {name: change(column) for name, column in self.fields.items()},
            None if self.sources is None else change(self.sources),
            None if self.scopes is None else change(self.scopes),
        )


def identities_of(ids: Iterable[str | int], source: str = "", scope: str = "") -> pa.Array:
    """For ids as a caller gives them."""
    given = [ids] if isinstance(ids, str) else ids
    return arrow.from_texts([SEPARATOR.join(map(str, (scope, source, id))) for id in given])


def split_identities(identities: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Scopes, sources and ids."""
    data, bounds = arrow.bytes_of(identities)
    if (data[bounds[:-1]] == ord(SEPARATOR)).all() and (data[bounds[:-1] + 1] == ord(SEPARATOR)).all():
        blank = arrow.from_bytes(data[:0], np.zeros(len(bounds), int))
        return blank, blank, pc.binary_replace_slice(identities.cast(pa.string()), 0, 2, "")
    parts = pc.split_pattern(identities.cast(pa.string()), SEPARATOR, max_splits=2)
    scopes, sources, ids = (pc.list_element(parts, place) for place in arrow.from_numbers(np.arange(3)))
    return scopes, sources, ids
