"""The grouping behind the Python API, `dedupe --entities` and the resolver."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.entities.graph import CHANGED, Graph, Messages
from blockboost.entities.grouping import MATCH_VERDICT, VETO, Links, group, to_strength
from blockboost.entities.numbering import number_groups
from blockboost.indexing.index import Changes
from blockboost.indexing.store import DELETED
from blockboost.kernels import arrow
from blockboost.kernels.identities import Identities
from blockboost.options import EntityOptions
from blockboost.records.batch import split_identities

_VERDICTS = {True: MATCH_VERDICT, False: VETO, None: 0}
_WASTE_SHARE = 0.25  # of the slots or links, at which they are rebuilt


@dataclass(frozen=True)
class ScoredPairs:
    rows: np.ndarray  # ascending: the row of the message that announced the pair
    left: pa.Array  # the other record's identity
    probability: np.ndarray

    @classmethod
    def of(cls, changes: Changes) -> "ScoredPairs":
        return cls(changes.rows, changes.left, changes.probability)

    def among(self, chosen: np.ndarray) -> "ScoredPairs":
        """The pairs of the chosen rows, with the rows numbered as they are once the others are gone."""
        if chosen.all():
            return self
        kept = np.flatnonzero(chosen[self.rows])
        left = arrow.take(self.left, kept)
        return ScoredPairs((np.cumsum(chosen) - 1)[self.rows[kept]], left, self.probability[kept])


@dataclass(frozen=True)
class Regrouped:
    """Slots, which hold until the next change."""

    moved: np.ndarray  # records that have a new entity, or their first
    changed: np.ndarray  # those, and the other live records that got a message
    gone: np.ndarray  # records that had an entity, and were deleted or expired
    visited: int  # records that had to be looked at


def entity_ids(numbers: np.ndarray) -> pa.Array:
    """The letter keeps an entity's id from being taken for a record's."""
    return pc.utf8_replace_slice(arrow.numerals(numbers), 0, 0, "e")


class Entities:
    """Follows messages and their pairs. For one thread at a time.

    The groups depend only on the live records, the standing pairs and the verdicts. Their numbers also
    depend on what the last `regroup` reported.
    """

    def __init__(self, options: EntityOptions | None = None) -> None:
        options = options or EntityOptions()
        self._least_link = max(1, int(to_strength(options.entity_probability)))
        self.identities, self.graph = Identities(), Graph()
        self.next_number = 1
        self._kept_for_verdicts = 0

    def __len__(self) -> int:
        return self.graph.live

    def apply(
        self,
        identities: pa.Array,
        outcomes: np.ndarray,
        sequences: np.ndarray,
        pairs: ScoredPairs,
        times: np.ndarray | None = None,
    ) -> None:
        """Take in messages in order, with the index's outcomes."""
        self._compact()
        slots = self.slots_for(identities)
        strength = to_strength(pairs.probability)
        useful = np.flatnonzero(strength >= self._least_link)
        left = self.identities.find(arrow.take(pairs.left, useful))
        known = useful[left >= 0]
        links = Links(left[left >= 0], pairs.rows[known], strength[known])
        columns = (slots, outcomes, sequences, np.zeros(len(slots)) if times is None else times)
        self._apply(columns, links)

    def expire(self, before: int) -> None:
        """Forget the records whose time is earlier than `before`, with their pairs."""
        self._compact()
        records = self.graph.records
        slots = np.flatnonzero((records["time"] < before) & (records["arrival"] > 0))
        del records  # a view would keep the array from growing in place
        blank = np.zeros(len(slots))
        self._apply((slots, blank + DELETED, blank, blank), Links(*np.empty((3, 0))))

    def apply_verdicts(self, verdicts: Mapping[tuple[str, str], bool | None]) -> None:
        """Whether each two identities are one entity, whatever the model says; None takes a verdict back."""
        self._compact()
        left, right = (self.slots_for(arrow.from_texts([pair[side] for pair in verdicts])) for side in (0, 1))
        self.graph.apply_verdicts(
            Links(left, right, np.array([_VERDICTS[said] for said in verdicts.values()]))
        )

    def regroup(self) -> Regrouped:
        """Bring the entities up to date. Its cost follows the records linked to those that changed."""
        slots, marks, links = self.graph.take_marked()
        records = self.graph.records
        arrivals, before = records["arrival"][slots], records["entity"][slots]
        live = arrivals > 0
        after = np.zeros(len(slots), np.int64)
        groups = (np.cumsum(live) - 1)[group(links, arrivals)[live]]
        after[live], self.next_number = number_groups(groups, before[live], arrivals[live], self.next_number)
        records["entity"][slots] = after
        moved = live & (after != before)
        changed, gone = moved | live & (marks == CHANGED), ~live & (before != 0)
        return Regrouped(slots[moved], slots[changed], slots[gone], len(slots))

    def live_slots(self) -> np.ndarray:
        return np.flatnonzero(self.graph.records["arrival"])

    def numbers(self, slots: np.ndarray) -> np.ndarray:
        """The entity numbers as of the last `regroup`; 0 where the record was not live."""
        return self.graph.records["entity"][slots]

    def columns(self, slots: np.ndarray) -> dict[str, pa.Array]:
        scopes, sources, ids = split_identities(self.identities.take(slots))
        return {"id": ids, "entity": entity_ids(self.numbers(slots)), "source": sources, "scope": scopes}

    def slots_for(self, identities: pa.Array) -> np.ndarray:
        slots = self.identities.add(identities)
        self.graph.grow(len(self.identities))
        return slots

    def _apply(self, columns: tuple[np.ndarray, ...], pairs: Links) -> None:
        messages = Messages(*(np.array(column, np.int64) for column in columns))
        self.graph.apply(messages, pairs)

    def _compact(self) -> None:
        """Give back the memory of dead records and removed links, once they are many."""
        dead = len(self.identities) - len(self) - self._kept_for_verdicts
        if (
            not self.graph.settled
            or max(dead / (1 + len(self.identities)), self.graph.removed_share) < _WASTE_SHARE
        ):
            return
        identities, records, links = self.identities, self.graph.records, self.graph.links()
        kept = records["arrival"] > 0
        kept[links.left] = kept[links.right] = True
        slots, places = np.flatnonzero(kept), np.cumsum(kept) - 1
        self.identities, self.graph = Identities(), Graph()
        for some in arrow.in_parts(slots):
            fresh = self.slots_for(identities.take(some))
            self.graph.records[fresh] = records[some]
        self.graph.records["head"] = 0
        self.graph.load(Links(places[links.left], places[links.right], links.strength))
        self._kept_for_verdicts = len(self.identities) - len(self)
