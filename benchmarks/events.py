"""Event streams of many shapes: what is dropped and what is paired, and the speed of `unique`."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import processes
from benchmarks.event_streams import BODIES, Shape, advice_for, generate, likely_retries, options_in
from benchmarks.tables import print_table
from blockboost import UniqueFilter, train

_STAMPS = {
    "nothing": ("uuid", "iso", ()),
    "nothing; no id": (None, "epoch", ()),
    "nothing; no time, and ids that differ only in case": ("cased", None, ()),
    "send time": ("uuid", "epoch", ("logged",)),
    "send time; no id": (None, "iso", ("logged",)),
    "send time and id": ("serial", "iso", ("ref", "logged")),
    "send time and attempt": ("uuid", "iso", ("logged", "attempt")),
    "send time and gateway": ("uuid", "iso", ("logged", "gateway")),
}
_DUCKDB = """
import duckdb, sys
duckdb.sql(f"COPY (SELECT DISTINCT * FROM read_json('{sys.argv[1]}')) TO '{sys.argv[2]}'")
"""


def answers(stamps, size):
    """Summed over the kinds of stream."""
    flags = []
    for body in BODIES:
        shape = Shape(body, *stamps)
        events, retries = map(list, zip(*generate(shape, size, seed=7), strict=True))
        clean = [event for event, _ in generate(shape, size, seed=8, retries=0)]
        dropped = [
            ~UniqueFilter(**options).add(events).unique for options in ({}, options_in(advice_for(events)))
        ]
        flags.append([retries, *dropped, *(likely_retries(train(seen), events) for seen in (events, clean))])
    retries, *found = np.concatenate(flags, axis=1)
    return [f"{each[retries].mean():.1%} / {each[~retries].sum():,}" for each in found]


def speed(size):
    with TemporaryDirectory() as scratch:
        records, unique = Path(scratch) / "events.jsonl", Path(scratch) / "unique.jsonl"
        events = [event for event, _ in generate(Shape("payments"), size)]
        records.write_text("".join(json.dumps(event) + "\n" for event in events))
        ours = processes.blockboost("dedupe", records, "--unique", unique).seconds
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", _DUCKDB, records, unique], check=True)
        peer = time.perf_counter() - started
    seen, started = UniqueFilter(), time.perf_counter()
    for start in range(0, size, 10_000):
        seen.add(events[start : start + 10_000])
    return [f"{size:,}", *(f"{seconds:.2f}" for seconds in (ours, time.perf_counter() - started, peer))]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks events", description=__doc__)
    parser.add_argument("--size", type=int, default=40_000, help="events of each shape")
    parser.add_argument("--only", choices=["answers", "speed"])
    arguments = parser.parse_args()
    if arguments.only != "speed":
        header = [
            "A retry changes",
            "Dropped by default",
            "With the advice",
            "Paired",
            "Trained without retries",
        ]
        rows = [[name, *answers(stamps, arguments.size)] for name, stamps in _STAMPS.items()]
        print_table("Share of the retries / number of real events", header, rows)
    if arguments.only != "answers":
        header = ["Events", "`dedupe --unique`", "`UniqueFilter` on dicts", "DuckDB `SELECT DISTINCT`"]
        print_table("Seconds", header, [speed(size) for size in (1000, 1_000_000)])


if __name__ == "__main__":
    main()
