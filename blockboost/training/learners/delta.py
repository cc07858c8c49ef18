"""Chooses δ, from how many pairs each distance would give at the expected size."""

import math
from dataclasses import dataclass

import numpy as np

from blockboost.options import TrainingOptions

_GRID = np.linspace(0, 1, 501)
_BUDGET = 1.8  # pairs per record
_SPARE = 0.3  # non-matches per record that are allowed even past the budget
_COUNTABLE = 0.25  # strangers per anchor, below which their count is extrapolated


@dataclass(frozen=True)
class Volume:
    """Pairs per record within each δ of the grid."""

    matches: np.ndarray
    others: np.ndarray

    @classmethod
    def of(
        cls, distance: np.ndarray, match: np.ndarray, close: np.ndarray, anchors: int, growth: float
    ) -> "Volume":
        """`match` and `close` are probabilities for the anchors' neighbours.

        Matches and relatives per record stay as they are, but strangers grow `growth` times with the index.
        """

        def within(weights: np.ndarray) -> np.ndarray:
            places = np.searchsorted(_GRID, distance)
            return np.bincount(places, weights, len(_GRID) + 1)[:-1].cumsum() / anchors

        strangers = within(1 - np.maximum(close, match))
        if strangers[-1] > 8 * _COUNTABLE:
            near, far = np.searchsorted(strangers, [_COUNTABLE, 8 * _COUNTABLE])
            slope = np.log(strangers[far] / strangers[near]) / max(1, far - near)
            tail = strangers[near] * np.exp(slope * np.arange(-near, 0))
            strangers[:near] = np.minimum(strangers[:near], tail)
        # An anchor's neighbours lie both before and after it, and a record is paired only with the former.
        return cls(within(match) / 2, (growth * strangers + within(np.maximum(0, close - match))) / 2)

    def at_least(self, distance: np.ndarray, per_pair: float) -> "Volume":
        """Raised to what a trial run found, each of whose pairs stands for this many per record."""
        found = np.searchsorted(np.sort(distance), _GRID, side="right") * per_pair
        return Volume(self.matches, np.maximum(self.others, found - self.matches))

    def at(self, delta: float) -> float:
        return float(np.interp(delta, _GRID, self.matches + self.others))


def choose_delta(options: TrainingOptions, volume: Volume, matches: np.ndarray, made_up: np.ndarray) -> float:
    """`matches` are the distances of known or likely matches, `made_up` those of corruptions."""
    if options.delta is not None:
        return options.delta
    if options.recall is not None:
        return _rounded_up(np.quantile(matches if len(matches) >= 20 else made_up, options.recall))
    total = volume.matches + volume.others
    if options.budget is not None:
        return _last(total <= options.budget)
    affordable = _last((total <= _BUDGET) | (volume.others <= _SPARE + 0.15 * volume.matches))
    # Matches found without labels are the easier ones, so go well past the last of them.
    needed = max(
        np.quantile(matches, 0.995) + 0.12 if len(matches) else 0, np.quantile(made_up, 0.995) + 0.05
    )
    # However crowded the index, the nearest duplicates must pair.
    return _rounded_up(max(min(affordable, needed), min(0.9, np.quantile(made_up, 0.5))))


def _last(allowed: np.ndarray) -> float:
    return round(float(_GRID[max(0, int(allowed.sum()) - 1)]), 3)


def _rounded_up(distance: float) -> float:
    return min(2.0, math.ceil(float(distance) * 1000 - 1e-6) / 1000)
