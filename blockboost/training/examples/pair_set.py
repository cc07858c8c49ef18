"""Pairs of records to learn from."""

from dataclasses import dataclass

import numpy as np

from blockboost.kernels.code_layout import GROUP
from blockboost.model import Model
from blockboost.records.batch import Records


@dataclass(frozen=True)
class PairSet:
    """Pairs of rows of `records`."""

    records: Records
    left: np.ndarray
    right: np.ndarray

    def __len__(self) -> int:
        return len(self.left)

    def sides(self, pairs: np.ndarray | slice = slice(None)) -> tuple[Records, Records]:
        return self.records.take(self.left[pairs]), self.records.take(self.right[pairs])

    def only(self, pairs: np.ndarray) -> "PairSet":
        """These pairs, and no record that they do not need."""
        rows, places = np.unique(np.stack([self.left[pairs], self.right[pairs]]), return_inverse=True)
        return PairSet(self.records.take(rows), *places.reshape(2, -1))

    def distances(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's distance, and whether scopes and exact fields let it be a pair."""
        codes = model.check_codes(model.encode(self.records))
        groups = codes[:, model.metric.stored + GROUP]
        allowed = groups[self.left] == groups[self.right]
        return model.metric.between(codes, self.left, codes, self.right), allowed
