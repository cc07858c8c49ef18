"""Boosts the scorer's small trees."""

import numpy as np

from blockboost.model.scorer import LEVELS, sigmoid
from blockboost.model_file.parts import Tree

_RATE, _RIDGE = 0.55, 2.0


def boost_trees(
    levels: np.ndarray, labels: np.ndarray, importance: np.ndarray, count: int, depth: int
) -> tuple[Tree, ...]:
    """Fit the log-odds of `labels`, which may be probabilities, to levels[feature, pair]."""
    log_odds, trees = np.zeros(len(labels)), []
    for _ in range(count):
        probability = sigmoid(log_odds)
        gradient = importance * (labels - probability)
        curvature = importance * probability * (1 - probability)
        leaf, tests = np.zeros(len(labels), np.int64), []
        for level in range(depth):
            gains = np.stack([_gains(leaf * LEVELS + row, 2**level, gradient, curvature) for row in levels])
            feature, threshold = divmod(int(gains.argmax()), LEVELS)
            tests.append((feature, threshold))
            leaf += (levels[feature] > threshold) << level
        steps = np.bincount(leaf, gradient, 2**depth) / (np.bincount(leaf, curvature, 2**depth) + _RIDGE)
        leaves = (_RATE * np.clip(steps, -3, 3)).round(3)
        log_odds += leaves[leaf]
        trees.append(Tree(tests=tuple(tests), leaves=leaves.tolist()))
    return tuple(trees)


def _gains(cells: np.ndarray, leaves: int, gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """What splitting every leaf at each level would gain."""
    pull, mass = (
        np.bincount(cells, column, leaves * LEVELS).reshape(leaves, -1).cumsum(axis=1)
        for column in (gradient, curvature)
    )
    return np.asarray(
        (pull**2 / (mass + _RIDGE) + (pull[:, -1:] - pull) ** 2 / (mass[:, -1:] - mass + _RIDGE)).sum(axis=0)
    )
