"""The time that training takes: by default on a large file, and as the paper's Algorithm 1."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import data
from benchmarks.processes import blockboost
from benchmarks.tables import print_table
from blockboost.training.learners.stumps import algorithm_1

_PAIRS, _FEATURES, _ROUNDS = 56_100, 300, 150


def time_algorithm_1():
    """Every pair has two records of its own, which is the dearest case. Matches are noisy copies."""
    rng = np.random.default_rng(0)
    is_match = rng.random(_PAIRS) < 0.5
    left, noise = rng.standard_normal((2, _FEATURES, _PAIRS), np.float32)
    values = np.concatenate([left, np.where(is_match, left + noise / 2, noise)], axis=1)
    rows, rounds = np.arange(_PAIRS), []
    algorithm_1(values, rows, _PAIRS + rows, is_match, 1)  # loads the compiled kernel
    started = time.perf_counter()
    algorithm_1(values, rows, _PAIRS + rows, is_match, _ROUNDS, lambda _, done, total: rounds.append(done))
    return time.perf_counter() - started, len(rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_arguments(parser, 1_000_000)
    folder = data.folder_from(parser.parse_args())
    with TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        blockboost("train", data.contacts(20_000) / "records.csv.gz", "--out", model)  # compiles the kernels
        usage = blockboost("train", folder / "records.csv.gz", "--out", model)
    seconds, rounds = time_algorithm_1()
    rows = [
        (f"train on {folder.name}, whole process", f"{usage.seconds:.1f}", f"{usage.peak_bytes / 1e6:,.0f}"),
        (f"Algorithm 1: {_PAIRS:,} pairs, {_FEATURES} features, {rounds} rounds", f"{seconds:.1f}", ""),
    ]
    print_table("Training", ("Job", "Seconds", "Peak MB"), rows)


if __name__ == "__main__":
    main()
