"""What a model would do on the live records, measured without indexing them all.

A uniform sample is indexed and every record probes it. That finds all the pairs of the sampled records, where
pairing the sample with itself would find almost none.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from blockboost import Index, Model, Records
from blockboost.options import LIKELY
from blockboost_worker.retraining.verdicts import Verdicts
from blockboost_worker.stored.feedback import IdentityPair


@dataclass(frozen=True)
class Trial:
    probabilities: dict[IdentityPair, float]
    """Of each pair that a sampled record has."""
    pairs_per_record: float
    visits_per_record: float

    def at_least(self, probability: float) -> set[IdentityPair]:
        return {pair for pair, its in self.probabilities.items() if its >= probability}


def try_model(model: Model, sample: Records, batches: Iterable[Records]) -> Trial:
    index = Index(model)
    index.apply(sample.identities(), model.encode(sample), np.arange(len(sample)), probe=False)
    probabilities, pairs, visited = {}, 0, 0
    for batch in batches:
        changes = index.search(model.encode(batch))
        lefts, rights = changes.left.to_pylist(), batch.identities().take(changes.rows).to_pylist()
        for left, right, probability in zip(lefts, rights, changes.probability.tolist(), strict=True):
            if left != right:
                probabilities[min(left, right), max(left, right)] = probability
                pairs += 1
        visited += changes.visited
    # A sampled record has met its later duplicates too, which a stream counts for those.
    return Trial(probabilities, pairs / 2 / len(sample), visited / len(sample))


def contradicts(model: Model, verdicts: Verdicts, named: Records) -> np.ndarray:
    """For each verdict, whether the model disagrees: it says match within δ and at even odds or better."""
    compared = model.compare(*model.encode(named)[named.rows_of(list(verdicts)).T])
    says_match = (compared.distance <= model.delta) & (compared.probability >= LIKELY)
    return np.asarray(says_match != np.array(list(verdicts.values())))
