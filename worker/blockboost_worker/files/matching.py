"""Runs a file through the engine, with reading, encoding and probing each on a thread of its own."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa

from blockboost import Changes, Index, Model, Outcome, Records
from blockboost_worker.files.records import RecordFile
from blockboost_worker.progress import Report

T = TypeVar("T")


@dataclass(frozen=True)
class Matched:
    records: Records
    identities: pa.Array
    first_row: int
    changes: Changes


def match_file(file: RecordFile, model: Model, progress: Report | None = None) -> Iterator[Matched]:
    """Each batch with its pairs, in the file's order."""
    batches = _ahead(file.batches(progress, "Matching"))
    encoded = _ahead((records, records.identities(), model.encode(records)) for records in batches)
    return _ahead(_probe(file, Index(model), encoded))


def _probe(
    file: RecordFile, index: Index, encoded: Iterator[tuple[Records, pa.Array, np.ndarray]]
) -> Iterator[Matched]:
    done = 0
    for records, identities, codes in encoded:
        changes = index.apply(identities, codes, np.arange(done, done + len(records)))
        # On a topic this would be an update. In a file it is more often two exports with the same ids.
        for row in np.flatnonzero(changes.outcomes == Outcome.UPDATED)[:1]:
            raise file.source.error(
                f"record {done + row + 1:,} has the id {records.ids[row].as_py()!r} of an earlier, different "
                "record; name a unique column with --id, or number the rows with --id ''"
            )
        yield Matched(records, identities, done, changes)
        done += len(records)


def _ahead(items: Iterator[T], depth: int = 2) -> Iterator[T]:
    """The same items, made on another thread while the caller works on earlier ones."""
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(thread.submit(next, items, None))
            yield item
