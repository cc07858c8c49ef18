"""From a pair's distances to the probability that it is a match, and to what each field says."""

import numpy as np

from blockboost.kernels.compiling import kernel
from blockboost.kernels.simd import get, put
from blockboost.model_file.parts import Field, Tree

MISSING, AGREES, DIFFERS = range(3)
# Text agrees despite a typo. But a code, date or number that is one digit off is another one.
TOLERANCES = {"text": 0.6, "vector": 0.6}
STEPS = 32  # levels per unit of a field's distance; level 0 is missing
SAME = 1  # the level at which no bit differs
LEVELS = 256
_BLOCK = 256


@kernel
def _levels(distance: np.ndarray, by_field: np.ndarray, levels: np.ndarray) -> None:
    for pair in range(len(distance)):
        for field in range(by_field.shape[1]):
            share = by_field[pair, field]
            known = share == share
            levels[field, pair] = SAME + int(share * STEPS + 0.99) if known else 0
        levels[-1, pair] = min(LEVELS - 1, int(distance[pair] * 200))


@kernel
def _add_trees(
    levels: np.ndarray, tests: np.ndarray, leaves: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> None:
    """levels[feature, pair]; tests[tree, depth, (feature, threshold)]; leaves[tree, 2^depth]."""
    for start in range(0, len(sums), _BLOCK):
        count = min(_BLOCK, len(sums) - start)
        for tree in range(len(tests)):
            for pair in range(count):
                put(places, pair, 0)
            for depth in range(tests.shape[1]):
                first, threshold = tests[tree, depth, 0] * len(sums) + start, tests[tree, depth, 1]
                for pair in range(count):
                    above = np.int64(get(levels, first + pair) > threshold)
                    put(places, pair, get(places, pair) | above << depth)
            for pair in range(count):
                sums[np.uint64(start + pair)] += leaves[tree, places[np.uint64(pair)]]


def to_levels(distance: np.ndarray, by_field: np.ndarray) -> np.ndarray:
    """What trees test: [each field and then the whole distance, pair]."""
    levels = np.empty((by_field.shape[1] + 1, len(distance)), np.uint8)
    _levels(distance, by_field, levels)
    return levels


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -40, 40)))


class Scorer:
    def __init__(self, trees: tuple[Tree, ...], fields: tuple[Field, ...]) -> None:
        self._tolerances = np.array([TOLERANCES.get(field.kind, 0) for field in fields], np.float32)
        depth = max((len(tree.tests) for tree in trees), default=0)
        self._tests = np.zeros((len(trees), depth, 2), np.int64)
        self._tests[:, :, 1] = LEVELS
        self._leaves = np.zeros((len(trees), 2**depth), np.float32)
        for number, tree in enumerate(trees):
            self._tests[number, : len(tree.tests)] = np.reshape(tree.tests, (-1, 2))
            self._leaves[number, : len(tree.leaves)] = tree.leaves

    def log_odds(self, levels: np.ndarray) -> np.ndarray:
        sums = np.zeros(levels.shape[1], np.float32)
        _add_trees(levels, self._tests, self._leaves, np.empty(_BLOCK, np.uint8), sums)
        return sums

    def score(self, distance: np.ndarray, by_field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability and the evidence of each pair."""
        levels = to_levels(distance, by_field)
        agrees, differs = by_field <= self._tolerances, by_field > self._tolerances
        evidence = agrees * np.uint8(AGREES) + differs * np.uint8(DIFFERS)
        # Rounded, because exp differs between CPUs in its last digits.
        return sigmoid(self.log_odds(levels).astype(np.float64)).round(4).astype(np.float32), evidence
