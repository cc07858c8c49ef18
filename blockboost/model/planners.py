"""The two planners that need only the code's weights. The learnt one is part of training."""

import math

import numpy as np

from blockboost.model.metric import Metric
from blockboost.model_file.parts import Plan, Substring

MAX_SUBSTRINGS = 256
_LOOKUP_COST = 8  # in records scanned
_VISIT_COST = 4


def pigeonhole(metric: Metric, delta: float, expect: int) -> Plan:
    """The cheapest plan that finds every code within δ, which may be a scan.

    A pair escapes a substring only by differing in more than its radius, or by lacking its word. Either has a
    least cost, so substrings are added until escaping them all costs more than δ.
    """
    best, least_work = Plan(), float(expect)
    for length in (32, 21, 16, 12):
        for radius in (0, 1, 2):
            substrings = _disjoint_substrings(metric, metric.limit(delta), length, radius)
            probes = sum(math.comb(length, flipped) for flipped in range(radius + 1))
            # Real bits are worth about half of fair ones.
            work = len(substrings) * probes * (_LOOKUP_COST + _VISIT_COST * expect / 2 ** (length / 2))
            if substrings and work < least_work:
                best, least_work = Plan(substrings=substrings), work
    return best


def _disjoint_substrings(metric: Metric, limit: int, length: int, radius: int) -> tuple[Substring, ...]:
    """The fewest that no pair within the limit escapes; none if all of them would not do."""
    choices = []
    for word, weights in enumerate(metric.weights):
        count = np.count_nonzero(weights) // length
        for start in range(0, count * length, length):
            cost = np.sort(weights[start : start + length])[: radius + 1].sum()
            cost = min(cost, metric.missing[word] // count) if metric.can_be_missing else cost
            choices.append((int(cost), range(64 * word + start, 64 * word + start + length)))
    choices.sort(key=lambda choice: -choice[0])
    needed = int(np.searchsorted(np.cumsum([cost for cost, _ in choices]), limit, side="right")) + 1
    if needed > min(len(choices), MAX_SUBSTRINGS):
        return ()
    return tuple(Substring(bits=tuple(bits), radius=radius) for _, bits in choices[:needed])


def theorem_k_and_l(margin: float, pairs: float, failure: float) -> tuple[int, float]:
    """Theorem F.2's bits per substring and number of substrings, for a margin θ and a failure rate γ."""
    rho = math.log(2 / (1 + margin)) / math.log(2 / (1 - margin))
    # The theorem prints the base as 2 / (1 + θ); its proof needs this one.
    k = math.ceil(math.log(pairs, 2 / (1 - margin)))
    return k, math.ceil(2 * pairs**rho * math.log(1 / failure) / (1 + margin))


def sampled(metric: Metric, delta: float, expect: int, k: int | None, count: int | None, seed: int) -> Plan:
    """Appendix F: `count` substrings of k bits, each bit drawn by its weight.

    By default a stranger shares a substring once in `expect`, and a pair at δ is found 95 times in 100, as
    far as MAX_SUBSTRINGS allows.
    """
    k = k or max(1, math.ceil(math.log2(expect)))
    count = count or min(MAX_SUBSTRINGS, math.ceil(3 / max(1e-9, (1 - delta / 2) ** k)))
    weights = metric.weights.ravel()
    drawn = np.random.default_rng(seed).choice(len(weights), (count, k), p=weights / weights.sum())
    return Plan(planner="sampled", substrings=tuple(Substring(bits=bits) for bits in drawn.tolist()))
