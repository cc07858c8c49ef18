"""Tells matches from strangers among each anchor's neighbours, without labels.

Most of an anchor's neighbours are strangers, so they show how near chance brings a record. Seen against that,
the number of strangers falls steeply with distance, and the matches are the plateau where the fall ends.
"""

import numpy as np

from blockboost.model.scorer import sigmoid

_BLUR = 0.03  # of the line between the two, as a ratio of distances
_SURE_KNEE, _NEAREST_KNEE, _USUAL_KNEE = 0.5, 0.6, 0.76


def relative_distances(distance: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Each pair's distance as a ratio of the distance to its anchor's far neighbours. `anchors` is sorted."""
    ordered = distance[np.argsort(anchors + distance / np.float64(4))]
    counts = np.bincount(anchors)
    far = ordered[np.maximum(0, np.cumsum(counts) - 1 - (counts + 7) // 10)]
    crowded = counts >= 8
    usual = max(0.3, float(np.median(far[crowded]))) if crowded.any() else 1
    # An anchor's neighbours may all be copies of it.
    return np.asarray(distance / np.where(crowded, np.maximum(far, 0.8 * usual), usual)[anchors])


def find_knee(ratios: np.ndarray, anchors: int, link: bool) -> float:
    """The ratio at which the strangers' slope flattens."""
    edges = np.arange(0, 1.2, 0.01)
    centres = edges[:-1] + 0.005
    blur = np.exp(-0.5 * ((centres[:, None] - centres) / 0.025) ** 2)
    density = blur @ np.histogram(ratios, edges)[0] / blur.sum(axis=1) + 1
    slope = np.gradient(np.log(density))
    steepest = np.argmax(slope * ((centres > 0.7) & (centres < 0.95)))
    flat = (centres < centres[steepest]) & (centres > 0.5) & (slope < 0.36 * slope[steepest]) & (density > 3)
    if flat.any():
        return max(_NEAREST_KNEE, float(centres[flat][-1]))
    if link:  # whoever links sources expects matches, even if they do not stand out
        return _USUAL_KNEE
    # There may be no duplicates at all, so claim few.
    return float(np.clip(np.sort(ratios)[min(len(ratios) - 1, anchors // 50)], _SURE_KNEE, _USUAL_KNEE))


def inside(ratios: np.ndarray, knee: float) -> np.ndarray:
    """The probability that each pair is closer than strangers come."""
    return sigmoid((knee - ratios) / _BLUR)


def knee_holding(count: float, ratios: np.ndarray, eligible: np.ndarray) -> float:
    """The knee inside which the eligible pairs add up to `count`."""
    low, high = 0.0, 0.9
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if inside(ratios, middle) @ eligible < count else (low, middle)
    return high
