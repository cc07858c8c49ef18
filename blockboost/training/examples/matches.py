"""Decides which neighbours are matches, and boosts the view weights on them."""

import numpy as np

from blockboost.training.examples.closeness import find_knee, inside, knee_holding, relative_distances
from blockboost.training.examples.latent_classes import relatives
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.examples.training_sample import TrainingSample
from blockboost.training.learners.boosting import Examples, boost, weighted_distance

_ROUNDS = 2
_MAX_MATCHES, _MAX_NON_MATCHES = 20_000, 30_000
_HARDEST_PER_ANCHOR = 3


class MinedMatches:
    """For each neighbour pair, the probability that it is `close`, and that it is a `match`."""

    def __init__(self, data: TrainingSample, link: bool, rng: np.random.Generator) -> None:
        self._data, self._rng = data, rng
        profile, by_view = data.profile, data.near_by_view
        self.weights = profile.weights
        self.close = self.match = np.zeros(len(by_view))
        if len(by_view):
            self._mine(link)
        else:
            self.examples = self._examples()

    def _mine(self, link: bool) -> None:
        data, profile, by_view = self._data, self._data.profile, self._data.near_by_view
        fields = len(profile.fields)
        ratios = relative_distances(weighted_distance(by_view, self.weights), data.near.left)
        self.close = inside(ratios, find_knee(ratios, data.anchors, link))
        known = data.labelled_by_view[data.label_is_match, :fields]
        by_field, by_chance = by_view[:, :fields], profile.random_by_view[:, :fields]
        related = relatives(profile.fields, by_field, self.close, by_chance, known, self._rng)
        eligible = (1 - related) * data.allowed_by_identifiers(by_field)
        self.match = self.close * eligible
        # Better weights change which pairs are matches, but not how many: the first count is least biased.
        count = self.match.sum()
        for _ in range(_ROUNDS):
            self.weights = boost(self._examples())
            ratios = relative_distances(weighted_distance(by_view, self.weights), data.near.left)
            self.match = eligible * inside(ratios, knee_holding(count, ratios, eligible))
        self.close = np.maximum(self.match, self.close * (1 - eligible))
        self.examples = self._examples()

    def _examples(self) -> list[Examples]:
        data, profile = self._data, self._data.profile

        def some(chosen: np.ndarray, most: int) -> np.ndarray:
            return np.asarray(data.near_by_view[self._rng.permutation(np.flatnonzero(chosen))[:most]])

        def trusted(by_view: np.ndarray, is_match: bool, importance: float) -> Examples:
            return Examples(by_view, is_match, importance * len(by_view) / (len(by_view) + 50))

        # δ falls among the nearest strangers, so they matter most. Relatives are the scorer's business.
        strangers = np.flatnonzero((self.match < 0.2) & (self.close - self.match < 0.3))
        nearest = np.argsort(weighted_distance(data.near_by_view[strangers], self.weights), stable=True)
        hardest = data.near_by_view[strangers[nearest[: _HARDEST_PER_ANCHOR * data.anchors]]]
        return [
            Examples(profile.made_up_by_view, True, 0.1),
            Examples(profile.random_by_view, False, 0.1),
            Examples(profile.far_by_view, False, 0.1),
            trusted(some(self.match > 0.6, _MAX_MATCHES), True, 1),
            trusted(some(self.match < 0.2, _MAX_NON_MATCHES), False, 1),
            trusted(hardest, False, 2),
            trusted(data.labelled_by_view[data.label_is_match], True, 1),
            trusted(data.labelled_by_view[~data.label_is_match], False, 1),
        ]

    def pairs(self, chosen: np.ndarray, most: int) -> tuple[PairSet, PairSet, PairSet]:
        """Up to `most` each of the labelled matches, the chosen neighbours, and the made-up ones."""
        data, made_up = self._data, self._data.profile.made_up
        labelled = data.labelled.only(np.flatnonzero(data.label_is_match)[:most])
        found = data.near.only(self._rng.permutation(np.flatnonzero(chosen))[:most])
        return labelled, found, made_up.only(np.arange(min(most, len(made_up))))
