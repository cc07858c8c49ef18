import math

import numpy as np
import pytest

from blockboost import Records, train
from blockboost.training.learners.stumps import algorithm_1


@pytest.mark.parametrize("seed", range(4))
def test_each_round_takes_the_best_of_all_stumps(seed):
    rng = np.random.default_rng(seed)
    originals = rng.normal(size=(5, 150))
    values = np.hstack([originals, originals + rng.normal(size=(5, 150)) / 2]).round(2)
    left = np.tile(np.arange(150), 5)
    right = 150 + np.append(np.arange(150), rng.integers(0, 150, 600))
    labels, shares = np.where(left + 150 == right, 1, -1), np.full(750, 1 / 750)
    products = {
        (feature, threshold): np.where((row[left] >= threshold) == (row[right] >= threshold), 1, -1)
        for feature, row in enumerate(values)
        for threshold in np.unique(row)[1:]
    }
    chosen = algorithm_1(values, left, right, labels == 1, 15)
    assert len(chosen) > 4
    for feature, threshold, weight, error in chosen:
        errors = {stump: (labels * product < 0) @ shares for stump, product in products.items()}
        assert error == pytest.approx(errors[feature, threshold]) == min(errors.values())
        assert weight == pytest.approx(math.log((1 - error) / error) / 2)
        shares *= np.exp(-weight * labels * products[feature, threshold]) / (
            2 * math.sqrt(error * (1 - error))
        )


def test_it_stops_when_no_stump_beats_chance():
    rows = np.arange(4)
    chosen = algorithm_1(
        np.array([[0.0, 0, 1, 1]]), rows, np.array([1, 2, 3, 0]), np.array([1, 0, 1, 1], bool), 50
    )
    assert [error for *_, error in chosen] == [0.25]


def test_the_distance_is_equation_4_with_a_weight_per_bit(contacts):
    records = Records.from_table(contacts[0].slice(0, 400))
    model = train(records, method="stumps", bits=150)
    codes, weights = model.encode(records), np.array([stump.weight for stump in model.parts.stumps])
    signs = (
        2 * np.unpackbits(codes.view(np.uint8), axis=1, bitorder="little")[:, : model.bits].astype(int) - 1
    )
    similarity = (signs[1:] * signs[:-1]) @ weights / weights.sum()
    assert model.compare(codes[1:], codes[:-1]).distance == pytest.approx(1 - similarity, abs=1e-6)
