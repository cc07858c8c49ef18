"""Samples an input of any size in two passes.

A uniform sample alone would lose nearly all duplicates: 5% of the records hold 0.25% of the pairs. So the
second pass finds, in the whole input, the nearest neighbours of some of the sampled records.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.errors import BlockBoostError
from blockboost.indexing.index import Index
from blockboost.kernels import arrow
from blockboost.kernels.hashes import scramble
from blockboost.model import Model
from blockboost.options import Progress, no_progress
from blockboost.records.batch import Records
from blockboost.training.examples.pair_set import PairSet

Batches = Callable[[], Iterable[Records]]
_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True)
class Sample:
    records: Records  # in random order
    positions: np.ndarray  # in the input
    total: int
    named: Records  # the records that labels name
    leading: Records  # the input's first records, in order: a random sample would miss the retries

    def in_order(self) -> Records:
        """The leading records, and then those of the sample that come later."""
        later = np.flatnonzero(self.positions >= len(self.leading))
        return Records.concat([self.leading, self.records.take(later[np.argsort(self.positions[later])])])


def _numbered(batches: Batches) -> Iterator[tuple[np.ndarray, Records]]:
    seen = 0
    for batch in batches():
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            some = batch.slice(start, start + _ROWS_AT_ONCE)
            yield np.arange(seen, seen + len(some)), some
            seen += len(some)


def draw(batches: Batches, size: int, names: pa.Array, seed: int) -> Sample:
    """The records with the lowest hashed positions, so the sample does not depend on the batches."""
    kept: list[Records] = []
    named, leading = [], []
    positions, ranks, worst, total = np.empty(0, np.int64), np.empty(0, np.int64), 2**63 - 1, 0

    def prune() -> Records:
        nonlocal positions, ranks, worst
        order = np.argsort(ranks)[:size]
        positions, ranks = positions[order], ranks[order]
        worst = ranks[-1] if len(ranks) == size else worst
        return Records.concat(kept).take(order)

    for numbers, batch in _numbered(batches):
        if total < size:
            leading.append(batch.slice(0, size - total))
        total += len(batch)
        drawn = scramble(numbers + (seed % 2**22 << 40))
        chosen = drawn <= worst
        kept.append(batch.take(chosen))
        positions, ranks = (
            np.concatenate([positions, numbers[chosen]]),
            np.concatenate([ranks, drawn[chosen]]),
        )
        if len(ranks) > 2 * size:
            kept = [prune()]
        if len(names):
            is_named = pc.or_(pc.is_in(batch.ids, names), pc.is_in(batch.identities(), names))
            named.append(batch.take(np.array(is_named.to_pylist())))
    if total < 2:
        raise BlockBoostError(f"training needs at least 2 records, and got {total}")
    records = prune()
    return Sample(records, positions, total, Records.concat(named), Records.concat(leading))


def find_neighbours(
    model: Model,
    anchors: Records,
    positions: np.ndarray,
    batches: Batches,
    total: int,
    count: int,
    progress: Progress = no_progress,
) -> PairSet:
    """Each anchor's `count` nearest other records, by anchor. Anchors are the first rows of the result."""
    index = Index(model)
    numbers = np.arange(len(anchors))
    index.apply(arrow.numerals(numbers), _encode(model, anchors), numbers, probe=False)
    per_probe = int(np.clip(6 * count * len(anchors) / total, 3, 4 * count))
    # Columns of the pairs so far: the anchor, the neighbour's position in the input, and the distance.
    pairs = [(numbers[:0], numbers[:0], np.empty(0, np.float32))]
    pool, pool_positions = [anchors], [positions]
    worst, waiting = np.full(len(anchors), np.inf), 0

    def prune() -> tuple[np.ndarray, np.ndarray]:
        anchor, position, distance = map(np.concatenate, zip(*pairs, strict=True))
        order = np.argsort(anchor + distance / np.float64(4), stable=True)
        rank = np.arange(len(order)) - np.searchsorted(anchor[order], anchor[order])
        worst[anchor[order[rank == count - 1]]] = distance[order[rank == count - 1]]
        order = order[rank < count]
        pairs[:] = [(anchor[order], position[order], distance[order])]
        known, first_rows = np.unique(np.concatenate(pool_positions), return_index=True)
        rows = first_rows[np.searchsorted(known, position[order])]
        needed, new_rows = np.unique(np.concatenate([numbers, rows]), return_inverse=True)
        pool[:] = [Records.concat(pool).take(needed)]
        pool_positions[:] = [np.concatenate(pool_positions)[needed]]
        return anchor[order], new_rows[len(anchors) :]

    for places, batch in _numbered(batches):
        batch = replace(
            batch, fields={name: batch.fields[name] for name in batch.fields if name in anchors.fields}
        )
        rows, anchor, distance = index.nearest(_encode(model, batch), per_probe)
        near = (distance < worst[anchor]) & (positions[anchor] != places[rows])
        pairs.append((anchor[near], places[rows[near]], distance[near]))
        used = np.unique(rows[near])
        pool.append(batch.take(used))
        pool_positions.append(places[used])
        waiting += int(near.sum())
        if waiting > count * len(anchors):
            prune()
            waiting = 0
        progress("Finding likely duplicates", int(places[-1]) + 1, total)
    left, right = prune()
    return PairSet(pool[0], left, right)


def _encode(model: Model, records: Records) -> np.ndarray:
    """Without scopes: a small tenant's records have too few neighbours of their own to learn from."""
    return model.encode(replace(records, scopes=None))
