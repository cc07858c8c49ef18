"""JSON Lines, a block at a time, and files that hold one JSON array of records."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from blockboost.kernels.arrow import in_parts
from blockboost.records.flattening import MAX_DEPTH
from blockboost_worker.files.input_file import Chunk, InputFile, TextBlock

MAX_ARRAY_CHARACTERS = 1 << 28
_ARRAY_BATCH = 20_000
_SCHEMA_LINES = 100
_MAX_SCHEMA_KEYS = 500

_decode = msgspec.json.Decoder().decode


def read_json_lines(source: InputFile) -> Iterator[Chunk]:
    """Arrow parses blocks whose records all fit the shape of the first ones. Other blocks go line by line."""
    for block in source.blocks():
        table = _parse_regular(block)
        yield Chunk(_parse_lines(source, block) if table is None else table, block.text)


def read_json_array(source: InputFile) -> Iterator[Chunk]:
    """An array is parsed whole, so its size is limited."""
    text = source.text(MAX_ARRAY_CHARACTERS + 1)
    if len(text) > MAX_ARRAY_CHARACTERS:
        raise source.error(f"a JSON array may hold {MAX_ARRAY_CHARACTERS:,} characters; use JSON Lines")
    rows = _loads(source, text, 1, "not valid JSON")
    if not all(isinstance(row, dict) for row in rows):
        raise source.error("each item of the array must be a JSON object")
    yield from map(Chunk, in_parts(rows, _ARRAY_BATCH))


def _parse_regular(block: TextBlock) -> pa.Table | None:
    data = block.text.encode()
    # Arrow would take a bare null for an empty record.
    if b"\nnull" in data:
        return None
    try:
        first = [json.loads(line) for line in data.split(b"\n", _SCHEMA_LINES)[:-1]]
        if not all(row and isinstance(row, dict) for row in first):
            return None
        # Left to itself, Arrow would respell dates, round long numbers and follow any depth.
        schema = pa.schema(list(_type_of(first, MAX_DEPTH)))
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except (ValueError, RecursionError):
        return None
    return table if table.num_rows == block.lines and not any(map(_may_be_rounded, table.columns)) else None


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    """Whether it has floats so large that they may have been long whole numbers."""
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if pa.types.is_list(column.type):
        return _may_be_rounded(pc.list_flatten(column))
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53


def _type_of(values: list[Any], depth: int) -> pa.DataType:
    """A type that these values fit, or else text, which makes Arrow refuse the block."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {dict} and depth:
        keys = list(dict.fromkeys(key for value in values for key in value))[:_MAX_SCHEMA_KEYS]
        return pa.struct({key: _type_of([value.get(key) for value in values], depth - 1) for key in keys})
    if kinds == {list} and depth:
        return pa.list_(_type_of([item for value in values for item in value], depth - 1))
    if kinds in ({float}, {int, float}):
        return pa.float64()
    return pa.int64() if kinds == {int} else pa.bool_() if kinds == {bool} else pa.string()


def _parse_lines(source: InputFile, block: TextBlock) -> list[Any]:
    rows = []
    for line, text in enumerate(block.text.split("\n"), block.first_line):
        if text and not text.isspace():
            rows.append(_loads(source, text, line, "not one JSON object per line"))
            if not isinstance(rows[-1], dict):
                raise source.error("not a JSON object", line)
    return rows


def _loads(source: InputFile, text: str, line: int, problem: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        pass  # Python's own parser is slower, but takes NaN and names the line of a mistake
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise source.error(f"{problem} ({error.msg})", line + error.lineno - 1) from None
    except RecursionError:
        raise source.error(f"a record is nested more than {MAX_DEPTH} deep", line) from None
    except ValueError:
        raise source.error("a number has thousands of digits", line) from None
