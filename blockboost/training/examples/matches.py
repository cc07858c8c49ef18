"""Decides which neighbours are matches, and boosts the view weights on them."""

import numpy as np

from blockboost.training.examples.closeness import closeness_of, find_knee, inside, knee_holding
from blockboost.training.examples.latent_classes import relatives
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.examples.training_sample import Study
from blockboost.training.learners.boosting import Examples, boost, weighted_distance

_ROUNDS = 2
_MOST_MATCHES, _MOST_NON_MATCHES = 20_000, 30_000
_HARDEST_PER_ANCHOR = 3


class Verdicts:
    """For each neighbour pair, the probability that it is `close`, and that it is a `match`."""

    def __init__(self, study: Study, link: bool, rng: np.random.Generator) -> None:
        self._study, self._rng = study, rng
        outline, by_view = study.outline, study.near_by_view
        self.weights = outline.weights
        self.close = self.match = np.zeros(len(by_view))
        if len(by_view):
            self._mine(link)
        else:
            self.examples = self._examples()

    def _mine(self, link: bool) -> None:
        study, outline, by_view = self._study, self._study.outline, self._study.near_by_view
        fields = len(outline.fields)
        closeness = closeness_of(weighted_distance(by_view, self.weights), study.near.left)
        self.close = inside(closeness, find_knee(closeness, study.anchors, link))
        known = study.labelled_by_view[study.verdicts, :fields]
        by_field, by_chance = by_view[:, :fields], outline.random_by_view[:, :fields]
        related = relatives(outline.fields, by_field, self.close, by_chance, known, self._rng)
        eligible = (1 - related) * study.allowed_by_identifiers(by_field)
        self.match = self.close * eligible
        # Better weights change which pairs are matches, but not how many: the first count is least biased.
        count = self.match.sum()
        for _ in range(_ROUNDS):
            self.weights = boost(self._examples())
            closeness = closeness_of(weighted_distance(by_view, self.weights), study.near.left)
            self.match = eligible * inside(closeness, knee_holding(count, closeness, eligible))
        self.close = np.maximum(self.match, self.close * (1 - eligible))
        self.examples = self._examples()

    def _examples(self) -> list[Examples]:
        study, outline = self._study, self._study.outline

        def some(chosen: np.ndarray, most: int) -> np.ndarray:
            return np.asarray(study.near_by_view[self._rng.permutation(np.flatnonzero(chosen))[:most]])

        def trusted(by_view: np.ndarray, is_match: bool, importance: float) -> Examples:
            return Examples(by_view, is_match, importance * len(by_view) / (len(by_view) + 50))

        # δ falls among the nearest strangers, so they matter most. Relatives are the scorer's business.
        strangers = np.flatnonzero((self.match < 0.2) & (self.close - self.match < 0.3))
        nearest = np.argsort(weighted_distance(study.near_by_view[strangers], self.weights), stable=True)
        hardest = study.near_by_view[strangers[nearest[: _HARDEST_PER_ANCHOR * study.anchors]]]
        return [
            Examples(outline.made_up_by_view, True, 0.1),
            Examples(outline.random_by_view, False, 0.1),
            Examples(outline.far_by_view, False, 0.1),
            trusted(some(self.match > 0.6, _MOST_MATCHES), True, 1),
            trusted(some(self.match < 0.2, _MOST_NON_MATCHES), False, 1),
            trusted(hardest, False, 2),
            trusted(study.labelled_by_view[study.verdicts], True, 1),
            trusted(study.labelled_by_view[~study.verdicts], False, 1),
        ]

    def pairs(self, mined: np.ndarray, most: int) -> tuple[PairSet, PairSet, PairSet]:
        """Up to `most` each of the labelled matches, these mined ones, and the made-up ones."""
        study, made_up = self._study, self._study.outline.made_up
        labelled = study.labelled.only(np.flatnonzero(study.verdicts)[:most])
        found = study.near.only(self._rng.permutation(np.flatnonzero(mined))[:most])
        return labelled, found, made_up.only(np.arange(min(most, len(made_up))))
