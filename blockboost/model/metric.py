"""The weighted Hamming distance between codes (the paper's equation 4), in whole numbers."""

import numpy as np

from blockboost.kernels.code_layout import PRESENT, stored_width
from blockboost.kernels.compiling import kernel
from blockboost.kernels.simd import LINE, get, popcount, prefetch, weighted_hamming
from blockboost.model_file.parts import Parts


@kernel
def _between(
    left: np.ndarray,
    left_rows: np.ndarray,
    right: np.ndarray,
    right_rows: np.ndarray,
    stored: int,
    terms: np.ndarray,
    differences: np.ndarray,
) -> None:
    for pair in range(len(left_rows)):
        one, other = left_rows[pair] * left.shape[1], right_rows[pair] * right.shape[1]
        present = get(left, one + stored + PRESENT) & get(right, other + stored + PRESENT)
        differences[pair] = weighted_hamming(left, one, right, other, present, terms, len(terms))


@kernel
def _by_field(
    left: np.ndarray,
    left_rows: np.ndarray,
    right: np.ndarray,
    right_rows: np.ndarray,
    stored: int,
    bounds: np.ndarray,
    parts: np.ndarray,
    shares: np.ndarray,
) -> None:
    """parts[bounds[f]:bounds[f + 1], (word, mask)] are field f's bits."""
    for pair in range(len(left_rows)):
        ahead = left_rows[min(pair + 8, len(left_rows) - 1)] * left.shape[1]
        for word in range(0, stored, LINE):
            prefetch(left, ahead + word)
        one, other = left_rows[pair] * left.shape[1], right_rows[pair] * right.shape[1]
        present = get(left, one + stored + PRESENT) & get(right, other + stored + PRESENT)
        for field in range(len(bounds) - 1):
            differing = bits = 0
            for part in range(get(bounds, field), get(bounds, field + 1)):
                word = get(parts, 2 * part)
                mask = get(parts, 2 * part + 1) * (present >> word & 1)
                differing += popcount((get(left, one + word) ^ get(right, other + word)) & mask)
                bits += popcount(mask)
            shares[pair, field] = np.float32(2 * differing) / np.float32(bits)  # NaN if missing


def pack(bits: np.ndarray) -> np.ndarray:
    """The words that hold these booleans."""
    return np.packbits(bits, axis=-1, bitorder="little").view(np.int64)


class Metric:
    """`weights` has an integer per bit, `missing` the cost of each word when either record lacks it."""

    def __init__(self, parts: Parts) -> None:
        self.stored = stored_width(parts.word_count)
        self.weights = np.zeros((self.stored, 64), np.int64)
        self.missing = np.zeros(self.stored, np.int64)
        owners = np.full((self.stored, 64), -1)
        for number, word in enumerate(parts.words):
            self.weights[number, : word.bits] = word.weight
            self.missing[number] = round(word.missing * word.weight * word.bits)
            if word.block.view.first == word.block.view.last:
                owners[number, : word.bits] = word.block.view.first
        for number, stump in enumerate(parts.stumps):
            self.weights.flat[number] = stump.weight
            if stump.block.view.first == stump.block.view.last:
                owners.flat[number] = stump.block.view.first
        self._unit = 2 / int(self.weights.sum())
        self.can_be_missing = bool(parts.words)
        self.terms = self._terms(by_plane=bool(parts.stumps))
        masks = [pack(owners == field).ravel() for field in range(len(parts.vocabulary.fields))]
        self._field_bounds = np.cumsum([0, *map(np.count_nonzero, masks)])
        self.fields_with_bits = np.flatnonzero(np.diff(self._field_bounds))
        field_parts = [(word, mask[word]) for mask in masks for word in np.flatnonzero(mask)]
        self._field_parts = np.array(field_parts, np.int64).reshape(-1, 2)

    def _terms(self, by_plane: bool) -> np.ndarray:
        """A word whose bits weigh alike takes one popcount; others take one per binary digit of weight."""
        planes = [(self.weights > 0, self.weights.max(axis=1), self.missing)]
        if by_plane:
            planes = [
                (self.weights >> digit & 1 > 0, np.full(self.stored, 1 << digit), self.missing)
                for digit in range(int(self.weights.max()).bit_length())
            ]
        terms = []
        for bits, weight, missing in planes:
            for line in np.arange(self.stored).reshape(-1, LINE):
                if bits[line].any():
                    terms.append(
                        [np.full(LINE, line[0]), pack(bits[line]).ravel(), weight[line], missing[line]]
                    )
        return np.array(terms, np.int64)

    def distance(self, differences: np.ndarray) -> np.ndarray:
        return (differences * self._unit).astype(np.float32)

    def limit(self, delta: float) -> int:
        """The largest weighted difference within δ."""
        return int(delta / self._unit + 1e-6)

    def between(
        self, left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray
    ) -> np.ndarray:
        """The distance from each of these left codes to its right one."""
        differences = np.empty(len(left_rows), np.int64)
        _between(left, left_rows, right, right_rows, self.stored, self.terms, differences)
        return self.distance(differences)

    def by_field(
        self, left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray
    ) -> np.ndarray:
        """[pair, field]: twice the share of the field's own bits that differ; NaN where it is missing."""
        shares = np.empty((len(left_rows), len(self._field_bounds) - 1), np.float32)
        _by_field(
            left, left_rows, right, right_rows, self.stored, self._field_bounds, self._field_parts, shares
        )
        return shares
