"""Trains the scorer: trees that learn to tell, from two codes alone, what training made of a pair."""

import numpy as np

from blockboost.model import Model
from blockboost.model.scorer import SAME, to_levels
from blockboost.model_file.parts import Tree
from blockboost.records.batch import Records
from blockboost.training.examples.latent_classes import sharpen
from blockboost.training.examples.matches import MinedMatches
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.examples.training_sample import TrainingSample
from blockboost.training.learners.trees import boost_trees

_LIKELY, _DOUBTFUL, _UNLIKELY = 20_000, 20_000, 10_000  # pairs to learn from
_COPIES = 1000
_AMPLE = 3000  # matches, enough for more and deeper trees


def train_scorer(
    model: Model, data: TrainingSample, mined: MinedMatches, distance: np.ndarray, rng: np.random.Generator
) -> tuple[Tree, ...]:
    fields, profile = len(model.fields), data.profile
    rows, weights = _thin_out(mined, distance, rng)
    by_field, match = data.near_by_view[rows, :fields], mined.match[rows]
    # Classes see only single fields, which say less than the whole distance where fields are few.
    trust = 1 - min(0.5, 6 / fields**2)
    sharpened = (1 - trust) * match + trust * sharpen(by_field, match, weights, rng)
    # Made-up pairs speak where the data is silent, and count for little once it has real duplicates.
    made_up = 0.3 / (1 + mined.match.sum() / 200)
    copies = _copies(data.records.slice(0, _COPIES), model)
    sets = [
        (data.near.only(rows), by_field, sharpened, weights),
        (profile.made_up, profile.made_up_by_view, 1.0, made_up),
        (profile.random, profile.random_by_view, 0.0, 0.3),
        (copies, profile.measure(copies), 1.0, max(made_up, 0.5 * bool(data.deciding))),
    ]
    levels = [_levels(model, pairs) for pairs, _, _, _ in sets]
    labels = [
        np.minimum(label, data.allowed_by_identifiers(by_view[:, :fields])) for _, by_view, label, _ in sets
    ]
    importance = [np.broadcast_to(weight, len(pairs)) for pairs, _, _, weight in sets]
    # A copy is a match beyond doubt, and a filter that drops duplicates needs a probability that says so.
    identical = np.nansum(by_field, axis=1) == 0
    labels[0][identical & (labels[0] > 0.9)] = 1
    # Too few pairs show that an identifier one digit off is another thing, so that is not left to learning.
    vetoes = [Tree(tests=((model.field_names.index(name), SAME),), leaves=(0, -12)) for name in data.deciding]
    return tuple(vetoes) + boost_trees(
        np.hstack([*levels, _levels(model, data.labelled)]),
        np.concatenate([*labels, data.label_is_match]),
        np.concatenate([*importance, np.full(len(data.label_is_match), 3.0)]),
        *((56, 5) if mined.match.sum() > _AMPLE else (24, 4)),
    )


def _thin_out(
    mined: MinedMatches, distance: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Some of the neighbour pairs, the telling ones most of all, and how many pairs each stands for."""
    likely = mined.match > 0.05
    doubtful = ~likely & ((mined.close > 0.003) | (distance < np.quantile(np.append(distance, 1), 0.08)))
    rows, weights = [], []
    for stratum, most in ((likely, _LIKELY), (doubtful, _DOUBTFUL), (~likely & ~doubtful, _UNLIKELY)):
        rows.append(rng.permutation(np.flatnonzero(stratum))[:most])
        weights.append(np.full(len(rows[-1]), max(1, np.count_nonzero(stratum) / most)))
    return np.concatenate(rows), np.concatenate(weights)


def _copies(records: Records, model: Model) -> PairSet:
    """Each record beside itself, with one field blank in most."""
    rows = np.arange(len(records))
    turn = rows % (len(model.fields) + 2) if len(model.fields) > 3 else np.full(len(rows), -1)
    pieces, originals = [records], []
    for number in np.unique(turn):
        some = records.take(turn == number)
        kept = {name: some.fields[name] for place, name in enumerate(model.field_names) if place != number}
        pieces.append(Records(some.ids, kept))
        originals.append(rows[turn == number])
    return PairSet(Records.concat(pieces), np.concatenate(originals), len(rows) + rows)


def _levels(model: Model, pairs: PairSet) -> np.ndarray:
    codes = model.check_codes(model.encode(pairs.records))
    sides = codes, pairs.left, codes, pairs.right
    return to_levels(model.metric.between(*sides), model.metric.by_field(*sides))
