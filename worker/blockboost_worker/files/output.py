"""Writes results whole or not at all, and keeps users' text from running in a spreadsheet."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost import BlockBoostError
from blockboost.kernels import arrow
from blockboost_worker.files.input_file import COMPRESSIONS

_FORMULA_STARTS = b"=+-@\t\r"
_NUMBER = r"^[+-]?\p{Sc}?[\d.,]*\d([eE][+-]?\d+)?$"
_NEEDS_QUOTES = b',;"\r\n\t'
_SPECIAL = np.zeros(256, bool)
_SPECIAL[list(_NEEDS_QUOTES)] = True


def check_destination(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any long work, a destination that cannot be written or is an input."""
    if path.is_dir():
        raise BlockBoostError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise BlockBoostError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise BlockBoostError(f"{path} is an input too; writing it would destroy it")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only if the block ends well. `-` is standard output."""
    if str(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            with _compressing(file, COMPRESSIONS.get(path.suffix.lower())) as stream:
                yield stream
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _compressing(file: IO[bytes], compression: str | None) -> IO[bytes]:
    if compression == "xz":
        import lzma

        return lzma.open(file, "wb")
    return pa.CompressedOutputStream(file, compression) if compression else file


class CsvWriter:
    """UTF-8 CSV. Text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def __init__(self, file: IO[bytes], names: Sequence[str]) -> None:
        self._file = file
        self.write([arrow.from_texts([name]) for name in names])

    def write(self, columns: Sequence[pa.Array]) -> None:
        """Text columns are escaped. Numbers and dictionaries of our own words are written as they are."""
        cells = [
            _escaped(column) if column.type == pa.string() else column.cast(pa.string()) for column in columns
        ]
        comma, newline, blank = arrow.from_texts([",", "\n", ""])
        rows = pc.binary_join_element_wise(*cells, comma, null_handling="replace")
        lines = pc.binary_join_element_wise(rows, blank, newline)
        self._file.write(arrow.bytes_of(lines)[0].data)


def _escaped(column: pa.Array) -> pa.Array:
    data, bounds = arrow.bytes_of(column)
    starts = data[bounds[:-1][np.diff(bounds) > 0]]
    if np.isin(starts, list(_FORMULA_STARTS + b" ")).any():
        guarded = pc.replace_substring_regex(column, r"^( *[=+\-@\t\r])", r"'\1", max_replacements=1)
        column = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, guarded)
    if _SPECIAL[data].any():
        quote, blank = arrow.from_texts(['"', ""])
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(column, '"', '""'), quote, blank)
        column = pc.if_else(pc.match_substring_regex(column, r'[,;"\r\n\t]'), quoted, column)
    return column
