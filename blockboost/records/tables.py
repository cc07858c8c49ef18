"""Tables as callers hold them (dicts, pandas, polars, Arrow), as columns of text."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.flattening import as_text, flatten, float_text
from blockboost.records.payloads import columns_from_payloads, to_payload

Table: TypeAlias = "pa.Table | list[Mapping[Any, Any]]"


def as_table(data: Any) -> Table:
    """An Arrow table or a list of dicts."""
    if isinstance(data, str | bytes) or not (isinstance(data, Iterable) or hasattr(data, "schema")):
        raise BlockBoostError(f"records must be dicts or a data frame, not {type(data).__name__}")
    if isinstance(data, Mapping):
        raise BlockBoostError("records must be a list of dicts; put a single record in a list")
    if not hasattr(data, "__arrow_c_stream__"):
        rows = list(data)
        for number, row in enumerate(rows):
            if type(row) is not dict and not isinstance(row, Mapping):
                raise BlockBoostError(f"record {number} is a {type(row).__name__}, not a dict")
        return rows
    if not hasattr(data, "iloc"):
        return pa.RecordBatchReader.from_stream(data).read_all()
    try:
        return pa.Table.from_pandas(data, preserve_index=False)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # a pandas column of mixed types
        return list(data.astype(object).where(data.notna(), None).to_dict("records"))


def text_columns(data: Any, exact: bool = False) -> dict[str, pa.Array]:
    """A column for each field that `flatten` gives."""
    table = as_table(data)
    if isinstance(table, list):
        return columns_from_payloads([to_payload(flatten(row, exact)) for row in table], most=None)
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    if len(set(table.column_names)) < table.num_columns:
        raise BlockBoostError("two columns have the same name; rename one")
    columns: dict[str, pa.Array] = {}
    for name in table.column_names:
        columns |= _text_columns(name, table[name], exact)
    return columns


def _text_columns(name: str, column: pa.ChunkedArray, exact: bool) -> dict[str, pa.Array]:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_nested(kind):
        filled = np.from_dlpack(column.is_valid().combine_chunks().cast(pa.uint8())).view(bool)
        rows = [{name: value} for value in column.drop_null().to_pylist(maps_as_pydicts="lossy")]
        found = text_columns(rows, exact) or {name: pa.nulls(len(rows), pa.string())}
        return {
            path: arrow.spread(texts, np.flatnonzero(filled), len(column)) for path, texts in found.items()
        }
    if pa.types.is_floating(kind):
        coded = column.cast(pa.float64()).combine_chunks().dictionary_encode()
        texts = [float_text(value, exact) for value in coded.dictionary.to_pylist()]
        return {name: arrow.from_texts(texts).take(coded.indices)}
    if "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return {name: arrow.from_texts(list(map(as_text, column.to_pylist())))}
    return {name: column.cast(pa.string()).combine_chunks()}
