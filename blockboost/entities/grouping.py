"""The rule that turns links into groups. It depends on nothing but the links that stand.

Links are taken from the strongest down. A strong link joins its two groups. A weak one joins them only if
most pairs across the two are links as well, so weak links cannot chain strangers, nor can a vague record
gather all those that it resembles. No link joins two groups with a veto between them.
"""

from typing import NamedTuple

import numpy as np

from blockboost.kernels.compiling import kernel, step

# A link's strength is its probability in ten-thousandths, or a user's verdict. Zero is no link.
MAX_STRENGTH = 10_000
STRONG = 9_000
MATCH_VERDICT = MAX_STRENGTH + 1
VETO = -1

_GROUP = np.dtype([(name, "i4") for name in ("parent", "size", "first", "last", "weak_ends", "vetoes")])


class Links(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    strength: np.ndarray


def to_strength(probability: np.ndarray | float) -> np.ndarray:
    return np.rint(np.asarray(probability, np.float64) * MAX_STRENGTH).astype(np.int32)


@step
def _root(groups: np.ndarray, member: int) -> int:
    while groups[member].parent != member:
        groups[member].parent = groups[groups[member].parent].parent
        member = groups[member].parent
    return member


@step
def _append(groups: np.ndarray, following: np.ndarray, root: int, first: int, last: int, count: int) -> None:
    """Each group lists its ends of weak links and of vetoes."""
    if count:
        if groups[root].weak_ends:
            following[groups[root].last] = first
        else:
            groups[root].first = first
        groups[root].last = last
        groups[root].weak_ends += count


@step
def _may_join(
    links: Links, groups: np.ndarray, following: np.ndarray, one: int, other: int, strong: bool
) -> bool:
    if strong and not (groups[one].vetoes and groups[other].vetoes):
        return True
    if groups[one].weak_ends > groups[other].weak_ends:
        one, other = other, one
    needed = 0 if strong else np.int64(groups[one].size) * groups[other].size // 2 + 1
    if groups[one].weak_ends < needed:
        return False
    end = groups[one].first
    for _ in range(groups[one].weak_ends):
        link = end >> 1
        if _root(groups, links.left[link] if end & 1 else links.right[link]) == other:
            if links.strength[link] == VETO:
                return False
            needed -= 1
        end = following[end]
    return needed <= 0


@kernel
def _join(links: Links, order: np.ndarray, groups: np.ndarray, following: np.ndarray) -> None:
    """following[2 * link + side] is the group's next weak end. Leaves each member's root as its parent."""
    for member in range(len(groups)):
        groups[member].parent, groups[member].size = member, 1
    for end in range(len(following)):
        if links.strength[end >> 1] < STRONG:
            member = links.right[end >> 1] if end & 1 else links.left[end >> 1]
            _append(groups, following, member, end, end, 1)
            groups[member].vetoes += links.strength[end >> 1] == VETO
    for link in order:
        one, other = _root(groups, links.left[link]), _root(groups, links.right[link])
        if one != other and _may_join(links, groups, following, one, other, links.strength[link] >= STRONG):
            if groups[one].size < groups[other].size:
                one, other = other, one
            joining = groups[other]
            joining.parent = one
            groups[one].size += joining.size
            groups[one].vetoes += joining.vetoes
            _append(groups, following, one, joining.first, joining.last, joining.weak_ends)
    for member in range(len(groups)):
        groups[member].parent = _root(groups, member)


def group(links: Links, arrivals: np.ndarray) -> np.ndarray:
    """For each record, one record that stands for its group. Of equal links, the earliest goes first."""
    # The order of the strong links matters only where a veto can stop one.
    unsorted = links.strength >= (MATCH_VERDICT + 1 if (links.strength == VETO).any() else STRONG)
    rest = np.flatnonzero(~unsorted & (links.strength != VETO))
    ends = arrivals[links.left[rest]], arrivals[links.right[rest]]
    rest = rest[np.lexsort((np.minimum(*ends), np.maximum(*ends), -links.strength[rest]))]
    groups = np.zeros(len(arrivals), _GROUP)
    following = np.empty(2 * len(links.strength), np.int32)
    _join(links, np.concatenate([np.flatnonzero(unsorted), rest]), groups, following)
    return groups["parent"].copy()
