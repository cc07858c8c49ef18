"""The cost of keeping entities, without the index or Kafka, on made-up pairs."""

import argparse
import time

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.tables import print_table
from blockboost import Outcome
from blockboost.entities.entities import Entities, ScoredPairs

_BATCH = 30_000
_PAIRS_PER_RECORD = 0.25
_TOP = 20


def _identities(numbers):
    return pc.utf8_replace_slice(pa.array(numbers).cast(pa.string()), 0, 0, "\x1f\x1f")


def _add(entities, start, count, rows, left, probability):
    """Returns the CPU seconds that the batch and its regrouping took."""
    sequences = start + np.arange(count)
    identities, pairs = _identities(sequences), ScoredPairs(rows, _identities(left), probability)
    started = time.process_time()
    entities.apply(identities, np.full(count, Outcome.NEW), sequences, pairs)
    entities.regroup()
    return time.process_time() - started


def scattered(size):
    """A quarter of the records pair with a random earlier one, and one such pair in ten is weak."""
    rng, entities, seconds = np.random.default_rng(0), Entities(), 0
    before = psutil.Process().memory_info().rss
    for start in range(0, size, _BATCH):
        rows = np.flatnonzero(rng.random(_BATCH) < _PAIRS_PER_RECORD)[1:]
        probability = np.where(rng.random(len(rows)) < 0.1, 0.7, 0.99)
        seconds += _add(entities, start, _BATCH, rows, rng.integers(0, start + rows), probability)
    used = psutil.Process().memory_info().rss - before
    return [f"{len(entities):,}", f"{seconds / len(entities) * 1e6:.2f}", f"{used / len(entities):.0f}"]


def flooded(size):
    """The seconds that one more copy costs an entity of `size` copies, each paired with the last twenty."""
    entities, rows = Entities(), np.repeat(np.arange(_TOP, size), _TOP)
    left = rows - 1 - np.tile(np.arange(_TOP), size - _TOP)
    _add(entities, 0, size, rows, left, np.ones(len(rows)))
    return _add(entities, size, 1, np.zeros(1, int), np.array([size - 1]), np.ones(1))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks entities", description=__doc__)
    parser.add_argument("--size", type=int, default=20_000_000)
    parser.add_argument("--copies", type=int, default=500_000)
    arguments = parser.parse_args()
    scattered(_BATCH)
    print_table("Entities", ["Records", "CPU µs per record", "Bytes per record"], [scattered(arguments.size)])
    print(f"\nA change to an entity of {arguments.copies:,} records: {flooded(arguments.copies):.2f} CPU s")


if __name__ == "__main__":
    main()
