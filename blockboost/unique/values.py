"""Every value of a batch of records, exactly as it came."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from blockboost.kernels import arrow
from blockboost.kernels.hashes import hash_texts
from blockboost.records.batch import Records
from blockboost.records.flattening import Fields, flatten
from blockboost.records.payloads import cells_from_payloads, to_payload
from blockboost.records.tables import as_table, text_columns

NO_FIELD = -1
_NAME_SEED = 3


@dataclass(frozen=True)
class Values:
    """A list of cells, not a table, since each record of a stream may bring field names of its own."""

    names: list[str]
    rows: np.ndarray  # [cell] its record
    fields: np.ndarray  # [cell] its name's place in `names`
    texts: pa.Array  # [cell]; null or empty where the value is missing
    id_fields: np.ndarray  # [record] the place in `names` of the field that holds its id, or NO_FIELD

    @classmethod
    def of(cls, data: Any) -> "Values":
        """From dicts, a data frame or `Records`. The ids of `Records` are left out."""
        if isinstance(data, Records):
            source = {} if data.sources is None else {"@source": data.sources}
            return cls.from_columns(data.fields | source, len(data))
        table = as_table(data, with_index=True)
        if isinstance(table, list):
            return cls.from_fields([flatten(row, lossless=True) for row in table])
        return cls.from_columns(text_columns(table, lossless=True), len(table))

    @classmethod
    def from_columns(cls, columns: Mapping[str, pa.Array], count: int) -> "Values":
        fields, rows = np.indices((len(columns), count), np.int32).reshape(2, -1)
        texts = [column.cast(pa.large_string()) for column in columns.values()] or [arrow.from_texts([])]
        return cls(list(columns), rows, fields, pa.concat_arrays(texts), np.full(count, NO_FIELD))

    @classmethod
    def from_fields(cls, records: Sequence[Fields], id_names: Sequence[str | None] | None = None) -> "Values":
        names, rows, fields, texts = cells_from_payloads(list(map(to_payload, records)))
        places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
        id_fields = [places.get(name, NO_FIELD) for name in id_names or [None] * len(records)]
        return cls(names, rows, fields, texts, np.array(id_fields, np.int64))

    def __len__(self) -> int:
        return len(self.id_fields)

    @cached_property
    def hashes(self) -> np.ndarray:
        """int64[cell, 2], of each value under its name, and zero where it is missing."""
        return hash_texts(
            self.texts, hash_texts(arrow.from_texts(self.names), _NAME_SEED).take(self.fields, axis=0)
        )

    def with_id(self, name: str | None) -> "Values":
        """The same, where every record has its id in this field."""
        place = self.names.index(name) if name in self.names else NO_FIELD
        return replace(self, id_fields=np.full(len(self), place))

    def columns(self, names: Iterable[str | None]) -> dict[str, pa.Array]:
        """A column for each of these names that some record has."""
        columns = {}
        for name in names:
            if name in self.names:
                cells = np.flatnonzero(self.fields == self.names.index(name))
                texts = arrow.take(self.texts, cells)
                columns[str(name)] = arrow.spread(texts, self.rows[cells], len(self))
        return columns
