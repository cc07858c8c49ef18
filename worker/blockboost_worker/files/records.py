"""A file of records in any supported format, as batches for the engine."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from blockboost import BlockBoostError, Records
from blockboost.options import Progress
from blockboost.records.batch import find_column, nested_columns
from blockboost.records.tables import text_columns
from blockboost.unique.values import Values
from blockboost_worker.files.csv_layout import CsvLayout, find_layout
from blockboost_worker.files.delimited import read_delimited, unique_names
from blockboost_worker.files.input_file import Chunk, InputFile
from blockboost_worker.settings.files import FileSettings

Columns = dict[str, pa.Array]

_PARQUET_MAGIC = b"PAR1"
_OTHER_MAGIC = {
    b"PK\x03\x04": "a workbook or zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x1f\x8b": "compressed with gzip; end its name in .gz",
}
_START_BYTES = 4096
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class RecordFile:
    """Every value is text, so leading zeros survive. It can be read any number of times."""

    def __init__(self, path: Path, settings: FileSettings | None = None) -> None:
        self.input = InputFile(path, settings.encoding if settings else None)
        self.settings = settings or FileSettings()
        self._renames: dict[str, str] = {}

    @cached_property
    def names(self) -> list[str]:
        """The columns of the first batch. Later JSON records may bring more."""
        return list(self._first_columns)

    @cached_property
    def _first_columns(self) -> Columns:
        return next(self.columns(), {})

    def first_values(self, name: str) -> list[str]:
        """What a column holds in the first hundred records, without blanks."""
        column = self._column_like(name)
        return list(filter(None, self._first_columns[column][:100].to_pylist())) if column else []

    @cached_property
    def id_column(self) -> str | None:
        """None if rows are numbered."""
        given = self.settings.id
        return find_column("id", self.names) if given is None else self._find(given, "--id")

    @cached_property
    def role_columns(self) -> list[str | None]:
        """The columns of ids, sources and scopes."""
        link, scope = self._find(self.settings.link, "--link"), self._find(self.settings.scope, "--scope")
        return [self.id_column, link, scope]

    def all_names(self) -> list[str]:
        """Every column of the file. Unless a header names them, this reads it."""
        if self.format == "csv" and all(self._layout.names):
            return unique_names(self._layout.names)
        return list({name: None for columns in self.columns() for name in columns})

    def columns(self) -> Iterator[Columns]:
        """Batches of every column, under the file's own names."""
        return (self.columns_of(chunk) for _, chunk in self.numbered_chunks())

    def columns_of(self, chunk: Chunk) -> Columns:
        with self._named_in_errors():
            return text_columns(chunk.table)

    def values_of(self, chunk: Chunk) -> Values:
        id_column = self.id_column
        with self._named_in_errors():
            return Values.of(chunk.table).with_id(id_column)

    def numbered_chunks(
        self, progress: Progress | None = None, stage: str = ""
    ) -> Iterator[tuple[int, Chunk]]:
        """Each chunk that has rows, after the number of its first."""
        done = 0
        for chunk in self.chunks():
            if count := len(chunk.table):
                if progress:
                    progress(stage, done + count, round((done + count) / (self.input.share_read or 1)))
                yield done, chunk
                done += count

    def batches(self, progress: Progress | None = None, stage: str = "Reading") -> Iterator[Records]:
        for first_row, chunk in self.numbered_chunks(progress, stage):
            yield self.to_records(self.columns_of(chunk), first_row, len(chunk.table))

    def read(self, progress: Progress | None = None) -> Records:
        return Records.concat(list(self.batches(progress)))

    def to_records(self, columns: Columns, first_row: int, rows: int) -> Records:
        roles = self.role_columns
        known = {self._renames.get(name, name): columns[name] for name in columns if name not in roles}
        known |= {name: _trimmed(columns, name, rows) for name in roles if name}
        try:
            return Records.from_columns(known, rows, roles[0] or "", roles[1], roles[2], first_row)
        except BlockBoostError as error:
            raise self.input.error(
                f"{error}; name another column with --id, or number the rows with --id ''"
            ) from None

    def expect_fields(self, fields: Collection[str]) -> None:
        """Read a column such as `First Name` as the field `first_name`, and say which fields are absent."""
        found = {field: self._column_like(field) for field in fields}
        self._renames = {column: field for field, column in found.items() if column}
        lacking = [
            field for field, column in found.items() if not (column or nested_columns(field, self.names))
        ]
        absent = ", ".join(lacking)
        if self.names and len(lacking) == len(found):
            raise self.input.error(
                f"it has none of the model's fields ({absent}), only {', '.join(self.names)}"
            )
        if self.names and absent:
            self.input.note(f"the model's fields {absent} are not in its first records, and count as missing")

    def _column_like(self, name: str) -> str | None:
        def letters(text: str) -> str:
            return re.sub(r"[\W_]", "", text).casefold()

        alike = [other for other in self.names if letters(other) == letters(name)]
        return find_column(name, self.names) or (alike[0] if len(alike) == 1 else None)

    def _find(self, name: str | None, flag: str) -> str | None:
        if not name:
            return None
        found = self._column_like(name)
        if found is None:
            raise self.input.error(f"{flag} names {name}, but the columns are {', '.join(self.names)}")
        return found

    @cached_property
    def format(self) -> Literal["parquet", "json", "csv"]:
        source = self.input
        for magic, problem in _OTHER_MAGIC.items():
            if source.head.startswith(magic):
                raise source.error(f"this is {problem}")
        if source.suffix == ".parquet" or source.head.startswith(_PARQUET_MAGIC + b"\x15"):
            return "parquet"
        if not self._start and len(source.head) < _START_BYTES:
            raise source.error("the file is empty")
        return "json" if source.suffix in _JSON_SUFFIXES or re.match(r'(\[\s*)?{\s*"', self._start) else "csv"

    def chunks(self) -> Iterator[Chunk]:
        if self.format == "parquet":
            from blockboost_worker.files.parquet import read_parquet

            return map(Chunk, read_parquet(self.input))
        if self.format == "json":
            from blockboost_worker.files.json_lines import read_json_array, read_json_lines

            return (read_json_array if self._start.startswith("[") else read_json_lines)(self.input)
        return map(Chunk, read_delimited(self.input, self._layout))

    @cached_property
    def _start(self) -> str:
        return self.input.head[:_START_BYTES].decode(self.input.encoding, "ignore").lstrip()

    @cached_property
    def _layout(self) -> CsvLayout:
        return find_layout(self.input, self.settings.separator, self.settings.header_line)

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BlockBoostError as error:
            raise self.input.error(str(error)) from None


def _trimmed(columns: Columns, name: str, rows: int) -> pa.Array:
    return pc.utf8_trim_whitespace(columns[name]) if name in columns else pa.nulls(rows, pa.string())
