"""Latent classes of pairs, by which fields agree (Fellegi and Sunter's model, with more than two classes).

Two members of a household are as close as many a duplicate. What gives them away is that a whole class of
such pairs disagrees, no better than chance, on fields that duplicates share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blockboost.model_file.parts import Field

_GRADES = (0.1, 0.55, 0.78)  # a field is the same, nearly the same, alike or different
_AGREEING = 2  # grades
_MAX_PAIRS = 30_000


def _grades(by_field: np.ndarray) -> np.ndarray:
    """[pair, field, grade], one-hot; all zero where the field is missing, which is taken to say nothing."""
    edges = np.array([-1, *_GRADES, 3], np.float32)
    return ((by_field[..., None] > edges[:-1]) & (by_field[..., None] <= edges[1:])).astype(np.float32)


@dataclass(frozen=True)
class _Mixture:
    mass: np.ndarray  # [class]
    counts: np.ndarray  # [class, field, grade]

    @classmethod
    def of(cls, grades: np.ndarray, membership: np.ndarray) -> "_Mixture":
        membership = membership.astype(np.float32)
        counts = membership.T @ grades.reshape(len(grades), grades.shape[1] * grades.shape[2])
        return cls(membership.sum(axis=0) + 1e-3, counts.reshape(-1, *grades.shape[1:]) + 0.2)

    @classmethod
    def fit(
        cls, grades: np.ndarray, weights: np.ndarray, classes: int, rounds: int, rng: np.random.Generator
    ) -> "_Mixture":
        mixture = cls.of(grades, rng.dirichlet(np.ones(classes), len(grades)) * weights[:, None])
        for _ in range(rounds):
            mixture = cls.of(grades, mixture.membership(grades) * weights[:, None])
        return mixture

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(self.counts / self.counts.sum(axis=2, keepdims=True))

    def membership(self, grades: np.ndarray, bias: np.ndarray | float = 0) -> np.ndarray:
        logs = np.log(self.shares).reshape(len(self.mass), -1)
        scores = logs @ grades.reshape(len(grades), logs.shape[1]).T + np.log(self.mass)[:, None] + bias
        odds = np.exp(scores - scores.max(axis=0))
        return np.asarray((odds / odds.sum(axis=0)).T)


def relatives(
    fields: Sequence[Field],
    by_field: np.ndarray,
    close: np.ndarray,
    random_pairs: np.ndarray,
    known_matches: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The probability that each close pair is of related records, not of one entity.

    `by_field`, `random_pairs` and `known_matches` are distances by [pair, field].
    """
    result, rows = np.zeros(len(close)), np.flatnonzero(close > 0.01)
    if close.sum() < 30:
        return result
    grades, by_chance = _grades(by_field[rows]), _grades(random_pairs).sum(axis=0)
    chance = (by_chance[:, :_AGREEING].sum(axis=1) + 0.5) / (by_chance.sum(axis=1) + 1)
    is_date = np.array([field.kind == "date" for field in fields])
    tries = 4
    for _ in range(tries):
        some = rng.permutation(len(rows))[:_MAX_PAIRS]
        mixture = _Mixture.fit(grades[some], close[rows[some]], 6, 35, rng)
        related = _related_classes(mixture, chance, is_date)
        if len(known_matches) >= 30:
            # A class that known matches seldom fall in holds few matches, whatever it looks like.
            rate = mixture.membership(_grades(known_matches)).sum(axis=0) / mixture.mass
            big = mixture.mass > 0.05 * mixture.mass.sum()
            telling = mixture.mass * rate[big].max() > 8
            related = np.where(telling, np.clip(1.2 - 3 * rate / rate[big].max(), 0, 1), related)
        result[rows] += mixture.membership(grades) @ related / tries
    return result


def _related_classes(mixture: _Mixture, chance: np.ndarray, is_date: np.ndarray) -> np.ndarray:
    mass, information = mixture.mass, -np.log(chance)
    agreement = mixture.shares[:, :, :_AGREEING].sum(axis=2)
    seen = mixture.counts.sum(axis=2) / (mass[:, None] + 10)
    closest = np.argmax((agreement * seen) @ information * (mass > 0.02 * mass.sum()))
    lasting = (agreement[closest] > 0.6) & (information > 2) & (seen[closest] > 0.1)
    lost = lasting & (agreement < 0.12 + chance) & (seen > 0.1)
    count = lost.sum(axis=1)
    suspect = count >= 2
    # Duplicates lose several fields together too, as when a person moves house. But such duplicates are few
    # beside the rest, keep most of what identifies them, and keep their dates.
    alike = (lost[:, None] & lost).sum(axis=2) >= 0.6 * np.maximum(count[:, None], count)
    common = (alike & suspect) @ mass > 0.45 * mass[~suspect].sum()
    large_loss = lost @ information > 0.55 * (lasting @ information)
    return np.asarray(suspect & (common | large_loss | ((lost & is_date).any(axis=1) & (count >= 3))), float)


def sharpen(
    by_field: np.ndarray, probability: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Refine each pair's match probability by which of its fields agree."""
    if probability @ weights < 30:
        return probability
    # Strangers are so many that their small shares could add up to a class of matches.
    probability = probability**2 / (probability**2 + (1 - probability) ** 2)
    grades, match_classes = _grades(by_field), 3
    sides = [
        _Mixture.fit(grades, weights * share, classes, 15, rng)
        for share, classes in ((probability, match_classes), (1 - probability, 12))
    ]
    mixture = _Mixture(
        np.concatenate([side.mass for side in sides]), np.concatenate([side.counts for side in sides])
    )
    prior = np.clip(probability, 0.003, 0.997)
    # The prior keeps the classes from drifting to whatever else fields have in common.
    bias = np.outer(np.arange(len(mixture.mass)) < match_classes, 0.6 * np.log(prior / (1 - prior))).astype(
        np.float32
    )
    for _ in range(12):
        mixture = _Mixture.of(grades, mixture.membership(grades, bias) * weights[:, None])
    return np.asarray(mixture.membership(grades, bias)[:, :match_classes].sum(axis=1))
