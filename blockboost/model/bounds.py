"""The paper's guarantees (section 4 and appendix F), worked out for one model."""

import math
from dataclasses import dataclass

from blockboost.model import Model
from blockboost.model.planners import theorem_k_and_l

_FAILURE = 0.05


@dataclass(frozen=True)
class Bounds:
    """Lower bounds on what the model does with pairs drawn like its training pairs, at 95% confidence."""

    margin: float  # θ, the one of the tried margins that gives the least η
    training_error: float  # the share of training pairs that miss twice the margin
    complexity: float  # the Rademacher and confidence terms
    eta: float  # their sum (theorems 4.2 and A.1)
    recall: float  # theorem 4.3, if δ ≥ 1 − θ
    reduction_ratio: float  # theorem 4.3, if δ ≤ 1 + θ and matches are rare
    vacuous: bool  # η ≥ 1: the bounds hold, but say nothing
    lsh_k: int  # what theorem F.2 asks for at the expected size
    lsh_l: float


def bounds(model: Model) -> Bounds:
    pairs = max(2, model.summary.training_pairs)
    # Massart's lemma, for stumps on this many features at any of the sample's thresholds.
    features = 64 * len({source.block for source in model.parts.bit_sources})
    rademacher = math.sqrt(2 * math.log(2 * features * pairs) / pairs)

    def complexity(margin: float) -> float:
        return 16 * rademacher / margin + math.sqrt(math.log(1 / _FAILURE) / (2 * pairs))

    margin, error = min(
        model.summary.margin_errors or [(0.5, 1.0)], key=lambda tried: tried[1] + complexity(tried[0])
    )
    eta = error + complexity(margin)
    k, count = theorem_k_and_l(margin, max(2, model.expect) ** 2, _FAILURE)
    recall = max(0.0, 1 - eta) if model.delta >= 1 - margin else 0.0
    reduction_ratio = max(0.0, 1 - eta) if model.delta <= 1 + margin else 0.0
    return Bounds(margin, error, complexity(margin), eta, recall, reduction_ratio, eta >= 1, k, count)
