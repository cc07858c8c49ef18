"""F1 and calibration of the probabilities, and the quality of entities and `unique`, beside Splink."""

import argparse
import sys
import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from benchmarks import data, quality
from benchmarks.tables import print_table
from blockboost import Resolver, train

LABELS = 500
_BATCH = 50_000
_HEADER = ["Precision", "Recall", "F1", "Best F1", "Calibration error"]
_ANSWERS = ["Entity F1", "Largest entity", "Copies", "Others", "Seconds"]
_PARTS = ("sets", "contacts", "labels", "splink")


@dataclass(frozen=True)
class Found:
    pairs: np.ndarray
    probability: np.ndarray
    entities: np.ndarray | None = None
    dropped: np.ndarray | None = None


class Truth:
    def __init__(self, folder, link=False):
        self.records, matches = quality.read(folder)
        self.link = link
        self._sides = np.unique(self.records.sources.to_pylist(), return_inverse=True)[1] if link else None
        every = np.sort(np.array(matches, np.int64), axis=1)
        self.pairs = self._allowed(every)

    def resolve(self, **labels):
        """Train as `dedupe` would, and run the records in order. Their ids are their row numbers."""
        model = train(self.records, link=self.link, expect=len(self.records), **labels)
        resolver = Resolver(model)
        starts = range(0, len(self.records), _BATCH)
        results = [resolver.add(self.records.slice(start, start + _BATCH)) for start in starts]
        pairs = pa.concat_tables(result.pairs.to_arrow() for result in results)
        return Found(
            np.column_stack([pairs[side].cast(pa.int64()).to_numpy() for side in ("left", "right")]),
            pairs["probability"].to_numpy(),
            resolver.to_arrow()["entity"].combine_chunks().dictionary_encode().indices.to_numpy(),
            np.flatnonzero(~np.concatenate([result.unique for result in results])),
        )

    def scores(self, found):
        """At probability 0.5, at the best threshold, and the expected calibration error over ten bins."""
        true, probability = data.among(found.pairs, self.pairs), found.probability
        likely = true[probability >= 0.5]
        order = np.argsort(-probability)
        f1 = 2 * np.cumsum(true[order]) / (np.arange(1, len(true) + 1) + len(self.pairs))
        best = f1[np.diff(probability[order], append=-1) != 0].max()
        error = np.abs(np.bincount(_bins(probability), probability - true)).sum() / len(true)
        figures = likely.mean(), likely.sum() / len(self.pairs), self._f1(likely), best, error
        return [f"{figure:.3f}" for figure in figures]

    def answers(self, found):
        """Entities are scored by all the pairs inside them. A dropped record should equal a kept one."""
        order, sizes = np.argsort(found.entities, kind="stable"), np.bincount(found.entities)
        inside = [np.empty((0, 2), np.int64)]
        for gap in range(1, sizes.max()):
            together = found.entities[order[:-gap]] == found.entities[order[gap:]]
            inside.append(np.column_stack([order[:-gap][together], order[gap:][together]]))
        f1 = self._f1(data.among(self._allowed(np.concatenate(inside)), self.pairs))
        rows = list(zip(*(column.to_pylist() for column in self.records.fields.values()), strict=True))
        kept = {rows[row] for row in np.setdiff1d(np.arange(len(rows)), found.dropped).tolist()}
        copies = sum(rows[row] in kept for row in found.dropped.tolist())
        return [f"{f1:.3f}", f"{sizes.max():,}", f"{copies:,}", f"{len(found.dropped) - copies:,}"]

    def row(self, name, **labels):
        print(name, file=sys.stderr)
        started = time.perf_counter()
        found = self.resolve(**labels)
        seconds = time.perf_counter() - started
        return found, [name, *self.scores(found), *self.answers(found), f"{seconds:.0f}"]

    def _f1(self, true):
        return 2 * true.sum() / (len(true) + len(self.pairs))

    def _allowed(self, pairs):
        return pairs[self._sides[pairs[:, 0]] != self._sides[pairs[:, 1]]] if self.link else pairs


def _bins(probability):
    return np.minimum(9, (probability * 10).astype(int))


def _as_ids(pairs):
    return [tuple(pair) for pair in pairs.astype(str).tolist()]


def on_sets():
    names = (*quality.PAPER, *quality.OTHERS)
    rows = [Truth(quality.SETS / name, name in quality.LINKED).row(name)[1] for name in names]
    print_table("The labelled sets, trained without labels", ["Set", *_HEADER, *_ANSWERS], rows)


def on_contacts(folder, parts):
    truth, rows, rng = Truth(folder), [], np.random.default_rng(0)
    if parts & {"contacts", "labels"}:
        found, row = truth.row("no labels")
        rows.append(row)
        true, bins = data.among(found.pairs, truth.pairs), _bins(found.probability)
        cells = [(found.probability[bins == each], true[bins == each]) for each in np.unique(bins)]
        table = [[f"{said.mean():.3f}", f"{real.mean():.3f}", f"{len(said):,}"] for said, real in cells]
        print_table("Calibration on contacts, without labels", ["Mean probability", "True", "Pairs"], table)
    if "labels" in parts:
        # As a person would make them: pairs from the first model's output, drawn at random and judged.
        drawn = rng.choice(len(true), LABELS, replace=False)
        matches, others = (_as_ids(found.pairs[drawn[true[drawn] == side]]) for side in (True, False))
        rows.append(truth.row(f"{LABELS} judged pairs", matches=matches, non_matches=others)[1])
        known = _as_ids(rng.choice(truth.pairs, LABELS, replace=False))
        rows.append(truth.row(f"{LABELS} known matches", matches=known)[1])
    if "splink" in parts:
        from benchmarks import splink_contacts

        started = time.perf_counter()
        found = Found(*splink_contacts.predict(folder / "records.csv.gz"))
        seconds = time.perf_counter() - started
        rows.append(["Splink, no labels", *truth.scores(found), *[""] * 4, f"{seconds:.0f}"])
    print_table(f"{len(truth.records):,} contacts", ["Model", *_HEADER, *_ANSWERS], rows)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks scoring", description=__doc__)
    data.add_arguments(parser, 1_000_000)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    arguments = parser.parse_args()
    parts = set(arguments.only)
    if "sets" in parts and quality.SETS.exists():
        on_sets()
    elif "sets" in parts:
        print(f"The labelled sets are not in {quality.SETS}, and are left out.", file=sys.stderr)
    if parts - {"sets"}:
        on_contacts(data.folder_from(arguments), parts)


if __name__ == "__main__":
    main()
