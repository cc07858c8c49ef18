"""Tables as callers hold them (dicts, pandas, polars, Arrow), as columns of text."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from blockboost import strings
from blockboost.errors import BlockBoostError

MOST_DEPTH = 32


def text_columns(table: Any) -> dict[str, pa.Array]:
    """Nested fields get dotted names, and a list becomes its items with spaces between."""
    if isinstance(table, str | bytes) or not (isinstance(table, Iterable) or hasattr(table, "schema")):
        raise BlockBoostError(f"records must be dicts or a data frame, not {type(table).__name__}")
    if isinstance(table, Mapping):
        raise BlockBoostError("records must be a list of dicts; put a single record in a list")
    if not hasattr(table, "__arrow_c_stream__"):
        return _from_dicts(table)
    try:
        is_pandas = hasattr(table, "iloc")
        arrow = pa.Table.from_pandas(table, preserve_index=False) if is_pandas else _as_arrow(table)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # a pandas column of mixed types
        return _from_dicts(table.astype(object).where(table.notna(), None).to_dict("records"))
    while any(pa.types.is_struct(field.type) for field in arrow.schema):
        arrow = arrow.flatten()
    if len(set(arrow.column_names)) < arrow.num_columns:
        raise BlockBoostError("two columns have the same name; rename one")
    return {name: _as_text(arrow[name]) for name in arrow.column_names}


def _as_arrow(table: Any) -> pa.Table:
    return pa.RecordBatchReader.from_stream(table).read_all()


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_floating(kind) or "binary" in str(kind):
        return strings.from_texts([_text(value) for value in column.to_pylist()])
    return column.cast(pa.string()).combine_chunks()


def _from_dicts(rows: Iterable[Any]) -> dict[str, pa.Array]:
    flat = []
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise BlockBoostError(f"record {number} is a {type(row).__name__}, not a dict")
        flat.append(dict(_cells(row, "", 0)))
    names = dict.fromkeys(name for row in flat for name in row)
    return {name: strings.from_texts([row.get(name, "") for row in flat]) for name in names}


def _cells(row: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    _check_depth(depth)
    for name, value in row.items():
        if type(value) is str:
            yield f"{prefix}{name}", value
        elif isinstance(value, Mapping):
            yield from _cells(value, f"{prefix}{name}.", depth + 1)
        else:
            yield f"{prefix}{name}", _text(value, depth)


def _text(value: Any, depth: int = 0) -> str:
    _check_depth(depth)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # pandas widens integers that have gaps
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return " ".join(filter(None, (_text(item, depth + 1) for item in items)))
    return str(value)


def _check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise BlockBoostError(f"a record is nested more than {MOST_DEPTH} deep")
