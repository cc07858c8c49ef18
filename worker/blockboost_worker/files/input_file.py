"""A file as a stream of bytes or of blocks of whole lines, whatever its compression and encoding."""

import io
import lzma
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa

from blockboost import BlockBoostError
from blockboost.records.tables import Table

BLOCK_CHARACTERS = 1 << 21
MAX_LINE_CHARACTERS = 1 << 24
HEAD_BYTES = 1 << 20
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}
# Statistics cannot tell one legacy code page from another by a few accented names.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


@dataclass(frozen=True)
class TextBlock:
    text: str
    """Whole lines, each ending in a line feed."""
    first_line: int
    lines: int


class InputFile:
    """Can be read any number of times, by one reader at a time."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.size = path.stat().st_size
        if not path.is_file():
            raise BlockBoostError(f"{path} is a folder or a pipe; name an ordinary file")
        self.compression = COMPRESSIONS.get(path.suffix.lower())
        self.suffix = Path(path.stem if self.compression else path.name).suffix.lower()
        self.share_read = 0.0
        self._given_encoding = encoding
        self._notes: set[str] = set()

    @cached_property
    def head(self) -> bytes:
        """The first bytes, decompressed."""
        with self.open() as (stream, _):
            return stream.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        if self._given_encoding:
            return self._given_encoding
        found = chardet.detect(self.head, include_encodings=_ENCODINGS, max_bytes=HEAD_BYTES)["encoding"]
        encoding = "utf-8" if found in (None, "ascii") else str(found)
        if not encoding.lower().startswith("utf"):
            self.note(f"read as {encoding}; give --encoding if that is wrong")
        return encoding

    @contextmanager
    def open(self) -> Iterator[tuple[Any, Any]]:
        """The decompressed stream and the file under it."""
        with pa.OSFile(os.fsencode(self.path)) as file:
            try:
                if self.compression == "xz":
                    yield lzma.open(file), file  # noqa: SIM115
                else:
                    yield pa.input_stream(file, compression=self.compression), file
            except (OSError, EOFError, lzma.LZMAError) as error:
                raise self.error(f"the file is damaged or cut short ({error})") from None

    def blocks(self, size: int | None = None) -> Iterator[TextBlock]:
        line = 1
        with self._open_text() as (reader, file):
            while text := reader.read(size or BLOCK_CHARACTERS):
                rest = reader.readline(MAX_LINE_CHARACTERS)
                if len(rest) == MAX_LINE_CHARACTERS:
                    raise self.error(
                        f"longer than {MAX_LINE_CHARACTERS:,} characters", line + text.count("\n")
                    )
                text += rest
                text += "" if text.endswith("\n") else "\n"
                self.share_read = file.tell() / self.size
                block = TextBlock(text, line, text.count("\n"))
                yield block
                line += block.lines

    def text(self, limit: int) -> str:
        """The first `limit` characters."""
        with self._open_text() as (reader, _):
            text = "".join(
                islice(iter(lambda: reader.read(BLOCK_CHARACTERS), ""), limit // BLOCK_CHARACTERS + 1)
            )
        self.share_read = 1
        return text[:limit]

    def error(self, message: str, line: int | None = None) -> BlockBoostError:
        return BlockBoostError(f"{self.path}{f', line {line}' if line else ''}: {message}")

    def note(self, message: str) -> None:
        """Tell the user, once, of a choice made in reading the file."""
        if message not in self._notes:
            self._notes.add(message)
            print(f"{self.path}: {message}", file=sys.stderr)

    @contextmanager
    def _open_text(self) -> Iterator[tuple[io.TextIOWrapper, Any]]:
        with self.open() as (stream, file):
            try:
                yield io.TextIOWrapper(stream, self.encoding), file
            except UnicodeError:
                raise self.error(f"not valid {self.encoding}; give --encoding, such as cp1252") from None


@dataclass(frozen=True)
class Chunk:
    table: Table
    """The rows with their nesting and their types."""
    json_lines: str | None = None
    """Their text, if they came as JSON Lines. It may also hold blank lines."""
