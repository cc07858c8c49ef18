"""One pass of records through the engine, on one thread, with its cost as the index grows."""

import time
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

import blockboost
from benchmarks.data import among
from blockboost import Index, Model
from blockboost.records.batch import split_identities
from blockboost_worker.files.records import RecordFile


@dataclass
class Run:
    name: str
    sizes: list[int] = field(default_factory=lambda: [0])
    """The index's size after each batch, and `seconds` the time spent up to there."""
    seconds: list[float] = field(default_factory=lambda: [0.0])
    recall: float = 0
    pairs_per_record: float = 0
    unclocked_seconds: float = 0
    """What a peer needed before it could start, such as shingling in Python."""

    def add(self, records, seconds):
        self.sizes.append(self.sizes[-1] + records)
        self.seconds.append(self.seconds[-1] + seconds)

    def microseconds(self, start=0, stop=None):
        """The mean cost of a record while the index grew from `start` to `stop` records."""
        stop = stop or self.sizes[-1]
        before, after = np.interp([start, stop], self.sizes, self.seconds)
        return 1e6 * (after - before) / (stop - start)


def model_for(folder, path):
    """The model at `path`, or else one trained on the folder's records with no labels and no options."""
    return Model.load(path) if path else blockboost.train(RecordFile(folder / "records.csv.gz").batches)


def run_engine(model, batches, truth):
    """From raw fields to scored pairs; reading is off the clock. Also gives the pairs and the index."""
    run, index, found, encoding = Run("BlockBoost"), Index(model), [], 0.0
    for records in batches:
        done = run.sizes[-1]
        if not done:  # loads the compiled kernels
            Index(model).apply(records.identities(), model.encode(records), np.arange(len(records)))
        started = time.perf_counter()
        codes = model.encode(records)
        encoding += time.perf_counter() - started
        changes = index.apply(records.identities(), codes, np.arange(done, done + len(records)))
        run.add(len(records), time.perf_counter() - started)
        left = split_identities(changes.left)[2].cast(pa.int64()).to_numpy()
        found.append(np.stack([left, done + changes.rows], axis=1))
    pairs = np.concatenate(found)
    run.recall, run.pairs_per_record = among(truth, pairs).mean(), len(pairs) / run.sizes[-1]
    print(f"Encoding took {encoding / run.seconds[-1]:.0%} of the engine's time, at {model.bits:,} bits.")
    return run, pairs, index


def plot_costs(runs, path):
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, StrMethodFormatter

    figure = Figure(figsize=(9, 4.4), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", yscale="log", xlabel="Records in the index", ylabel="µs per record"
    )
    for run in runs:
        cuts = np.geomspace(min(20_000, run.sizes[-1] / 2), run.sizes[-1], 9)
        costs = list(map(run.microseconds, cuts[:-1], cuts[1:]))
        style = {"color": "black", "linewidth": 2.5} if run is runs[0] else {}
        axes.plot(
            cuts[1:], costs, marker="o", markersize=3, label=f"{run.name}: recall {run.recall:.2f}", **style
        )
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(StrMethodFormatter(""))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.set_ylim(bottom=1)
    axes.grid(color="#e5e7eb")
    figure.legend(loc="outside right upper", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"\nPlot: {path}")
