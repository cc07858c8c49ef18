"""Boosts a weight per view, and turns weights into the words of a code.

Projections of one view are interchangeable, so choosing single lucky ones would overfit. A round adds weight
to a whole view instead, and the view gets bits in proportion.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockboost.model.scorer import sigmoid
from blockboost.model_file.parts import Block, View, Word

# A missing value is not agreement. Any milder, and sparse records pair on one shared surname.
MISSING_DISTANCE = 0.95
_RIDGE = 2e-4
_PASSES, _ROUNDS_PER_PASS = 7, 150


def weighted_distance(by_view: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(np.nan_to_num(by_view, nan=MISSING_DISTANCE) @ weights.astype(np.float32))


class Examples(NamedTuple):
    """Pairs of one sort to learn from."""

    by_view: np.ndarray  # [pair, view] distances; NaN where missing
    is_match: bool
    importance: float  # of all of them together


def boost(examples: Sequence[Examples], allowed: np.ndarray | None = None) -> np.ndarray:
    """LogitBoost with an intercept, in which a view is a weak learner. The weights sum to 1."""
    by_view = np.concatenate([sort.by_view for sort in examples])
    counts = [len(sort.by_view) for sort in examples]
    labels = np.repeat([sort.is_match for sort in examples], counts)
    importance = np.repeat([sort.importance / max(1, len(sort.by_view)) for sort in examples], counts)
    views = by_view.shape[1]
    chosen = np.arange(views) if allowed is None else np.flatnonzero(allowed)
    learners = 1 - np.nan_to_num(by_view[:, chosen], nan=MISSING_DISTANCE)
    importance = importance / importance.sum()
    steps, intercept = np.zeros(learners.shape[1]), 0.0
    for _ in range(_PASSES):
        probability = sigmoid(learners @ steps.astype(np.float32) + intercept)
        curvature = importance * np.maximum(probability * (1 - probability), 1e-3)
        residual = importance * (labels - probability)
        centre = curvature.astype(np.float32) @ learners / curvature.sum()
        centred = learners - centre.astype(np.float32)
        scaled = centred * np.sqrt(curvature, dtype=np.float32)[:, None]
        hessian = scaled.T @ scaled + _RIDGE * np.eye(len(steps))
        gradient = residual.astype(np.float32) @ centred - _RIDGE * steps
        before = steps.copy()
        for _ in range(_ROUNDS_PER_PASS + 4 * len(steps)):
            moves = np.maximum(gradient / hessian.diagonal(), -steps)
            best = np.argmax(moves * (gradient - moves * hessian.diagonal() / 2))
            steps[best] += moves[best]
            gradient = gradient - moves[best] * hessian[best]
        intercept += residual.sum() / curvature.sum() - centre @ (steps - before)
    weights = np.zeros(views)
    weights[chosen] = steps if steps.sum() > 1e-6 else 1  # else nothing tells these pairs apart
    return weights / weights.sum()


def keep_views(views: Sequence[View], weights: np.ndarray, fields: int, words: int) -> np.ndarray:
    """Which views a code of so many words has room for.

    Each of the first `fields` fields keeps its main view if it can, because a pair's evidence is read from
    it.
    """
    own = np.zeros(len(views))
    for view, share in zip(views, weights, strict=True):
        own[view.first] += share * (view.first == view.last)
    priority = np.where(weights >= min(0.25 / words, weights.max()), weights, -1)
    priority[:fields] = own[:fields] + 0.6 / words
    kept = np.zeros(len(views), bool)
    kept[np.argsort(-priority, stable=True)[:words]] = True
    return kept & (priority > 0)


def to_words(
    views: Sequence[View], weights: np.ndarray, kept: np.ndarray, words: int, seed: int
) -> tuple[Word, ...]:
    """Deal out the words so that the distance has the least noise; the heaviest come first."""
    counts = kept.astype(int)
    # A value agrees or does not, so more bits say little about it.
    noise = weights**2 / [4 if view.tokeniser == "value" else 1 for view in views]
    for _ in range(words - counts.sum()):
        counts[np.argmax(np.where(kept, noise / np.maximum(1, counts * (counts + 1)), -1))] += 1
    dealt = []
    for view, share, count in zip(views, weights, counts.tolist(), strict=True):
        for number in range(count):
            block = Block(view=view, seed=2000 + (seed * 64 + number) % 2**30)
            dealt.append(Word(block=block, weight=round(2**14 * share / count), missing=MISSING_DISTANCE / 2))
    return tuple(sorted(dealt, key=lambda word: -word.weight))
