"""Match quality on the labelled sets, beside the paper and an exhaustive TF-IDF search."""

import argparse
import random
import sys

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import data
from benchmarks.tables import print_table
from blockboost import Deduplicator, Records, train
from blockboost.evaluation import evaluate
from blockboost_worker.files.labels import read_labels
from blockboost_worker.files.records import RecordFile
from blockboost_worker.settings.files import FileSettings

SETS = data.ROOT.parent / "shared" / "data"
# H of the paper's BlockBoost, from its Table 2.
PAPER = {
    "abt_buy": 0.911,
    "amz_gg": 0.877,
    "dblp_acm": 0.993,
    "dblp_sch": 0.989,
    "restaurant": 0.988,
    "rldata500": 0.992,
    "rldata10k": 0.999,
    "musicbrainz": 0.991,
    "wm_amz": 0.943,
}
OTHERS = ("febrl3", "historical_50k", "chicago_childcare", "foreigners_110k")
LINKED = {"abt_buy", "amz_gg", "dblp_acm", "dblp_sch", "musicbrainz", "wm_amz"}


def read(folder):
    records = RecordFile(folder / "records.csv.gz", FileSettings(link="source")).read()
    return records, read_labels(folder / "matches.csv.gz").matches


def scored(records, matches, link, **options):
    """As `dedupe` would train."""
    return evaluate(train(records, link=link, expect=len(records), **options), records, matches)


def tf_idf_top_5(records, matches, link):
    """The share of true pairs whose earlier record is among the later one's five nearest earlier records."""
    texts = [
        " ".join(filter(None, row))
        for row in zip(*(c.to_pylist() for c in records.fields.values()), strict=True)
    ]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32).fit_transform(texts)
    sides = np.array(records.sources.to_pylist()) if link else np.arange(len(records))
    earlier, later = np.sort(np.array(matches, int), axis=1).T
    earlier, later = earlier[sides[earlier] != sides[later]], later[sides[earlier] != sides[later]]
    found = 0
    for start in range(0, len(later), 500):
        rows = later[start : start + 500]
        similarity = (vectors @ vectors[rows].T.toarray()).T
        similarity[(np.arange(len(records)) >= rows[:, None]) | (sides == sides[rows, None])] = -1
        own = similarity[np.arange(len(rows)), earlier[start : start + 500]]
        found += np.count_nonzero((similarity > own[:, None]).sum(axis=1) < 5)
    return found / len(later)


def papers_protocol(records, matches, link):
    """H on 70% of the entities. The model is trained on 15% of them, unlabelled, and δ is the best on 15%."""
    entity = np.arange(len(records))
    for left, right in np.array(matches, int).tolist() * 3:
        entity[left] = entity[right] = min(entity[left], entity[right])
    lot = np.random.default_rng(0).random(len(records))[entity]
    training, validation, test = (
        records.take((low <= lot) & (lot < high)) for low, high in ((0, 0.15), (0.15, 0.3), (0.3, 1))
    )
    model = train(training, link=link, expect=len(test), delta=1, top=100)
    return evaluate(model, test, matches).scores(evaluate(model, validation, matches).best().delta).h


def papers_sets():
    harmonic, top_5 = [], []
    for name, papers in PAPER.items():
        print(name, file=sys.stderr)
        records, matches = read(SETS / name)
        link = name in LINKED
        wide = {"delta": 1, "top": 100}
        harmonic.append(
            (
                papers,
                scored(records, matches, link, **wide).best().h,
                scored(records, matches, link).scores().h,
                papers_protocol(records, matches, link),
                scored(records, matches, link, method="stumps", planner="pigeonhole", **wide).best().h,
            )
        )
        ours = scored(records, matches, link, delta=1, top=5).scores().recall
        top_5.append((ours, tf_idf_top_5(records, matches, link)))
    header = ("Set", "Paper", "Best δ", "Default δ", "15/15/70", "Algorithm 1")
    print_table("H", header, _rows([*PAPER, "mean"], [*harmonic, np.mean(harmonic, axis=0)]))
    missed = (1 - np.array(top_5)).sum(axis=0)
    print_table(
        "Recall in the top 5",
        ("Set", "BlockBoost", "TF-IDF"),
        _rows([*PAPER, "missed, summed"], [*top_5, missed]),
    )
    print(f"\nBlockBoost misses {missed[0] / missed[1]:.2f} of what TF-IDF misses.")


def at_defaults(contacts):
    rows = []
    for name in (*PAPER, *OTHERS):
        rows.append(_default_row(name, scored(*read(SETS / name), name in LINKED)))
    records, matches = read(contacts)
    rows.append(_default_row("contacts", scored(records, matches, False)))
    rows.append(
        _default_row(
            "contacts, trained on the first 5,000", evaluate(train(records.slice(0, 5000)), records, matches)
        )
    )
    print_table(
        "At default settings", ("Set", "δ", "Recall", "Pairs per record", "Found of those within δ"), rows
    )


def placeholders(contacts):
    """A tenth of 30,000 contacts keep only their names. The other fields hold what a form might put there."""
    records, matches = read(contacts)
    fillers = {
        "email": ["keine@angabe.example", "ask.sales@crm.example"],
        "phone": ["555-010-4242", "999 888 7777"],
        "street": ["ADDRESS WITHHELD", "see notes"],
        "city": ["Nowhere", "zzz pending"],
        "postcode": ["99887", "00001"],
        "birth_date": ["1911-11-11", "2001-01-01"],
        "company": ["(private person)", "k.A."],
    }
    rng, columns = (
        random.Random(0),
        {name: column[:30_000].to_pylist() for name, column in records.fields.items()},
    )
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    bare = set(rng.sample(range(len(rows)), len(rows) // 10))
    for row in sorted(bare):
        rows[row] |= {name: rng.choice(values) for name, values in fillers.items()}
    table = Records.from_table(rows)
    pairs = {(pair.left, pair.right) for pair in Deduplicator(train(table, expect=len(rows))).add(table)}
    false = sum(int(left) in bare and int(right) in bare for left, right in pairs - set(matches))
    print(f"\nFalse pairs among the {len(bare):,} records that keep only their names: {false:,}")


def _default_row(name, evaluation):
    scores = evaluation.scores()
    return (
        name,
        f"{scores.delta:.2f}",
        f"{scores.recall:.3f}",
        f"{scores.pairs_per_record:.2f}",
        f"{evaluation.index_recall:.3f}",
    )


def _rows(names, figures):
    return [(name, *(f"{figure:.4f}" for figure in row)) for name, row in zip(names, figures, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_arguments(parser, 1_000_000)
    parser.set_defaults(seed=0)
    arguments = parser.parse_args()
    if not SETS.exists():
        sys.exit(f"the labelled sets are not in {SETS}")
    papers_sets()
    at_defaults(data.folder_from(arguments))
    placeholders(data.contacts(30_000, arguments.seed))


if __name__ == "__main__":
    main()
