"""The paper's Algorithm 1, as printed: each round takes the one stump with the least weighted error."""

import math
from collections.abc import Sequence

import numpy as np

from blockboost.hashing.encoder import feature_starts, features
from blockboost.hashing.features import FeatureHasher
from blockboost.kernels.compiling import kernel
from blockboost.model_file.parts import Block, Stump, Vocabulary
from blockboost.options import Progress, no_progress
from blockboost.records.batch import Records

NON_MATCHES_PER_MATCH = 16
USUAL_ROUNDS = 512
# Every threshold is tried up to this many, which training never exceeds; past it, only the quantiles.
_MAX_EXACT, _BINS = 16_384, 512
_NO_BETTER_THAN_CHANCE = 0.5 - 1e-9


@kernel
def _best_stump(
    spans: np.ndarray, counts: np.ndarray, signed: np.ndarray, steps: np.ndarray
) -> tuple[int, int, float]:
    """The feature and rank at which to cut so that the pairs cut apart have the least sum of `signed`.

    spans[feature, pair, (lower, higher)] are the ranks of a pair's values among the feature's
    counts[feature]. A pair is cut apart from just above the one up to the other, so a running sum scores
    every threshold.
    """
    best_feature, best_rank, least = -1, 0, np.inf
    for feature in range(len(spans)):
        for rank in range(counts[feature]):
            steps[rank] = 0
        for pair in range(len(signed)):
            steps[spans[feature, pair, 0]] += signed[pair]
            steps[spans[feature, pair, 1]] -= signed[pair]
        total = 0.0
        for rank in range(counts[feature] - 1):
            total += steps[rank]
            if total < least:
                best_feature, best_rank, least = feature, rank + 1, total
    return best_feature, best_rank, least


def _rank(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds to try, and the number of the last one that each value reaches."""
    order = np.argsort(column)
    ordered, ranks = column[order], np.empty(len(column), np.uint16)
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(starts) > _MAX_EXACT:
        starts = starts[:: len(starts) // _BINS]
    ranks[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(column)))
    return ordered[starts], ranks


def algorithm_1(
    values: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    is_match: np.ndarray,
    rounds: int,
    progress: Progress = no_progress,
) -> list[tuple[int, float, float, float]]:
    """For values[feature, record], each round's feature, threshold, weight α′ and error ε."""
    distinct, spans = [], np.empty((len(values), len(left), 2), np.uint16)
    for column, span in zip(values, spans, strict=True):
        thresholds, ranks = _rank(column)
        distinct.append(thresholds)
        span[:, 0], span[:, 1] = np.minimum(ranks[left], ranks[right]), np.maximum(ranks[left], ranks[right])
    counts, steps = np.array([len(thresholds) for thresholds in distinct]), np.empty(_MAX_EXACT)
    signs, shares = np.where(is_match, 1.0, -1.0), np.full(len(left), 1 / len(left))
    chosen = []
    for done in range(rounds):
        feature, rank, cut = _best_stump(spans, counts, signs * shares, steps)
        # A stump errs on the matches that it cuts apart, and on the non-matches that it does not.
        error = max(1e-9, cut + float(shares @ ~is_match))
        if error >= _NO_BETTER_THAN_CHANCE:
            break
        weight = math.log((1 - error) / error) / 2
        together = (spans[feature, :, 0] >= rank) | (spans[feature, :, 1] < rank)
        shares *= np.where(together == is_match, math.exp(-weight), math.exp(weight))
        shares /= shares.sum()
        chosen.append((feature, distinct[feature][rank].item(), weight, error))
        progress("Choosing stumps", done + 1, rounds)
    return chosen


def boost_stumps(
    vocabulary: Vocabulary,
    blocks: Sequence[Block],
    pairs: tuple[Records, Records],
    rounds: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Stump, ...]:
    """Learn from these matches, and from random pairs of their records. The heaviest stumps come first."""
    count = len(pairs[0])
    values = features(FeatureHasher(vocabulary, blocks).run(Records.concat(pairs), projections=True))
    left = np.tile(np.arange(count), 1 + NON_MATCHES_PER_MATCH)
    shifts = np.concatenate([np.zeros(count, int), rng.integers(1, max(2, count), len(left) - count)])
    chosen = algorithm_1(values.T, left, count + (left + shifts) % count, shifts == 0, rounds, progress)
    owners = sorted(feature_starts(list(blocks)).items(), key=lambda owner: owner[1])
    heaviest = max((weight for _, _, weight, _ in chosen), default=1)
    stumps = []
    for feature, threshold, weight, error in chosen:
        block, start = next(owner for owner in reversed(owners) if owner[1] <= feature)
        whole = max(1, round(4095 * weight / heaviest))
        stumps.append(
            Stump(block=block, feature=feature - start, threshold=int(threshold), weight=whole, error=error)
        )
    return tuple(sorted(stumps, key=lambda stump: -stump.weight))
