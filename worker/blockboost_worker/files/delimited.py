"""CSV and TSV, a block at a time, with every cell as text."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from blockboost_worker.files.csv_layout import CsvLayout
from blockboost_worker.files.input_file import InputFile, TextBlock


def read_delimited(source: InputFile, layout: CsvLayout) -> Iterator[pa.Table]:
    """Arrow parses blocks of one full row per line. Other blocks go row by row, at a third of the speed."""
    names = unique_names(layout.names)
    unnamed = [name for name, given in zip(names, layout.names, strict=True) if not given]
    blocks = _after_header(source.blocks(), layout.header_end)
    for block in blocks:
        table = None if layout.padded else _parse_regular(block, layout, names)
        if table is None:
            rows = list(_parse_rows(source, layout, block, blocks))
            columns = zip(*rows, strict=True) if rows else [()] * len(names)
            table = pa.table([pa.array(column, pa.string()) for column in columns], names)
        table = _without_blank_rows(table)
        yield table.drop_columns([name for name in unnamed if _blank(table[name]).all()])


def unique_names(given: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for position, name in enumerate(given, 1):
        name = name or f"column{position}"
        while name.casefold() in names:
            name = f"{name}_{position}"
        names[name.casefold()] = name
    return list(names.values())


def _after_header(blocks: Iterator[TextBlock], header_end: int) -> Iterator[TextBlock]:
    for block in blocks:
        skip = max(0, header_end + 1 - block.first_line)
        if skip < block.lines:
            yield TextBlock(block.text.split("\n", skip)[-1], block.first_line + skip, block.lines - skip)


def _parse_regular(block: TextBlock, layout: CsvLayout, names: list[str]) -> pa.Table | None:
    data = block.text.encode()
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=layout.separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != block.lines or table[names[-1]][-1].as_py().endswith("\n"):
        return None
    return table


def _parse_rows(
    source: InputFile, layout: CsvLayout, block: TextBlock, later: Iterator[TextBlock]
) -> Iterator[list[str]]:
    """The rows of one block, and of as many later ones as a quoted cell runs into."""
    available = block.lines

    def lines() -> Iterator[str]:
        nonlocal available
        yield from io.StringIO(block.text)
        for more in later:
            available += more.lines
            yield from io.StringIO(more.text)

    reader = csv.reader(lines(), delimiter=layout.separator, skipinitialspace=layout.padded, strict=True)
    width = len(layout.names)
    while reader.line_num < available:
        line = block.first_line + reader.line_num
        try:
            cells = next(reader)
        except csv.Error as error:
            raise source.error(f"a quote is misplaced or never closed ({error})", line) from None
        if len(cells) == width:
            yield cells
        elif any(map(str.strip, cells[width:])):
            raise source.error(
                f"{len(cells)} cells under {width} columns; quote the cell that is split", line
            )
        elif len(cells) == 1 and width > 2:
            if cells[0].strip():
                source.note("lines with no separator, such as a footer, were passed over")
        elif any(map(str.strip, cells)):
            if len(cells) < width:
                source.note("some rows have fewer cells than the header; their last columns count as blank")
            yield cells[:width] + [""] * (width - len(cells))


def _blank(column: pa.ChunkedArray) -> np.ndarray:
    return np.from_dlpack(pc.binary_length(pc.utf8_trim_whitespace(column.combine_chunks()))) == 0


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = np.ones(table.num_rows, bool)
    for column in table.columns:
        blank &= _blank(column)
        if not blank.any():
            return table
    return table.filter(~blank)
