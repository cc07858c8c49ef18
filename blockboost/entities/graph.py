"""Records and the links between them, in flat arrays.

Each record heads a list of link ends. Link n has the ends 2n and 2n + 1, and end 0 closes a list. A removed
link keeps its place, with strength zero, until the graph is rebuilt.
"""

from typing import NamedTuple

import numpy as np

from blockboost.entities.grouping import MATCH_VERDICT, MAX_STRENGTH, VETO, Links
from blockboost.errors import BlockBoostError
from blockboost.indexing.store import DELETED, UNCHANGED
from blockboost.kernels import pages
from blockboost.kernels.compiling import kernel, step

RECORD = np.dtype(
    [
        ("arrival", "i8"),  # 1 + the sequence of its first message; 0 unless it is live
        ("version", "i8"),  # the sequence at which its pairs were last announced
        ("time", "i8"),
        ("entity", "i8"),  # as last reported; negative if the record was deleted since
        ("head", "i4"),
        ("mark", "i4"),  # since the last regrouping: 0, NEIGHBOUR_CHANGED or CHANGED
    ]
)
_END = np.dtype([("next", "i4"), ("other", "i4"), ("strength", "i4")])
NEIGHBOUR_CHANGED, CHANGED = 1, 2
_LINKS, _REMOVED, _MARKED, _LIVE = range(4)
_MAX_LINKS = 2**30 - 1


class Arrays(NamedTuple):
    records: np.ndarray
    ends: np.ndarray
    marked: np.ndarray  # slots
    counts: np.ndarray


class Messages(NamedTuple):
    slots: np.ndarray
    outcomes: np.ndarray
    sequences: np.ndarray
    times: np.ndarray


@step
def _mark(graph: Arrays, slot: int, mark: int) -> None:
    if not graph.records[slot].mark:
        graph.marked[graph.counts[_MARKED]] = slot
        graph.counts[_MARKED] += 1
    graph.records[slot].mark = max(graph.records[slot].mark, mark)


@step
def _add_link(graph: Arrays, left: int, right: int, strength: int) -> None:
    graph.counts[_LINKS] += 1
    for side in range(2):
        at, record = 2 * graph.counts[_LINKS] + side, graph.records[right if side else left]
        end = graph.ends[at]
        end.next, end.other, end.strength = record.head, left if side else right, strength
        record.head = at


@step
def _remove_link(graph: Arrays, at: int) -> None:
    graph.ends[at].strength = graph.ends[at ^ 1].strength = 0
    graph.counts[_REMOVED] += 1
    _mark(graph, graph.ends[at].other, NEIGHBOUR_CHANGED)


@step
def _withdraw(graph: Arrays, slot: int) -> None:
    """Remove the record's links, except those that a verdict made."""
    at, graph.records[slot].head = graph.records[slot].head, 0
    while at:
        end = graph.ends[at]
        following = end.next
        if end.strength in (MATCH_VERDICT, VETO):
            end.next, graph.records[slot].head = graph.records[slot].head, at
            _mark(graph, end.other, NEIGHBOUR_CHANGED)
        elif end.strength:
            _remove_link(graph, at)
        at = following


@step
def _verdict(graph: Arrays, slot: int, other: int) -> int:
    """The record's end of the verdict on these two, or 0."""
    at = graph.records[slot].head
    while at and not (graph.ends[at].other == other and graph.ends[at].strength in (MATCH_VERDICT, VETO)):
        at = graph.ends[at].next
    return at


@kernel
def _apply(graph: Arrays, messages: Messages, pairs: Links) -> None:
    """A pair's left is a slot, and its right the row of its message, ascending."""
    stop = 0
    for row in range(len(messages.slots)):
        slot, outcome, start = messages.slots[row], messages.outcomes[row], stop
        while stop < len(pairs.right) and pairs.right[stop] == row:
            stop += 1
        record = graph.records[slot]
        _mark(graph, slot, CHANGED)
        if outcome != UNCHANGED:
            _withdraw(graph, slot)
            record.version = messages.sequences[row]
        if outcome == DELETED:
            graph.counts[_LIVE] -= record.arrival > 0
            record.arrival, record.entity = 0, -abs(record.entity)
            continue
        if not record.arrival:
            record.arrival = messages.sequences[row] + 1
            graph.counts[_LIVE] += 1
        record.time = messages.times[row]
        for pair in range(start, stop):
            if graph.records[pairs.left[pair]].arrival:
                _add_link(graph, pairs.left[pair], slot, pairs.strength[pair])


@kernel
def _apply_verdicts(graph: Arrays, verdicts: Links) -> None:
    for row in range(len(verdicts.left)):
        left, right = verdicts.left[row], verdicts.right[row]
        at = _verdict(graph, left, right)
        if at:
            _remove_link(graph, at)
        if verdicts.strength[row]:
            _add_link(graph, left, right, verdicts.strength[row])
        _mark(graph, left, NEIGHBOUR_CHANGED)
        _mark(graph, right, NEIGHBOUR_CHANGED)


