"""A file of records in any supported format, as batches for the engine."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost import strings
from blockboost.errors import BlockBoostError
from blockboost.records import Records, find_column
from blockboost.tables import text_columns
from blockboost_worker.files.delimited import read_delimited
from blockboost_worker.files.layout import find_layout
from blockboost_worker.files.settings import FileSettings
from blockboost_worker.files.source import Source
from blockboost_worker.progress import Report

Columns = dict[str, pa.Array]

_PARQUET_MAGIC = b"PAR1"
_OTHER_MAGIC = {
    b"PK\x03\x04": "a workbook or zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\x1f\x8b": "compressed with gzip; end its name in .gz",
}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class RecordFile:
    """Every value is text, so leading zeros survive. It can be read any number of times."""

    def __init__(self, path: Path, settings: FileSettings | None = None) -> None:
        self.source = Source(path, settings.encoding if settings else None)
        self._settings = settings or FileSettings()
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
        given = self._settings.id
        return find_column("id", self.names) if given is None else self._find(given, "--id")

    def columns(self) -> Iterator[Columns]:
        """Batches of every column, under the file's own names."""
        for chunk in self._chunks():
            try:
                columns = text_columns(chunk)
            except BlockBoostError as error:
                raise self.source.error(str(error)) from None
            if columns and len(next(iter(columns.values()))):
                yield columns

    def batches(self, progress: Report | None = None, stage: str = "Reading") -> Iterator[Records]:
        done = 0
        for columns in self.columns():
            records = self.to_records(columns, done)
            done += len(records)
            if progress:
                progress(stage, done, round(done / (self.source.share_read or 1)))
            yield records

    def read(self, progress: Report | None = None) -> Records:
        return Records.concat(list(self.batches(progress)))

    def to_records(self, columns: Columns, first_row: int) -> Records:
        rows = len(next(iter(columns.values())))
        roles = [
            self.id_column,
            self._find(self._settings.link, "--link"),
            self._find(self._settings.scope, "--scope"),
        ]
        ids, sources, scopes = (_trimmed(columns, name, rows) if name else None for name in roles)
        if ids is None:
            ids = strings.from_numbers(np.arange(first_row, first_row + rows)).cast(pa.string())
        blank = np.flatnonzero(np.diff(strings.flatten([ids], rows)[1][0]) == 0)
        if len(blank):
            raise self.source.error(
                f"record {first_row + blank[0] + 1:,} has no {self.id_column}; "
                "name another column with --id, or number the rows with --id ''"
            )
        fields = {self._renames.get(name, name): columns[name] for name in columns if name not in roles}
        return Records(ids, fields, sources, scopes)

    def expect_fields(self, fields: Collection[str]) -> None:
        """Read a column such as `First Name` as the field `first_name`, and say which fields are absent."""
        found = {field: self._column_like(field) for field in fields}
        self._renames = {column: field for field, column in found.items() if column}
        absent = ", ".join(field for field, column in found.items() if not column)
        if self.names and not self._renames:
            raise self.source.error(
                f"it has none of the model's fields ({absent}), only {', '.join(self.names)}"
            )
        if self.names and absent:
            self.source.note(
                f"the model's fields {absent} are not in its first records, and count as missing"
            )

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
            raise self.source.error(f"{flag} names {name}, but the columns are {', '.join(self.names)}")
        return found

    def _chunks(self) -> Iterator[Any]:
        source, settings = self.source, self._settings
        for magic, problem in _OTHER_MAGIC.items():
            if source.head.startswith(magic):
                raise source.error(f"this is {problem}")
        if source.suffix == ".parquet" or source.head.startswith(_PARQUET_MAGIC + b"\x15"):
            from blockboost_worker.files.parquet import read_parquet

            return read_parquet(source)
        start = source.head[:4096].decode(source.encoding, "ignore").lstrip()
        if not start and len(source.head) < 4096:
            raise source.error("the file is empty")
        if source.suffix in _JSON_SUFFIXES or re.match(r'(\[\s*)?{\s*"', start):
            from blockboost_worker.files.json_lines import read_json_array, read_json_lines

            return read_json_array(source) if start.startswith("[") else read_json_lines(source)
        return read_delimited(source, find_layout(source, settings.separator, settings.header_line))


def _trimmed(columns: Columns, name: str, rows: int) -> pa.Array:
    return pc.utf8_trim_whitespace(columns[name]) if name in columns else pa.nulls(rows, pa.string())
