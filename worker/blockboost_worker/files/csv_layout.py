"""Finds a CSV file's separator and header from its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from blockboost_worker.files.input_file import MAX_LINE_CHARACTERS, InputFile

SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_ROWS = 200
# An address, or digits with no letter: what records hold and column names do not.
_VALUE = re.compile(r"\S+@\S+\.\S+|[\W_]*\d[\W\d_]*")

csv.field_size_limit(MAX_LINE_CHARACTERS)


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]
    """One per column, and empty where the header gives none."""
    header_end: int
    """The last line before the records."""
    padded: bool
    """Whether a space follows the separators, so that a quote may come after one."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> set[int]:
        return {column for column, cell in enumerate(self.cells) if cell}

    @property
    def values(self) -> int:
        return sum(bool(_VALUE.fullmatch(cell)) for cell in self.cells if len(cell) < 100)


def find_layout(source: InputFile, separator: str | None, header_line: int | None) -> CsvLayout:
    text = next((block.text for block in source.blocks(_SAMPLE_CHARACTERS)), "")
    if separator is None:
        separator = max(SEPARATORS, key=lambda candidate: _regularity(_rows(text, candidate)))
    rows = [row for row in _rows(text, separator) if row.start >= (header_line or 0)]
    if not rows:
        raise source.error(f"no header on line {header_line}" if header_line else "the file is empty")
    padded = f'{separator} "' in text
    header = rows[0] if header_line is not None else _first_full_row(rows)
    if header_line is None and header is not rows[0]:
        source.note(f"the table starts on line {header.start}; give --header-line if that is wrong")
    if header_line or (header_line is None and not _is_record(header, rows)):
        return CsvLayout(separator, header.cells, header.end, padded)
    if header_line is None:
        source.note("no header found, so columns are numbered; give --header-line if that is wrong")
    width = max(len(row.cells) for row in rows)
    return CsvLayout(separator, [""] * width, header.start - 1, padded)


def _rows(text: str, separator: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
    rows, start = [], 1
    for cells in islice(reader, _SAMPLE_ROWS):
        row = _Row([cell.strip() for cell in cells], start, reader.line_num)
        start = row.end + 1
        if row.filled:
            rows.append(row)
    return rows


def _regularity(rows: list[_Row]) -> tuple[int, int]:
    """The right separator splits most rows, and into the same number of cells."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if 2 * widths.total() <= len(rows):
        return 0, 0
    return max((widths.total() + count, width) for width, count in widths.items())


def _first_full_row(rows: list[_Row]) -> _Row:
    """Titles and export details fill a cell or two, and the header most of the columns."""
    uses = Counter(column for row in rows for column in row.filled)
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    columns = sum(column < width for column in uses)
    full = (row for row in rows if 2 * len(row.filled) > columns and not _is_remark(row, width))
    return next(full, rows[0])


def _is_remark(row: _Row, width: int) -> bool:
    return len(row.cells) < width and row.cells[0].startswith(("#", "sep="))


def _is_record(header: _Row, rows: list[_Row]) -> bool:
    later = sorted(row.values for row in rows if row.start > header.start)
    has_id = any(cell.casefold() == "id" for cell in header.cells)
    return not has_id and bool(later) and header.values >= max(1, later[len(later) // 10])
