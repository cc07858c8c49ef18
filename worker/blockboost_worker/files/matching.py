"""Runs a file through the engine, with reading, encoding and probing each on a thread of its own."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from blockboost import Changes, Index, Model, Outcome, Records
from blockboost.options import Progress
from blockboost.unique.values import Values
from blockboost_worker.files.input_file import Chunk
from blockboost_worker.files.records import RecordFile

T = TypeVar("T")


@dataclass(frozen=True)
class FileBatch:
    file: RecordFile
    chunk: Chunk
    first_row: int
    records: Records
    identities: pa.Array
    changes: Changes | None = None
    known_values: Values | None = None

    @cached_property
    def values(self) -> Values:
        return self.known_values or self.file.values_of(self.chunk)


def read_file(file: RecordFile, progress: Progress) -> Iterator[FileBatch]:
    """Each batch in the file's order, without pairs. Its records have no fields."""

    def batches() -> Iterator[FileBatch]:
        for first_row, chunk in file.numbered_chunks(progress, "Reading"):
            values = file.values_of(chunk)
            records = file.to_records(values.columns(file.role_columns), first_row, len(values))
            yield FileBatch(file, chunk, first_row, records, records.identities(), known_values=values)

    return _ahead(batches())


def match_file(file: RecordFile, model: Model, progress: Progress | None = None) -> Iterator[FileBatch]:
    """Each batch with its pairs, in the file's order."""

    def batches() -> Iterator[FileBatch]:
        for first_row, chunk in file.numbered_chunks(progress, "Matching"):
            records = file.to_records(file.columns_of(chunk), first_row, len(chunk.table))
            yield FileBatch(file, chunk, first_row, records, records.identities())

    encoded = _ahead((batch, model.encode(batch.records)) for batch in _ahead(batches()))
    return _ahead(_probe(Index(model), encoded))


def _probe(index: Index, encoded: Iterator[tuple[FileBatch, np.ndarray]]) -> Iterator[FileBatch]:
    for batch, codes in encoded:
        changes = index.apply(batch.identities, codes, batch.first_row + np.arange(len(codes)))
        # An event's id returns with its retries. Among things, it more often means two exports in one file.
        updates = np.flatnonzero(changes.outcomes == Outcome.UPDATED)
        if len(updates) and index.model.summary.treated_as == "things":
            raise batch.file.input.error(
                f"record {batch.first_row + updates[0] + 1:,} has the id "
                f"{batch.records.ids[updates[0]].as_py()!r} of an earlier, different record; "
                "name a unique column with --id, or number the rows with --id ''"
            )
        yield replace(batch, changes=changes)


def _ahead(items: Iterator[T], depth: int = 2) -> Iterator[T]:
    """The same items, made on another thread while the caller works on earlier ones."""
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(thread.submit(next, items, None))
            yield item
