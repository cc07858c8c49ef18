"""The paper's Algorithm 1, as printed: each round takes the one stump with the least weighted error."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from blockboost.compiling import kernel
from blockboost.hashing.encoder import feature_starts, features
from blockboost.hashing.hasher import Hasher
from blockboost.parts import Block, Stump, Vocabulary
from blockboost.records import Records
from blockboost.simd import get

NON_MATCHES_PER_MATCH = 16
USUAL_ROUNDS = 512
_NO_BETTER_THAN_CHANCE = 0.5 - 1e-9


@kernel
def _best_stump(
    ranks: np.ndarray, counts: np.ndarray, left: np.ndarray, right: np.ndarray, signed: np.ndarray, steps: np.ndarray
) -> tuple[int, int, float]:
    """The feature and rank at which to cut so that the pairs cut apart have the least sum of `signed`.

    ranks[feature, record] number each feature's counts[feature] distinct values. A pair is cut apart from just
    above its lower rank up to its higher one, so a running sum of steps scores every threshold at once.
    """
    best_feature, best_rank, least = -1, 0, np.inf
    for feature in range(len(ranks)):
        base = feature * ranks.shape[1]
        for rank in range(counts[feature]):
            steps[rank] = 0
        for pair in range(len(signed)):
            one, other = get(ranks, base + get(left, pair)), get(ranks, base + get(right, pair))
            steps[np.uint64(min(one, other))] += signed[pair]
            steps[np.uint64(max(one, other))] -= signed[pair]
        total = 0.0
        for rank in range(counts[feature] - 1):
            total += steps[rank]
            if total < least:
                best_feature, best_rank, least = feature, rank + 1, total
    return best_feature, best_rank, least


def algorithm_1(
    values: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    is_match: np.ndarray,
    rounds: int,
    report: Callable[[int], None] = lambda done: None,
) -> list[tuple[int, float, float, float]]:
    """For values[record, feature], each round's feature, threshold, weight α′ and error ε."""
    distinct, ranks = zip(*(np.unique(column, return_inverse=True) for column in values.T), strict=True)
    table, counts = np.array(ranks, np.uint32), np.array([len(column) for column in distinct])
    left, right, steps = left.astype(np.uint32), right.astype(np.uint32), np.empty(len(values))
    signs, shares = np.where(is_match, 1.0, -1.0), np.full(len(left), 1 / len(left))
    chosen = []
    for done in range(rounds):
        feature, rank, cut = _best_stump(table, counts, left, right, signs * shares, steps)
        # A stump errs on the matches that it cuts apart, and on the non-matches that it does not.
        error = max(1e-9, cut + float(shares[~is_match].sum()))
        if error >= _NO_BETTER_THAN_CHANCE:
            break
        weight = math.log((1 - error) / error) / 2
        sides = table[feature] >= rank
        shares *= np.where((sides[left] == sides[right]) == is_match, math.exp(-weight), math.exp(weight))
        shares /= shares.sum()
        chosen.append((feature, distinct[feature][rank].item(), weight, error))
        report(done + 1)
    return chosen


def boost_stumps(
    vocabulary: Vocabulary,
    blocks: Sequence[Block],
    pairs: tuple[Records, Records],
    rounds: int,
    rng: np.random.Generator,
    report: Callable[[int], None],
) -> tuple[Stump, ...]:
    """Learn from these matches, and from random pairs of their records. The heaviest stumps come first."""
    count = len(pairs[0])
    values = features(Hasher(vocabulary, blocks).run(Records.concat(pairs), projections=True))
    left = np.tile(np.arange(count), 1 + NON_MATCHES_PER_MATCH)
    shifts = np.concatenate([np.zeros(count, int), rng.integers(1, max(2, count), len(left) - count)])
    chosen = algorithm_1(values, left, count + (left + shifts) % count, shifts == 0, rounds, report)
    owners = sorted(feature_starts(list(blocks)).items(), key=lambda owner: owner[1])
    heaviest = max((weight for _, _, weight, _ in chosen), default=1)
    stumps = []
    for feature, threshold, weight, error in chosen:
        block, start = next(owner for owner in reversed(owners) if owner[1] <= feature)
        whole = max(1, round(4095 * weight / heaviest))
        stumps.append(Stump(block=block, feature=feature - start, threshold=int(threshold), weight=whole, error=error))
    return tuple(sorted(stumps, key=lambda stump: -stump.weight))
