"""The columns of the CSV files of pairs and of entities."""

from typing import IO

from blockboost import Model, Pairs
from blockboost.entities.entities import Entities
from blockboost.kernels import arrow
from blockboost_worker.files.output import CsvWriter


class PairWriter:
    def __init__(self, file: IO[bytes], model: Model, *, scoped: bool) -> None:
        self.written = 0
        self._names = ["left", "right", "distance", "probability"]
        self._names += ["left_source", "right_source"] * model.link + ["scope"] * scoped
        self._writer = CsvWriter(file, self._names + [f"evidence_{name}" for name in model.field_names])

    def write(self, pairs: Pairs) -> None:
        found = pairs.to_arrow()
        columns = [*found.select(self._names).columns, *found["evidence"].flatten()]
        self._writer.write([column.combine_chunks() for column in columns])
        self.written += len(pairs)


def write_entities(out: IO[bytes], entities: Entities, *, linked: bool, scoped: bool) -> int:
    """A row per record, in the file's order. Returns the number of entities."""
    entities.regroup()
    names = ["id", "entity"] + ["source"] * linked + ["scope"] * scoped
    writer = CsvWriter(out, names)
    for columns in map(entities.columns, arrow.in_parts(entities.live_slots())):
        writer.write([columns[name] for name in names])
    return entities.next_number - 1
