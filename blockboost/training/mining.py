"""Finds matches and hard non-matches among the anchors' neighbours, without labels."""

from dataclasses import dataclass

import numpy as np

from blockboost.training.boosting import Weights, boost

import os

P = lambda n, d: float(os.environ.get(n, d))
_ROUNDS = 3
_MOST_NON_MATCHES = 40_000


@dataclass(frozen=True)
class Examples:
    """Pairs to learn from."""

    by_view: np.ndarray  # [pair, view]
    labels: np.ndarray
    importance: np.ndarray

    @classmethod
    def of(cls, by_view: np.ndarray, label: float, total: float) -> "Examples":
        count = len(by_view)
        return cls(by_view, np.full(count, label), np.full(count, total / max(1, count)))

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            *(np.concatenate(both) for both in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def boost(self, allowed: np.ndarray | None = None) -> Weights:
        return boost(self.by_view, self.labels, self.importance, allowed)


def strangers_as_close(distance: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """For each pair, how many strangers its anchor would have this close by chance.

    An anchor's farther neighbours are strangers, and their number falls off about exponentially with distance.
    """
    order = np.lexsort((distance, anchors))
    ordered = distance[order]
    starts = np.searchsorted(anchors, anchors)
    counts = np.searchsorted(anchors, anchors, side="right") - starts
    far, middle = ordered[starts + (counts - 1) * 4 // 5], ordered[starts + (counts - 1) * 2 // 5]
    spread = far - middle
    usual = max(1e-3, float(np.median(spread))) if len(spread) else 1
    scale = (0.75 * usual + 0.25 * np.minimum(spread, 3 * usual)) / np.log(2)
    return np.asarray(0.8 * counts * np.exp(np.minimum(20, (distance - far) / scale)))


def mine(
    by_view: np.ndarray, anchors: np.ndarray, weights: Weights, given: Examples, rng
) -> tuple[Weights, Examples, np.ndarray]:
    """Boost again and again on the pairs that the last weights were sure of."""
    for _ in range(int(P("ROUNDS", _ROUNDS))):
        chance = strangers_as_close(weights.distance(by_view), anchors)
        matches, strangers = np.flatnonzero(chance < P("POS", 0.02)), np.flatnonzero(chance > P("NEG", 1))
        strangers = rng.permutation(strangers)[:_MOST_NON_MATCHES]
        trust = len(matches) / (len(matches) + 50)
        examples = (
            given + Examples.of(by_view[matches], 1, trust) + Examples.of(by_view[strangers], 0, P("NEGW", 3))
        )
        weights = examples.boost()
    return weights, examples, chance
