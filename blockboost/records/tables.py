"""Tables as callers hold them (dicts, pandas, polars, Arrow), as columns of text."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.flattening import EMPTY_OBJECT, SPARE_ZEROS, as_text, flatten, float_text
from blockboost.records.payloads import all_columns, to_payload

Table: TypeAlias = "pa.Table | list[Mapping[Any, Any]]"
_SAME_NAME = "two columns have the same name; rename one"


def as_table(data: Any, with_index: bool = False) -> Table:
    """An Arrow table or a list of dicts. `with_index` keeps a pandas index that is more than row numbers."""
    if isinstance(data, str | bytes) or not (
        isinstance(data, Iterable) or hasattr(data, "__arrow_c_stream__")
    ):
        raise BlockBoostError(f"records must be dicts or a data frame, not {type(data).__name__}")
    if isinstance(data, Mapping):
        raise BlockBoostError("records must be a list of dicts; put a single record in a list")
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        is_data = any(data.index.names) or data.index.dtype.kind not in "iu"
        return _from_pandas(data.reset_index(allow_duplicates=True) if with_index and is_data else data)
    if hasattr(data, "__arrow_c_stream__"):
        try:
            return pa.RecordBatchReader.from_stream(data).read_all()
        except pa.ArrowException as error:
            raise BlockBoostError(f"records must be a table that Arrow can read ({error})") from None
    rows = list(data)
    for number, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise BlockBoostError(f"record {number} is a {type(row).__name__}, not a dict")
    return rows


def _from_pandas(frame: Any) -> Table:
    if not frame.columns.is_unique:
        raise BlockBoostError(_SAME_NAME)
    with suppress(pa.ArrowException, OverflowError, TypeError):  # a column of mixed or unusual types
        table = pa.Table.from_pandas(frame, preserve_index=False)
        # Arrow makes the objects of a column fit one type, which can cut off times or turn True into 1.0.
        if not any(pa.types.is_date(kind) or pa.types.is_struct(kind) for kind in table.schema.types):
            return table
    return list(frame.astype(object).to_dict("records"))


def text_columns(data: Any, lossless: bool = False) -> dict[str, pa.Array]:
    """A column for each field that `flatten` gives."""
    table = as_table(data)
    if isinstance(table, list):
        return all_columns([to_payload(flatten(row, lossless)) for row in table])
    found = [
        item
        for name, column in zip(table.column_names, table.columns, strict=True)
        for item in _text_columns(name, column.combine_chunks(), lossless).items()
    ]
    if len(dict(found)) < len(found):
        raise BlockBoostError(_SAME_NAME)
    return dict(found)


def _text_columns(name: str, column: pa.Array, lossless: bool) -> dict[str, pa.Array]:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_nested(kind):
        valid = np.flatnonzero(np.from_dlpack(column.is_valid().cast(pa.uint8())))
    if pa.types.is_struct(kind):
        members = pa.Table.from_arrays(column.flatten(), [f"{name}.{field.name}" for field in kind])
        found = text_columns(members, lossless)
        empty = valid if lossless else valid[:0]
        for member in found.values() if len(empty) else ():
            empty = empty[arrow.byte_lengths(member)[empty] == 0]
        marks = arrow.spread(arrow.from_texts([EMPTY_OBJECT] * len(empty)), empty, len(column))
        return found | ({name: marks} if len(empty) or not found else {})
    if pa.types.is_nested(kind):
        rows = [{name: value} for value in column.drop_null().to_pylist(maps_as_pydicts="lossy")]
        found = text_columns(rows, lossless) or {name: pa.nulls(len(rows), pa.string())}
        return {path: arrow.spread(texts, valid, len(column)) for path, texts in found.items()}
    if pa.types.is_floating(kind):
        coded = column.cast(pa.float64()).dictionary_encode()
        texts = [float_text(value, lossless) for value in coded.dictionary.to_pylist()]
        return {name: arrow.from_texts(texts).take(coded.indices)}
    if "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return {name: arrow.from_texts(list(map(as_text, column.to_pylist())))}
    if lossless and (pa.types.is_timestamp(kind) or pa.types.is_time(kind) or pa.types.is_decimal(kind)):
        in_utc = column.cast(pa.timestamp(kind.unit)) if pa.types.is_timestamp(kind) else column
        return {name: pc.replace_substring_regex(in_utc.cast(pa.string()), SPARE_ZEROS, r"\1")}
    return {name: column.cast(pa.string())}
