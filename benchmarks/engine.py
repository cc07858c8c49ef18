"""The engine and `dedupe --model` beside their peers, on the same contacts in the same run."""

import argparse
import gc
from pathlib import Path

from benchmarks import data, processes
from benchmarks.peers import PEERS, run_peer
from benchmarks.runs import model_for, plot_costs, run_engine
from benchmarks.tables import print_table
from blockboost import Records
from blockboost_worker.files.records import RecordFile


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_arguments(parser, 1_000_000)
    parser.add_argument("--model", type=Path, help="by default, one is trained without labels")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seconds", type=float, default=45, help="the most time for one peer")
    parser.add_argument("--plot", type=Path, default=data.RESULTS / "cost.png")
    arguments = parser.parse_args()
    folder = data.folder_from(arguments)
    model, truth = model_for(folder, arguments.model), data.read_pairs(folder / "matches.csv.gz")
    batches = list(RecordFile(folder / "records.csv.gz").batches())
    ours, *_ = run_engine(model, batches, truth)
    del _
    usage, written = processes.dedupe(folder, model)

    records, runs = Records.concat(batches), [ours]
    # The peers make millions of lists, which would set the collector off for nothing.
    gc.disable()
    for name in arguments.peers:
        try:
            runs.append(run_peer(name, model, records, truth, arguments.seconds))
        except ModuleNotFoundError as error:
            print(f'{name} is left out, for want of {error.name}: pip install ".[peers]"')
        gc.collect()
    show_engines(folder, runs)
    show_processes(usage, data.among(truth, written).mean(), runs)
    plot_costs(runs, arguments.plot)


def show_engines(folder, runs):
    rows = [
        (
            run.name,
            f"{run.sizes[-1]:,}",
            f"{run.microseconds():,.2f}",
            f"{run.microseconds() / runs[0].microseconds():,.1f}",
            f"{run.recall:.3f}",
            f"{run.pairs_per_record:,.2f}",
        )
        for run in runs
    ]
    header = ("Engine", "Records", "µs per record", "× BlockBoost", "Recall", "Pairs per record")
    print_table(f"One thread, {folder.name}", header, rows)


def show_processes(usage, recall, runs):
    ours, records = runs[0], runs[0].sizes[-1]
    rate = records / usage.seconds
    rows = [("dedupe --model, whole process", f"{rate:,.0f}", "1.0", f"{recall:.3f}")]
    for run in runs:
        if run.name.startswith("rensa"):
            peer_rate = run.sizes[-1] / (run.seconds[-1] + run.unclocked_seconds)
            rows.append(
                (
                    f"{run.name} with shingling",
                    f"{peer_rate:,.0f}",
                    f"{rate / peer_rate:.1f}",
                    f"{run.recall:.3f}",
                )
            )
    print_table("From the file", ("Program", "Records/s", "× dedupe's time", "Recall"), rows)
    print(
        f"\ndedupe took {usage.seconds:.2f} s ({usage.cpu_seconds:.2f} s of CPU, of which the engine needs "
        f"{ours.seconds[-1]:.2f}) and at most {usage.peak_bytes / 1e6:,.0f} MB."
    )


if __name__ == "__main__":
    main()
