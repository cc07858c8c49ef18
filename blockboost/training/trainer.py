"""Training, step by step."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from blockboost import planners, strings
from blockboost.errors import BlockBoostError
from blockboost.metric import Metric
from blockboost.model import Model
from blockboost.options import TrainingOptions
from blockboost.parts import Parts, Plan, Summary
from blockboost.records import Records
from blockboost.scorer import to_levels
from blockboost.training import sampling
from blockboost.training.boosting import Weights, keep_views, to_words
from blockboost.training.corruptions import corrupt
from blockboost.training.mining import Examples, mine, P
from blockboost.training.planning import Planner
from blockboost.training.trees import boost_trees
from blockboost.training.views import Ruler, candidate_views
from blockboost.training.vocabulary import choose_fields, find_placeholders, weigh_tokens

DEBUG = {}


def train(records, options=None, *, matches=None, non_matches=None, progress=None, **overrides):
    options = TrainingOptions(**(dict(options or TrainingOptions()) | overrides))
    if callable(records):
        batches = records
    else:
        table = Records.from_table(records)
        batches = lambda: [table]
    rng = np.random.default_rng(options.seed)
    sample = sampling.draw(batches, 50_000, strings.from_texts([]), options.seed)
    expect = options.expect or max(sample.total, 1_000_000)
    fields, ignored = choose_fields(sample.records, options)
    fields = find_placeholders(fields, sample.records)
    views = candidate_views(fields, sample.records)
    vocabulary = weigh_tokens(fields, views, sample.records)
    ruler = Ruler(vocabulary, views, sample.records)
    originals = sample.records.slice(0, 3000)
    copies = corrupt(originals, fields, options.seed)
    n = len(originals)
    both = Records.concat([originals, copies])
    made = ruler.distances(both, np.arange(n), n + np.arange(n))
    others = rng.integers(0, n, (2, 4 * n))
    others = others[:, others[0] != others[1]]
    random = ruler.distances(both, others[0], n + others[1])
    weights = (Examples.of(made, 1, 1) + Examples.of(random, 0, 1)).boost()
    whole = np.array([v.last - v.first >= max(1, len(fields) - 1) and v.tokeniser != "words" for v in views])
    if whole.any():
        weights = Weights(
            weights.share * (1 - P("WH", 0.5)) + P("WH", 0.5) * whole / whole.sum(),
            np.maximum(weights.missing, 0.7),
        )
    planner = Planner(vocabulary, views, sample.records.slice(0, 30_000))
    kept = keep_views(views, weights, len(fields), 29)
    anchors = min(sample.total, 20_000)
    plan = Plan()
    made_similar = planner.similarities(originals, copies)
    if anchors * sample.total > 2e8:
        plan, _ = planner.plan(made_similar, np.ones(n), anchors, max(30, 3e7 / sample.total), 40)
    scout = Model(
        Parts(
            vocabulary=vocabulary,
            words=to_words(views, weights, kept, 29, 1),
            plan=plan,
            link=options.link,
            delta=2,
        )
    )
    near = sampling.find_neighbours(
        scout,
        sample.records.slice(0, anchors),
        sample.positions[:anchors],
        batches,
        sample.total,
        int(P("K", 20)),
        lambda done: None,
    )
    by_view = ruler.distances(near.records, near.left, near.right)
    given = Examples.of(made, 1, P("SYN", 0.1)) + Examples.of(random, 0, 0.1)
    DEBUG.update(locals())
    weights, examples, chance = mine(by_view, near.left, weights, given, rng)
    words = int(P("WORDS", 21 if expect > 200_000 else 61))
    kept = keep_views(views, weights, len(fields), words)
    weights = examples.boost(kept)
    parts = Parts(
        vocabulary=vocabulary,
        words=to_words(views, weights, kept, words, 0),
        link=options.link,
        expect=expect,
        top=options.top,
    )
    model = Model(parts)
    codes = model.encode(near.records).view(np.int64)
    distance = model.metric.between(codes[near.left], codes[near.right])
    found = chance < 0.05
    delta = options.delta
    if delta is None:
        rest = np.sort(distance[~found])
        delta = (
            float(rest[min(len(rest) - 1, int(1.0 * anchors * sample.total / expect) + anchors // 20)])
            if len(rest)
            else 0.5
        )
    plan = Plan()
    visits = 0
    if expect > 30_000:
        some = rng.permutation(np.flatnonzero(found))[:8000]
        similar = planner.similarities(
            near.records.take(near.left[some]), near.records.take(near.right[some])
        )
        importance = np.concatenate([np.ones(len(some)), np.full(n, (50 + 0.1 * len(some)) / n)])
        plan, visits = planner.plan(
            np.hstack([similar, made_similar]),
            importance,
            expect // 2,
            max(16, 2e7 / expect),
            28 if expect > 200_000 else 64,
        )
    some = rng.permutation(len(distance))[:30_000]
    levels, _ = to_levels(
        distance[some], model.metric.by_field(codes, near.left[some], codes, near.right[some])
    )
    trees = boost_trees(levels, found[some].astype(float), np.ones(len(some)))
    summary = Summary(
        records=sample.total,
        pairs_per_record=1,
        visits_per_record=visits,
        bytes_per_record=400,
        bit_balance=model.bit_balance(codes[:5000]),
        missing_share=model.missing_share(codes[:anchors]),
    )
    DEBUG.update(locals())
    return Model(Parts(**(dict(parts) | dict(plan=plan, delta=delta, trees=trees, summary=summary))))
