"""The resolver's state: one self-contained value per record, with its entity and what `unique` knows of it.

A value lists the pairs that came with its record's last change, naming each other record by its arrival.
When that other one changes, the value is left as it is: the versions show that the pair no longer stands.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost import BlockBoostError
from blockboost.entities.entities import Entities
from blockboost.entities.grouping import Links
from blockboost.kernels import arrow, pages
from blockboost.unique.kept import SAVED

VERSION = 2
_KEPT = ("arrival", "version", "time", "entity")
# "format" is VERSION. "version" is the sequence of the record's last change.
_HEADER_1 = np.dtype(
    [("format", "u1"), *((name, "<i8") for name in ("arrival", "version", "time", "message", "entity"))]
)
_HEADER = np.dtype([*_HEADER_1.descr, ("digest", "<i8", 2), ("original", "<i8", 2)])
_SAVED_PARTS = ["digest", "original", "message"]
_PAIR = np.dtype([("arrival", "<i8"), ("strength", "<u2")])


def to_values(entities: Entities, slots: np.ndarray, saved: np.ndarray) -> pa.Array:
    """The values of these live records, after a `regroup`. `saved` has a row for each."""
    records, links = entities.graph.records, entities.graph.announced(slots)
    headers, pairs = np.empty(len(slots), _HEADER), np.empty(len(links.left), _PAIR)
    headers["format"], headers[list(_KEPT)] = VERSION, records[slots][list(_KEPT)]
    headers[_SAVED_PARTS] = saved
    pairs["arrival"], pairs["strength"] = records["arrival"][links.left], links.strength
    pair_bytes = _PAIR.itemsize * np.bincount(links.right, minlength=len(slots))
    in_header = _in_header(pair_bytes)
    data = np.empty(len(in_header), np.uint8)
    data[in_header], data[~in_header] = headers.view(np.uint8), pairs.view(np.uint8)
    bounds = np.concatenate([[0], np.cumsum(_HEADER.itemsize + pair_bytes)])
    return pa.Array.from_buffers(pa.large_binary(), len(slots), [None, *map(pa.py_buffer, (bounds, data))])


class Loader:
    """Fills empty `Entities`: `add` values from the oldest on, with null for a record that is gone."""

    def __init__(self, entities: Entities) -> None:
        self._entities = entities
        self._saved = pages.Growing(SAVED)
        self._pairs = [(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, _PAIR))]

    @property
    def saved(self) -> np.ndarray:
        """What `unique` remembered of each record, by its slot."""
        return self._saved.first(len(self._entities.identities))

    def add(self, identities: pa.Array, values: pa.Array) -> None:
        slots = self._entities.slots_for(identities)
        data, bounds = arrow.bytes_of(_upgraded(values))
        stored = np.flatnonzero(np.diff(bounds))
        counts, rest = np.divmod(np.diff(bounds)[stored] - _HEADER.itemsize, _PAIR.itemsize)
        if rest.any() or (counts < 0).any() or (data[bounds[stored]] != VERSION).any():
            raise BlockBoostError("the stored entities are damaged, or were written by a newer version")
        in_header = _in_header(counts * _PAIR.itemsize)
        headers = np.zeros(len(slots), _HEADER)
        headers[stored] = data[in_header].view(_HEADER)
        latest = len(slots) - 1 - np.unique(slots[::-1], return_index=True)[1]
        for name in _KEPT:
            self._entities.graph.records[name][slots[latest]] = headers[name][latest]
        self.saved[slots[latest]] = headers[_SAVED_PARTS][latest]
        owners = np.repeat(stored, counts)
        self._pairs.append(
            (slots[owners].astype(np.int32), headers["version"][owners], data[~in_header].view(_PAIR))
        )

    def finish(self, next_number: int) -> None:
        right, versions, pairs = map(np.concatenate, zip(*self._pairs, strict=True))
        records = self._entities.graph.records
        by_arrival = np.argsort(records["arrival"], kind="stable")
        found = np.searchsorted(records["arrival"][by_arrival], pairs["arrival"])
        left = by_arrival[np.minimum(found, len(records) - 1)]
        stands = (records["arrival"][left] == pairs["arrival"]) & (records["version"][left] < versions)
        stands &= (records["arrival"][right] > 0) & (records["version"][right] == versions)
        # A record is written again whenever its entity changes, and compaction may not have caught up.
        rows = np.flatnonzero(stands)
        rows = rows[np.unique(left[rows] << 32 | right[rows], return_index=True)[1]]
        self._entities.graph.load(Links(left[rows], right[rows], pairs["strength"][rows]))
        self._entities.next_number = next_number


def _upgraded(values: pa.Array) -> pa.Array:
    """Format 1 has no digests of values. They become zero, and the unique topic supplies them later."""
    is_old = pc.starts_with(values, "\x01")
    if not is_old.true_count:
        return values
    end = _HEADER_1.itemsize
    longer = pc.binary_replace_slice(values, end, end, bytes(_HEADER.itemsize - end))
    return pc.if_else(is_old, pc.binary_replace_slice(longer, 0, 1, bytes([VERSION])), values)


def _in_header(pair_bytes: np.ndarray) -> np.ndarray:
    """For each byte of values that lie end to end, whether it is in a header."""
    lengths = np.column_stack([np.full(len(pair_bytes), _HEADER.itemsize), pair_bytes])
    return np.repeat(np.tile([True, False], len(pair_bytes)), lengths.ravel())
