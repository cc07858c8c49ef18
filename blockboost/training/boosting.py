"""Boosts a weight per view, and turns weights into the words of a code.

Projections of one view are interchangeable, so choosing single lucky ones would overfit. A round adds weight
to a whole view instead, and the view gets bits in proportion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blockboost.parts import Block, View, Word
from blockboost.scorer import sigmoid

_MILDEST_MISSING = 0.4  # a missing value is not agreement, so it costs at least this distance
_RIDGE = 2e-4
_PASSES, _ROUNDS_PER_PASS = 7, 150


@dataclass(frozen=True)
class Weights:
    share: np.ndarray  # [view], summing to 1
    missing: np.ndarray  # [view] the distance when either record lacks it

    def distance(self, by_view: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(np.isnan(by_view), self.missing.astype(np.float32), by_view) @ self.share)


class Examples(NamedTuple):
    """Pairs of one sort to learn from."""

    by_view: np.ndarray  # [pair, view] distances; NaN where missing
    is_match: bool
    importance: float  # of all of them together


def boost(examples: Sequence[Examples], allowed: np.ndarray | None = None) -> Weights:
    """LogitBoost with an intercept, over two weak learners per view: lenient and strict on missing values."""
    by_view = np.concatenate([sort.by_view for sort in examples])
    counts = [len(sort.by_view) for sort in examples]
    labels = np.repeat([sort.is_match for sort in examples], counts)
    importance = np.repeat([sort.importance / max(1, len(sort.by_view)) for sort in examples], counts)
    views = by_view.shape[1]
    chosen = np.arange(views) if allowed is None else np.flatnonzero(allowed)
    missing = np.isnan(by_view[:, chosen])
    strict = np.where(missing, 0, 1 - by_view[:, chosen])
    learners = np.hstack([strict, strict + np.float32(1 - _MILDEST_MISSING) * missing]).astype(np.float32)
    importance = importance / importance.sum()
    both = np.tile(np.eye(len(chosen)), (2, 2))  # the ridge is on a view's whole weight
    steps, intercept = np.zeros(learners.shape[1]), 0.0
    for _ in range(_PASSES):
        probability = sigmoid(learners @ steps.astype(np.float32) + intercept)
        curvature = importance * np.maximum(probability * (1 - probability), 1e-3)
        residual = importance * (labels - probability)
        centre = curvature.astype(np.float32) @ learners / curvature.sum()
        centred = learners - centre.astype(np.float32)
        scaled = centred * np.sqrt(curvature, dtype=np.float32)[:, None]
        hessian = scaled.T @ scaled + _RIDGE * both
        gradient = residual.astype(np.float32) @ centred - _RIDGE * both @ steps
        before = steps.copy()
        for _ in range(_ROUNDS_PER_PASS + 4 * len(steps)):
            moves = np.maximum(gradient / hessian.diagonal(), -steps)
            best = np.argmax(moves * (gradient - moves * hessian.diagonal() / 2))
            steps[best] += moves[best]
            gradient = gradient - moves[best] * hessian[best]
        intercept += residual.sum() / curvature.sum() - centre @ (steps - before)
    weight, lenient = np.zeros(views), np.zeros(views)
    weight[chosen], lenient[chosen] = steps.reshape(2, -1).sum(axis=0), steps[len(chosen) :]
    if weight.sum() < 1e-6:  # nothing tells these pairs apart
        weight[chosen] = 1
    missing_distance = 1 - (1 - _MILDEST_MISSING) * lenient / np.maximum(weight, 1e-9)
    return Weights(weight / weight.sum(), missing_distance)


def keep_views(views: Sequence[View], weights: Weights, fields: int, words: int) -> np.ndarray:
    """Which views a code of so many words has room for.

    Each of the first `fields` fields keeps its main view if it can, because a pair's evidence is read from
    it.
    """
    own = np.zeros(len(views))
    for view, share in zip(views, weights.share, strict=True):
        own[view.first] += share * (view.first == view.last)
    priority = np.where(weights.share >= min(0.25 / words, weights.share.max()), weights.share, -1)
    priority[:fields] = own[:fields] + 0.6 / words
    kept = np.zeros(len(views), bool)
    kept[np.argsort(-priority, stable=True)[:words]] = True
    return kept & (priority > 0)


def to_words(
    views: Sequence[View], weights: Weights, kept: np.ndarray, words: int, seed: int
) -> tuple[Word, ...]:
    """Deal out the words so that the distance has the least noise; the heaviest come first."""
    counts = kept.astype(int)
    for _ in range(words - counts.sum()):
        # A value agrees or does not, so more bits say little about it.
        noise = [
            share**2 / (4 if view.tokeniser == "value" else 1)
            for view, share in zip(views, weights.share, strict=True)
        ]
        counts[np.argmax(np.where(kept, noise / np.maximum(1, counts * (counts + 1)), -1))] += 1
    dealt = [
        Word(
            block=Block(view=view, seed=2000 + (seed * 64 + number) % 2**30),
            weight=round(2**14 * share / count),
            missing=round(missing / 2, 3),
        )
        for view, share, missing, count in zip(
            views, weights.share, weights.missing, counts.tolist(), strict=True
        )
        for number in range(count)
    ]
    return tuple(sorted(dealt, key=lambda word: -word.weight))
