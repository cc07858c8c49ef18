"""Generated contacts for the benchmarks: records.csv.gz with ids from 0, and matches.csv.gz."""

import csv
import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.csv

from blockboost_worker.demo import contacts as generator

ROOT = Path(__file__).absolute().parents[1]
RESULTS = ROOT / "build" / "benchmarks"
_CENSUS_GENERATOR = ROOT.parent / "shared" / "tools" / "make_contacts.py"
# Nothing was tuned on this seed.
SEED = 7


def add_arguments(parser, size):
    parser.add_argument("--size", type=int, default=size, help=f"contacts to generate (default: {size:,})")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--data", type=Path, help="a folder of contacts to use instead")


def folder_from(arguments):
    return arguments.data or contacts(arguments.size, arguments.seed)


def contacts(size, seed=SEED):
    """The folder of these contacts, made on first use.

    Names follow the US census if the generator beside the labelled data sets is there, and else Faker.
    """
    census = _CENSUS_GENERATOR.exists()
    folder = RESULTS / f"contacts-{'census' if census else 'faker'}-{size}-seed-{seed}"
    if not folder.exists():
        print(f"Generating {folder.name}", file=sys.stderr)
        partial = folder.with_name(folder.name + ".partial")
        partial.mkdir(parents=True, exist_ok=True)
        if census:
            subprocess.run(
                [sys.executable, _CENSUS_GENERATOR, str(size), partial, f"--seed={seed}"], check=True
            )
        else:
            _write(size, seed, partial)
        partial.rename(folder)
    return folder


def read_pairs(path):
    """int[pairs, 2]: the earlier and the later row."""
    table = pyarrow.csv.read_csv(
        path, convert_options=pyarrow.csv.ConvertOptions(include_columns=["left", "right"])
    )
    return np.stack([column.to_numpy() for column in table.columns], axis=1).astype(np.int64)


def among(pairs, others):
    """bool[pairs]: which of them are also in `others`."""
    return np.isin(pairs[:, 0] << 32 | pairs[:, 1], others[:, 0] << 32 | others[:, 1])


def _write(size, seed, folder):
    with (
        gzip.open(folder / "records.csv.gz", "wt", 1, encoding="utf-8", newline="") as record_file,
        gzip.open(folder / "matches.csv.gz", "wt", 1, encoding="utf-8", newline="") as match_file,
    ):
        records, matches = csv.writer(record_file), csv.writer(match_file)
        matches.writerow(["left", "right"])
        for row, (contact, earlier) in enumerate(generator.stream(size, seed)):
            if not row:
                records.writerow(contact)
            records.writerow(contact.values())
            matches.writerows((other, row) for other in earlier)
