"""Cost, recall and memory as the index grows to ten million records."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import data, processes
from benchmarks.runs import model_for, plot_costs, run_engine
from benchmarks.tables import print_table
from blockboost import Records
from blockboost_worker.files.records import RecordFile

_SAMPLED_MATCHES = 100_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_arguments(parser, 10_000_000)
    parser.add_argument("--model", type=Path, help="by default, one is trained without labels")
    parser.add_argument("--plot", type=Path, default=data.RESULTS / "scale.png")
    arguments = parser.parse_args()
    folder = data.folder_from(arguments)
    model, truth = model_for(folder, arguments.model), data.read_pairs(folder / "matches.csv.gz")
    sample = np.random.default_rng(0).permutation(truth)[:_SAMPLED_MATCHES]
    rows, kept = np.unique(sample), []

    def batches():
        done = 0
        for records in RecordFile(folder / "records.csv.gz").batches():
            kept.append(records.take(rows[(rows >= done) & (rows < done + len(records))] - done))
            done += len(records)
            yield records

    run, pairs, index = run_engine(model, batches(), truth)
    size, index_bytes = run.sizes[-1], index.nbytes
    del index
    codes = model.encode(Records.concat(kept))
    within = model.compare(*(codes[np.searchsorted(rows, side)] for side in sample.T)).distance <= model.delta
    usage, _ = processes.dedupe(folder, model)

    tenth = size // 10
    early, late = run.microseconds(0.9 * tenth, tenth), run.microseconds(0.9 * size, size)
    figures = {
        f"µs per record, mean up to {tenth:,}": f"{run.microseconds(0, tenth):.2f}",
        f"µs per record, mean up to {size:,}": f"{run.microseconds():.2f}",
        f"µs per record at {tenth:,}": f"{early:.2f}",
        f"µs per record at {size:,}": f"{late:.2f} ({late / early:.2f}×)",
        "Longest batch, ms": f"{1000 * np.diff(run.seconds).max():,.0f}",
        "Recall": f"{run.recall:.4f}",
        "Pairs per record": f"{run.pairs_per_record:.2f}",
        "True pairs within δ that the index found": f"{data.among(sample[within], pairs).mean():.4f}",
        "Index, bytes per record": f"{index_bytes / size:,.0f}",
        "dedupe --model, peak bytes per record": f"{usage.peak_bytes / size:,.0f}",
        "dedupe --model, seconds": f"{usage.seconds:.1f}",
    }
    print_table(f"One model, {folder.name}", ("Figure", "Value"), figures.items())
    plot_costs([run], arguments.plot)


if __name__ == "__main__":
    main()
