"""JSON Lines, a block at a time, and files that hold one JSON array of records."""

from collections.abc import Iterator
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.json as arrow_json

from blockboost_worker.files.source import HEAD_BYTES, Block, Source

MAX_ARRAY_CHARACTERS = 1 << 28
_ARRAY_BATCH = 20_000

Rows = list[dict[str, Any]]


def read_json_lines(source: Source) -> Iterator[pa.Table | Rows]:
    """Arrow parses blocks of flat records of text and whole numbers. Other blocks go line by line."""
    for block in source.blocks():
        table = _parse_flat(block)
        yield _parse_lines(source, block) if table is None else table


def read_json_array(source: Source) -> Iterator[Rows]:
    """An array is parsed whole, so its size is limited."""
    blocks = source.blocks(MAX_ARRAY_CHARACTERS if len(source.head) == HEAD_BYTES else HEAD_BYTES)
    block = next(blocks)
    if next(blocks, None):
        raise source.error(f"a JSON array may hold {MAX_ARRAY_CHARACTERS:,} characters; use JSON Lines")
    try:
        rows = orjson.loads(block.text)
    except orjson.JSONDecodeError as error:
        raise source.error(f"not valid JSON ({error.msg})", error.lineno) from None
    if not all(isinstance(row, dict) for row in rows):
        raise source.error("each item of the array must be a JSON object")
    for start in range(0, len(rows), _ARRAY_BATCH):
        yield rows[start : start + _ARRAY_BATCH]


def _parse_flat(block: Block) -> pa.Table | None:
    data = block.text.encode()
    try:
        first = orjson.loads(data[: data.index(b"\n")])
        if not isinstance(first, dict) or not first:
            return None
        # Without a schema Arrow would read some text as timestamps, and respell it.
        schema = pa.schema({key: pa.int64() if type(first[key]) is int else pa.string() for key in first})
        if data.startswith(b"null") or b"\nnull" in data:
            return None
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except (orjson.JSONDecodeError, pa.ArrowInvalid):
        return None
    return table if table.num_rows == block.lines else None


def _parse_lines(source: Source, block: Block) -> Rows:
    rows = []
    for line, text in enumerate(block.text.split("\n"), block.first_line):
        if text and not text.isspace():
            try:
                row = orjson.loads(text)
            except orjson.JSONDecodeError as error:
                raise source.error(f"not one JSON object per line ({error.msg})", line) from None
            if not isinstance(row, dict):
                raise source.error("not a JSON object", line)
            rows.append(row)
    return rows
