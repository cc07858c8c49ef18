"""Learns a model's bits, by either method."""

from typing import Any

import numpy as np

from blockboost.errors import BlockBoostError
from blockboost.model import Model
from blockboost.model_file.parts import Block, Parts, Stump, Word
from blockboost.options import MAX_BITS, Progress, TrainingOptions
from blockboost.records.batch import Records
from blockboost.training.examples.matches import MinedMatches
from blockboost.training.examples.training_sample import TrainingSample
from blockboost.training.fields.views import LONG_TEXT, mean_lengths
from blockboost.training.learners import stumps
from blockboost.training.learners.boosting import boost, keep_views, to_words

LARGE = 200_000  # records, past which an index's memory matters


def learn_code(
    data: TrainingSample,
    mined: MinedMatches,
    options: TrainingOptions,
    expect: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Model:
    """A model that hashes, but has no δ, plan or scorer of its own yet."""
    if options.method == "stumps":
        bits: dict[str, Any] = {"stumps": _stumps(data, mined, options, rng, progress)}
    else:
        bits = {"words": _words(data, mined, options, expect)}
    parts = Parts.of(options, vocabulary=data.profile.vocabulary, expect=expect, **bits)
    return Model(parts).trim(options.bits or MAX_BITS)


def _words(
    data: TrainingSample, mined: MinedMatches, options: TrainingOptions, expect: int
) -> tuple[Word, ...]:
    fields, views = data.profile.fields, data.profile.views
    # With its trailer, each of these counts fills whole cache lines.
    if options.bits:
        count = -(-options.bits // 64)
    elif mean_lengths(fields, data.records).max() > LONG_TEXT or len(fields) > 15:
        count = 29 if expect > LARGE else 61
    elif expect <= LARGE:
        count = 29
    else:
        count = 13 if len(fields) <= 10 else 21
    kept = keep_views(views, mined.weights, len(fields), count)
    return to_words(views, boost(mined.examples, kept), kept, count, seed=2 + options.seed)


def _stumps(
    data: TrainingSample,
    mined: MinedMatches,
    options: TrainingOptions,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Stump, ...]:
    profile = data.profile
    widest = max(view.last - view.first for view in profile.views)
    whole = [view for view in profile.views if view.last - view.first == widest > 0]
    views = profile.views[: len(profile.fields)] + [view for view in whole if view.tokeniser == "trigrams"]
    if options.features == "sif":
        views = [view for view in profile.views if view.tokeniser in ("sif", "vector")] or views
    blocks = []
    for view in views:
        seeds = 4 if view.last - view.first == widest else 1
        if options.features == "minhash" and view.tokeniser != "vector":
            blocks += [Block(view=view, seed=seed, features="minhash") for seed in range(2 * seeds)]
        else:
            blocks += [Block(view=view, seed=seed) for seed in range(seeds)]
    rounds = options.bits or stumps.USUAL_ROUNDS
    lefts, rights = zip(*(pairs.sides() for pairs in mined.pairs(mined.match > 0.6, 1500)), strict=True)
    matches = Records.concat(lefts), Records.concat(rights)
    learnt = stumps.boost_stumps(profile.vocabulary, blocks, matches, rounds, rng, progress)
    progress("Choosing stumps", rounds, rounds)
    if not learnt:
        raise BlockBoostError("no stump does better than chance on these records; use the method 'views'")
    return learnt
