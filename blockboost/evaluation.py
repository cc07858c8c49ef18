"""How well a model's pairs, found through the real index, agree with known matches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.errors import BlockBoostError
from blockboost.indexing.index import Index
from blockboost.kernels import arrow
from blockboost.model import Model
from blockboost.options import Progress
from blockboost.records.batch import Records

_BATCH = 20_000


@dataclass(frozen=True)
class Scores:
    """Recall, reduction ratio and H are the paper's equations 6 to 8."""

    delta: float
    pairs: int
    true_pairs_found: int
    recall: float
    precision: float
    f1: float
    reduction_ratio: float
    h: float
    pairs_per_record: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    delta: float
    records: int
    possible_pairs: int
    ignored_matches: int
    """Known matches that name an absent record, or two that may not pair, as from one source in a link."""
    distance: np.ndarray
    """Of each pair found, as are `probability` and `is_match`."""
    probability: np.ndarray
    is_match: np.ndarray
    match_distance: np.ndarray
    """Of each true pair, found or not."""

    @property
    def true_pairs(self) -> int:
        return len(self.match_distance)

    @property
    def index_recall(self) -> float:
        """The share of the true pairs within δ that were found."""
        within = int((self.match_distance <= np.float32(self.delta)).sum())
        return int(self.is_match.sum()) / within if within else 1.0

    def scores(self, delta: float | None = None, min_probability: float = 0) -> Scores:
        """The scores of all pairs found, or of those within a tighter δ or at least this probable."""
        kept = self.probability >= min_probability
        if delta is not None:
            kept &= self.distance <= np.float32(delta)
        return self._scores(
            self.delta if delta is None else delta, int(kept.sum()), int(self.is_match[kept].sum())
        )

    def curve(self, points: int | None = None) -> list[Scores]:
        """Scores by rising δ: wherever recall grows and at the end, or at about `points` values."""
        if not len(self.distance):
            return [self.scores()]
        distances, matched = np.sort(self.distance), np.sort(self.distance[self.is_match])
        cuts = (
            np.linspace(distances[0], distances[-1], points) if points else np.append(matched, distances[-1])
        )
        cuts = np.unique(cuts.astype(np.float32))
        pairs, found = np.searchsorted(distances, cuts, "right"), np.searchsorted(matched, cuts, "right")
        return [
            self._scores(*point) for point in zip(cuts.tolist(), pairs.tolist(), found.tolist(), strict=True)
        ]

    def best(self) -> Scores:
        """The scores at the δ with the highest H."""
        return max(self.curve(), key=lambda scores: scores.h)

    def _scores(self, delta: float, pairs: int, found: int) -> Scores:
        recall, precision = found / self.true_pairs, found / pairs if pairs else 0.0
        reduction = 1 - pairs / self.possible_pairs
        f1, h = _harmonic_mean(recall, precision), _harmonic_mean(recall, reduction)
        return Scores(delta, pairs, found, recall, precision, f1, reduction, h, pairs / self.records)


def evaluate(
    model: Model, records: Any, matches: Iterable[tuple[Any, Any]], progress: Progress | None = None
) -> Evaluation:
    """Match `records` in order. `matches` lists every true pair, by ids or by identities, in either order."""
    records = Records.from_table(records)
    identities = records.identities()
    if pc.count_distinct(identities).as_py() < len(records):
        raise BlockBoostError("two records have the same id, so the matches are ambiguous")
    scopes = _groups(records.scopes, len(records))
    sides = _groups(records.sources, len(records)) if model.link else np.arange(len(records))
    named = records.rows_of(list(matches))
    left, right = named[(named >= 0).all(axis=1)].T
    allowed = (scopes[left] == scopes[right]) & (sides[left] != sides[right])
    true_keys = np.unique(_keys(left[allowed], right[allowed]))
    if not len(true_keys):
        raise BlockBoostError("none of the matches names two records that could pair; check their ids")
    keys, distance, probability = _find_pairs(model, records, identities, progress)
    return Evaluation(
        delta=model.delta,
        records=len(records),
        possible_pairs=_pairs_within(scopes) - _pairs_within(scopes * len(records) + sides),
        ignored_matches=len(named) - int(allowed.sum()),
        distance=distance,
        probability=probability,
        is_match=np.isin(keys, true_keys),
        match_distance=_distances(model, records, true_keys),
    )


def _find_pairs(
    model: Model, records: Records, identities: pa.Array, progress: Progress | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    index, lefts, rights, distances, probabilities = Index(model), [], [], [], []
    for start in range(0, len(records), _BATCH):
        stop = min(start + _BATCH, len(records))
        codes = model.encode(records.slice(start, stop))
        changes = index.apply(identities[start:stop], codes, np.arange(start, stop))
        lefts.append(changes.left.cast(pa.string()))
        rights.append(start + changes.rows.astype(np.int64))
        distances.append(changes.distance)
        probabilities.append(changes.probability)
        if progress:
            progress("Matching", stop, len(records))
    left_rows = pc.index_in(pa.chunked_array(lefts), identities).to_numpy().astype(np.int64)
    keys = _keys(left_rows, np.concatenate(rights))
    return keys, np.concatenate(distances), np.concatenate(probabilities)


def _distances(model: Model, records: Records, keys: np.ndarray) -> np.ndarray:
    parts = []
    for some in arrow.in_parts(keys, _BATCH):
        left, right = (model.encode(records.take(rows)) for rows in np.divmod(some, 2**32))
        parts.append(model.compare(left, right).distance)
    return np.concatenate(parts)


def _groups(column: pa.Array | None, rows: int) -> np.ndarray:
    if column is None:
        return np.zeros(rows, np.int64)
    return column.fill_null("").dictionary_encode().indices.to_numpy().astype(np.int64)


def _keys(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.minimum(left, right) << 32 | np.maximum(left, right)


def _pairs_within(groups: np.ndarray) -> int:
    sizes = np.unique(groups, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def _harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0
