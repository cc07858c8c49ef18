"""How soon the command answers, once its kernels are compiled."""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data
from benchmarks.processes import blockboost
from benchmarks.tables import print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with TemporaryDirectory() as scratch:
        model, out = Path(scratch, "model"), Path(scratch, "pairs.csv")
        blockboost("train", data.contacts(20_000) / "records.csv.gz", "--out", model)
        small = data.contacts(1000) / "records.csv.gz"
        commands = {
            "--help": ["--help"],
            "worker --help": ["worker", "--help"],
            "dedupe --model, 1,000 rows": ["dedupe", small, "--model", model, "--out", out],
            "dedupe with training, 1,000 rows": ["dedupe", small, "--out", out],
        }
        rows = [
            (name, f"{statistics.median(blockboost(*command).seconds for _ in range(runs)):.2f}")
            for name, command in commands.items()
        ]
    print_table(f"Start-up, median of {runs} runs", ("Command", "Seconds"), rows)


if __name__ == "__main__":
    main()
