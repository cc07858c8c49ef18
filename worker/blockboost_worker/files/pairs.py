"""The columns of pairs.csv."""

from typing import IO

import numpy as np
import pyarrow as pa

from blockboost import Changes, Model, Records
from blockboost.deduplicator import EVIDENCE
from blockboost.kernels import arrow
from blockboost.records.batch import split_identities
from blockboost_worker.files.output import CsvWriter

_DECIMALS = 4


class PairWriter:
    def __init__(self, file: IO[bytes], model: Model, *, scoped: bool, min_probability: float = 0) -> None:
        self.written = 0
        self._linked, self._scoped, self._min_probability = model.link, scoped, min_probability
        names = ["left", "right", "distance", "probability"]
        names += ["left_source", "right_source"] * self._linked + ["scope"] * scoped
        self._writer = CsvWriter(file, names + [f"evidence_{name}" for name in model.evidence_fields])
        self._words = arrow.from_texts(EVIDENCE)

    def write(self, records: Records, changes: Changes) -> None:
        kept = np.flatnonzero(changes.probability >= self._min_probability)
        if not len(kept):
            return
        scopes, left_sources, left_ids = split_identities(arrow.take(changes.left, kept))
        right = Records(records.ids, {}, records.sources).take(changes.rows[kept])
        columns = [left_ids, right.ids, _rounded(changes.distance[kept]), _rounded(changes.probability[kept])]
        columns += [left_sources, right.sources] * self._linked + [scopes] * self._scoped
        for evidence in changes.evidence[kept].T:
            columns.append(pa.DictionaryArray.from_arrays(arrow.from_numbers(evidence), self._words))
        self._writer.write(columns)
        self.written += len(kept)


def _rounded(numbers: np.ndarray) -> pa.Array:
    return arrow.from_numbers(numbers.astype(np.float64).round(_DECIMALS))
