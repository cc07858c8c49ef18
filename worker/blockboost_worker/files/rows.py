"""Writes chosen rows of a file as they came, as far as the format of the destination allows."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from blockboost import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.tables import text_columns
from blockboost_worker.files.input_file import COMPRESSIONS, Chunk
from blockboost_worker.files.output import CsvWriter
from blockboost_worker.files.records import RecordFile

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, UnicodeError)


RowWriter = Callable[[Chunk, np.ndarray, list[pa.Array]], None]
"""Takes a chunk, some of its rows, and for those a text column under each added name."""


@contextmanager
def row_writer(out: IO[bytes], path: Path, file: RecordFile, added: list[str]) -> Iterator[RowWriter]:
    """The name of `path` gives the format. Where it gives none, JSON stays JSON and the rest is CSV."""
    suffix = "".join([suffix for suffix in map(str.lower, path.suffixes) if suffix not in COMPRESSIONS][-1:])
    taken = {name.casefold() for name in file.names}
    while taken.intersection(added):
        added = [f"_{name}" for name in added]
    try:
        if suffix == ".parquet":
            with _parquet_writer(out, file, added) as write:
                yield write
        elif suffix in (".jsonl", ".ndjson") or (suffix != ".csv" and file.format == "json"):
            yield _json_writer(out, added)
        else:
            yield _csv_writer(out, file.all_names(), added)
    except _CONVERSION_ERRORS as error:
        raise BlockBoostError(
            f"{path} cannot hold one of the values ({type(error).__name__}); write the input's own format"
        ) from None


def _csv_writer(out: IO[bytes], names: list[str], added_names: list[str]) -> RowWriter:
    if not names:
        return lambda chunk, rows, added: None
    writer = CsvWriter(out, names + added_names)
    return lambda chunk, rows, added: writer.write(_as_text(chunk, rows, names) + added)


def _as_text(chunk: Chunk, rows: np.ndarray, names: list[str]) -> list[pa.Array]:
    columns, blank = text_columns(_take(chunk, rows)), pa.nulls(len(rows), pa.string())
    return [columns.get(name, blank).cast(pa.string()) for name in names]


def _json_writer(out: IO[bytes], added_names: list[str]) -> RowWriter:
    def write(chunk: Chunk, rows: np.ndarray, added: list[pa.Array]) -> None:
        lines = _json_lines(chunk, rows)
        if added:
            members = zip(*(column.to_pylist() for column in added), strict=True)
            lines = [
                _with_members(line, dict(zip(added_names, values, strict=True)))
                for line, values in zip(lines, members, strict=True)
            ]
        out.write("\n".join([*lines, ""]).encode(errors="backslashreplace"))

    return write


def _json_lines(chunk: Chunk, rows: np.ndarray) -> list[str]:
    if chunk.json_lines is not None:
        lines = [line for line in chunk.json_lines.split("\n") if line and not line.isspace()]
        return [lines[row] for row in rows.tolist()]
    if isinstance(chunk.table, list):
        return [json.dumps(record, ensure_ascii=False) for record in _take(chunk, rows)]
    encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
    return encoder.encode_lines(_dicts(_take(chunk, rows))).decode().split("\n")[:-1]


def _with_members(line: str, members: dict[str, str]) -> str:
    opened = line.rstrip().removesuffix("}").rstrip()
    return opened + ("" if opened.endswith("{") else ", ") + json.dumps(members, ensure_ascii=False)[1:]


@contextmanager
def _parquet_writer(out: IO[bytes], file: RecordFile, added_names: list[str]) -> Iterator[RowWriter]:
    typed = _common_schema(file)
    schema = typed or pa.schema([(name, pa.string()) for name in file.all_names()])
    whole = pa.schema([*schema, *((name, pa.string()) for name in added_names)], schema.metadata)

    def write(chunk: Chunk, rows: np.ndarray, added: list[pa.Array]) -> None:
        table = _take(chunk, rows)
        if not typed:
            columns = _as_text(chunk, rows, schema.names)
        elif isinstance(table, list) or table.schema != schema:
            columns = pa.Table.from_pylist(_dicts(table), schema).columns
        else:
            columns = table.columns
        writer.write_table(pa.Table.from_arrays(columns + added, schema=whole))

    with pq.ParquetWriter(out, whole) as writer:
        yield write


def _common_schema(file: RecordFile) -> pa.Schema | None:
    """Types that every row fits, or None if the values are to be written as text."""
    if file.format == "csv":
        return None
    tables: Iterator[Any] = (chunk.table for chunk in file.chunks())
    if file.format == "parquet":
        return next(tables).schema
    try:
        schemas = [
            pa.schema(pa.array(table).type) if isinstance(table, list) else table.schema for table in tables
        ]
        schema = pa.unify_schemas(schemas or [pa.schema([])], promote_options="permissive")
        pq.write_table(schema.empty_table(), pa.BufferOutputStream())
    except _CONVERSION_ERRORS:
        file.input.note(
            "a field has values of several types or is always {}, so the Parquet output is flat text"
        )
        return None
    return schema


def _take(chunk: Chunk, rows: np.ndarray) -> Any:
    if isinstance(table := chunk.table, list):
        return [table[row] for row in rows.tolist()]
    if "_view" not in str(table.schema):
        return arrow.take(table, rows)
    # Arrow cannot take rows of its view types, only slice them.
    return pa.concat_tables(
        [table.slice(0, 0), *(table.slice(row, 1) for row in rows.tolist())]
    ).combine_chunks()


def _dicts(table: Any) -> list[dict[str, Any]]:
    return table if isinstance(table, list) else list(table.to_pylist(maps_as_pydicts="lossy"))
