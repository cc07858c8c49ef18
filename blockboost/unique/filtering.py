"""The one piece of code that decides what is dropped, for files, Python and Kafka."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.entities.entities import ScoredPairs
from blockboost.entities.grouping import to_strength
from blockboost.kernels import arrow
from blockboost.options import UniqueOptions
from blockboost.records.batch import split_identities
from blockboost.unique.digests import RULE_NAMES, Digester
from blockboost.unique.kept import KeptRecords
from blockboost.unique.values import Values


@dataclass(frozen=True)
class Filtered:
    """What became of each row of a batch."""

    rules: np.ndarray  # [row] the `Rule` that dropped it
    originals: pa.Array  # [dropped row] the identity of the kept record that it duplicates

    @property
    def unique(self) -> np.ndarray:
        """True for each row that is kept."""
        return np.asarray(self.rules == 0)

    @property
    def dropped(self) -> pa.Table:
        """For each dropped row: `row`, `rule`, `duplicate_of` and `duplicate_of_source`."""
        rows = np.flatnonzero(self.rules)
        _, sources, ids = split_identities(self.originals)
        rules = arrow.from_texts(RULE_NAMES).take(arrow.from_numbers(self.rules[rows]))
        columns = [arrow.from_numbers(rows), rules, ids, sources]
        return pa.Table.from_arrays(columns, ["row", "rule", "duplicate_of", "duplicate_of_source"])


class DuplicateFilter:
    """Drops a record only if a live, earlier, kept record of its scope proves it a duplicate."""

    def __init__(self, options: UniqueOptions) -> None:
        self.digester, self.kept = Digester(options), KeptRecords()
        self._probability = options.unique_probability
        self._verdicts: dict[str, dict[str, bool]] = defaultdict(dict)

    def apply(
        self,
        identities: pa.Array,
        values: Values,
        pairs: ScoredPairs | None = None,
        *,
        deletes: np.ndarray | None = None,
        times: np.ndarray | None = None,
        messages: np.ndarray | None = None,
        window: int = 0,
    ) -> Filtered:
        """Judge the rows in order. `messages` are numbers to remember for the caller.

        Under a `window`, a record duplicates only one whose time is at most that far from its own.
        """
        digests, rules = self.digester.digests(values, identities)
        if deletes is not None:
            digests[deletes] = rules[deletes] = 0
        times, messages = (
            np.zeros(len(rules), int) if given is None else given for given in (times, messages)
        )
        sure = self._sure_pairs(identities, pairs)
        return Filtered(*self.kept.judge(identities, digests, rules, sure, times, messages, window))

    def delete(self, identities: pa.Array) -> None:
        count = len(identities)
        self.apply(identities, Values.from_columns({}, count), deletes=np.ones(count, bool))

    def apply_verdicts(self, verdicts: Mapping[tuple[str, str], bool | None]) -> None:
        """A verdict takes the place of its pair's probability. None takes it back."""
        for pair, is_match in verdicts.items():
            for one, other in (pair, pair[::-1]):
                self._verdicts[one].pop(other, None)
                if is_match is not None:
                    self._verdicts[one][other] = is_match

    def _sure_pairs(self, identities: pa.Array, pairs: ScoredPairs | None) -> tuple[np.ndarray, pa.Array]:
        """The rows and the earlier records of the pairs that are probable enough, most probable first."""
        if self._probability is None or pairs is None:
            return np.empty(0, int), identities[:0]
        strength = to_strength(pairs.probability)
        sure = np.flatnonzero(strength >= max(1, to_strength(self._probability)))
        sure = sure[np.lexsort((-strength[sure], pairs.rows[sure]))]
        rows, left = pairs.rows[sure], arrow.take(pairs.left, sure)
        if not self._verdicts or not pc.is_in(identities, arrow.from_texts(list(self._verdicts))).true_count:
            return rows, left
        said = [self._verdicts.get(identity, {}) for identity in identities.to_pylist()]
        found = [(row, other) for row, verdicts in enumerate(said) for other in verdicts if verdicts[other]]
        found += [
            pair for pair in zip(rows.tolist(), left.to_pylist(), strict=True) if pair[1] not in said[pair[0]]
        ]
        found.sort(key=lambda pair: pair[0])
        return np.array([row for row, _ in found], int), arrow.from_texts([other for _, other in found])
