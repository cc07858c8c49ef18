"""A file's entities, and its rows without the duplicates."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
import pyarrow as pa

from blockboost import strings
from blockboost.entities.digests import digest_records
from blockboost.entities.entities import Entities, ScoredPairs, entity_ids
from blockboost.entities.options import EntityOptions
from blockboost.errors import BlockBoostError
from blockboost.records import split_identities
from blockboost_worker.files.matching import Matched
from blockboost_worker.files.output import CsvWriter
from blockboost_worker.files.records import RecordFile
from blockboost_worker.files.source import COMPRESSIONS

_ROWS_AT_ONCE = 200_000


class Answers:
    """Give it every batch of the file in order, and then write."""

    def __init__(self, file: RecordFile, options: EntityOptions) -> None:
        self._file = file
        self._entities = Entities(options)
        self._unique = [np.empty(0, bool)]
        self._field_sets: set[frozenset[str]] = set()

    def add(self, batch: Matched) -> None:
        self._field_sets.add(frozenset(batch.records.fields))
        sequences = batch.first_row + np.arange(len(batch.records))
        digests, pairs = digest_records(batch.records), ScoredPairs.of(batch.changes)
        self._unique.append(
            self._entities.apply(batch.identities, batch.changes.outcomes, sequences, digests, pairs)
        )

    def write_entities(self, out: IO[bytes], *, linked: bool, scoped: bool) -> int:
        """A row per record, in the file's order. Returns the number of entities."""
        entities = self._entities
        entities.regroup()
        writer = CsvWriter(out, ["id", "entity"] + ["source"] * linked + ["scope"] * scoped)
        slots = entities.live_slots()
        for start in range(0, len(slots), _ROWS_AT_ONCE):
            some = slots[start : start + _ROWS_AT_ONCE]
            scopes, sources, ids = split_identities(entities.names.take(some))
            writer.write([ids, entity_ids(entities.numbers(some))] + [sources] * linked + [scopes] * scoped)
        return entities.next_number - 1

    def write_unique(self, out: IO[bytes], path: Path) -> int:
        """Reads the file again, for all its columns. Returns the number of rows that were left out."""
        unique = np.concatenate(self._unique)
        suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in COMPRESSIONS]
        write = _WRITERS.get("".join(suffixes[-1:]), _write_csv)
        names = self._file.names
        if len(self._field_sets) > 1:  # later JSON records may bring more columns
            names = list({name: None for columns in self._file.columns() for name in columns})
        write(out, names, self._kept(names, unique))
        return int((~unique).sum())

    def _kept(self, names: list[str], unique: np.ndarray) -> Iterator[list[pa.Array]]:
        done = 0
        for columns in self._file.columns():
            count = len(next(iter(columns.values())))
            rows = strings.from_numbers(np.flatnonzero(unique[done : done + count]))
            blank = pa.nulls(count, pa.string())
            yield [columns.get(name, blank).take(rows).cast(pa.string()) for name in names]
            done += count
        if done != len(unique):
            raise BlockBoostError("the file of records changed while it was read")


def _write_csv(out: IO[bytes], names: list[str], batches: Iterable[list[pa.Array]]) -> None:
    writer = CsvWriter(out, names)
    for columns in batches:
        writer.write(columns)


def _write_json_lines(out: IO[bytes], names: list[str], batches: Iterable[list[pa.Array]]) -> None:
    for columns in batches:
        rows = pa.record_batch(columns, names).to_pylist()
        out.write(msgspec.json.Encoder().encode_lines(rows))


def _write_parquet(out: IO[bytes], names: list[str], batches: Iterable[list[pa.Array]]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(out, pa.schema([(name, pa.string()) for name in names])) as writer:
        for columns in batches:
            writer.write_batch(pa.record_batch(columns, names))


_WRITERS = {".jsonl": _write_json_lines, ".ndjson": _write_json_lines, ".parquet": _write_parquet}
