"""The pairs that a user has labelled."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow
from blockboost.records.batch import Records

_MAX_LABELS = 20_000  # of each sort; more teach nothing new

NamedPairs = Iterable[tuple[Any, Any]]


class Labels:
    """Pairs of ids or of identities."""

    def __init__(
        self, matches: NamedPairs | None, non_matches: NamedPairs | None, rng: np.random.Generator
    ) -> None:
        self._pairs: list[tuple[str, str]] = []
        self._is_match: list[bool] = []
        for given, is_match in ((matches, True), (non_matches, False)):
            try:
                pairs = [(str(left), str(right)) for left, right in (() if given is None else given)]
            except (TypeError, ValueError) as error:
                raise BlockBoostError("labels must be pairs of ids, such as [('17', '942')]") from error
            self._pairs += [pairs[row] for row in np.sort(rng.permutation(len(pairs))[:_MAX_LABELS])]
            self._is_match += [is_match] * min(len(pairs), _MAX_LABELS)

    def __len__(self) -> int:
        return len(self._pairs)

    def names(self) -> pa.Array:
        return arrow.from_texts(list({name for pair in self._pairs for name in pair}))

    def find(self, records: Records) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair whose records are both here: its left row, its right row, and whether it matches."""
        rows = records.rows_of(self._pairs) if self._pairs else np.empty((0, 2), np.int64)
        found = (rows >= 0).all(axis=1)
        if self._pairs and not found.any():
            raise BlockBoostError(
                "no labelled pair names two of the records; check which column holds the ids"
            )
        return rows[found, 0], rows[found, 1], np.array(self._is_match, bool)[found]
