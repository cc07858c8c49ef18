"""The columns of entities.csv."""

from typing import IO

from blockboost.entities.entities import Entities, entity_ids
from blockboost.records.batch import split_identities
from blockboost_worker.files.output import CsvWriter

_ROWS_AT_ONCE = 200_000


def write_entities(out: IO[bytes], entities: Entities, *, linked: bool, scoped: bool) -> int:
    """A row per record, in the file's order. Returns the number of entities."""
    entities.regroup()
    writer = CsvWriter(out, ["id", "entity"] + ["source"] * linked + ["scope"] * scoped)
    slots = entities.live_slots()
    for start in range(0, len(slots), _ROWS_AT_ONCE):
        some = slots[start : start + _ROWS_AT_ONCE]
        scopes, sources, ids = split_identities(entities.identities.take(some))
        writer.write([ids, entity_ids(entities.numbers(some))] + [sources] * linked + [scopes] * scoped)
    return entities.next_number - 1