@kernel
def _add_links(graph: Arrays, links: Links) -> None:
    for row in range(len(links.left)):
        _add_link(graph, links.left[row], links.right[row], links.strength[row])


@kernel
def _mark_neighbours(graph: Arrays, found: Links) -> int:
    """Mark the live records that are linked to marked ones, and list and count the links among them."""
    count = done = 0
    while done < graph.counts[_MARKED]:
        slot, previous = graph.marked[done], 0
        at, done = graph.records[slot].head, done + 1
        while at and graph.records[slot].arrival:
            end = graph.ends[at]
            if end.strength:
                previous = at
            elif previous:
                graph.ends[previous].next = end.next
            else:
                graph.records[slot].head = end.next
            if end.strength and graph.records[end.other].arrival:
                _mark(graph, end.other, NEIGHBOUR_CHANGED)
                if at & 1:
                    found.left[count], found.right[count] = end.other, slot
                    found.strength[count] = end.strength
                    count += 1
            at = end.next
    return count


@kernel
def _announced(graph: Arrays, slots: np.ndarray, found: Links) -> int:
    count = 0
    for row in range(len(slots)):
        at = graph.records[slots[row]].head
        while at:
            end = graph.ends[at]
            if at & 1 and 0 < end.strength <= MAX_STRENGTH:
                found.left[count], found.right[count], found.strength[count] = end.other, row, end.strength
                count += 1
            at = end.next
    return count


class Graph:
    """Slots and strengths are int32."""

    def __init__(self) -> None:
        self._records, self._ends = pages.Growing(RECORD), pages.Growing(_END)
        self._marked, self._places = pages.Growing(np.int32), pages.Growing(np.int32)
        self._counts = np.zeros(4, np.int64)
        self._slots = 0

    @property
    def records(self) -> np.ndarray:
        return self._records.first(self._slots)

    @property
    def live(self) -> int:
        return int(self._counts[_LIVE])

    @property
    def settled(self) -> bool:
        return not self._counts[_MARKED]

    @property
    def removed_share(self) -> float:
        return float(self._counts[_REMOVED] / (1 + self._counts[_LINKS] + self._slots))

    def grow(self, slots: int) -> None:
        self._slots = slots

    def apply(self, messages: Messages, pairs: Links) -> None:
        _apply(self._arrays(len(pairs.left)), messages, _typed(pairs))

    def apply_verdicts(self, verdicts: Links) -> None:
        """Each replaces the verdict on its two records; strength zero only takes that back."""
        _apply_verdicts(self._arrays(len(verdicts.left)), _typed(verdicts))

    def load(self, links: Links) -> None:
        """Take in the links of records that were written straight into `records`."""
        _add_links(self._arrays(len(links.left)), _typed(links))
        self._counts[_LIVE] = np.count_nonzero(self.records["arrival"])

    def links(self) -> Links:
        ends = self._arrays().ends[2:]
        standing = ends[1::2]["strength"] != 0
        return Links(
            ends[1::2]["other"][standing], ends[::2]["other"][standing], ends[::2]["strength"][standing]
        )

    def announced(self, slots: np.ndarray) -> Links:
        """The standing pairs that came with these records' messages; a right is a place in `slots`."""
        found = self._room_for_links()
        count = _announced(self._arrays(), slots.astype(np.int32), found)
        return Links(*(column[:count].copy() for column in found))

    def take_marked(self) -> tuple[np.ndarray, np.ndarray, Links]:
        """The slots whose group may have changed, their marks, and their links by place among them."""
        found = self._room_for_links()
        count = _mark_neighbours(self._arrays(), found)
        slots = self._marked.array[: self._counts[_MARKED]].copy()
        marks = self.records["mark"][slots]
        self.records["mark"][slots] = self._counts[_MARKED] = 0
        places = self._places.first(self._slots)
        places[slots] = np.arange(len(slots))
        left, right, strength = (column[:count] for column in found)
        return slots, marks, Links(places[left], places[right], strength.copy())

    def _room_for_links(self) -> Links:
        """Memory costs nothing until it is written."""
        return Links(*np.empty((3, self._counts[_LINKS]), np.int32))

    def _arrays(self, more_links: int = 0) -> Arrays:
        links = 1 + int(self._counts[_LINKS]) + more_links
        if links > _MAX_LINKS:
            raise BlockBoostError(f"entities are kept for at most {_MAX_LINKS:,} pairs")
        return Arrays(
            self.records, self._ends.first(2 * links), self._marked.first(self._slots), self._counts
        )


def _typed(links: Links) -> Links:
    """One type for every call, so that kernels are compiled once."""
    return Links(*(np.array(column, np.int32) for column in links))
