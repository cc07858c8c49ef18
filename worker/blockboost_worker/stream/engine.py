"""A model with its index, and the events that a batch of messages causes in them."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from blockboost import Changes, Index, Model, Outcome, Pairs
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.runtime import metrics
from blockboost_worker.stored.events import Event, pair_events, withdraw_events
from blockboost_worker.stored.frame import Frame


@dataclass(frozen=True)
class Engine:
    model: Model
    index: Index

    def apply(self, frame: Frame, sequences: np.ndarray, owned: np.ndarray | None, probe: bool) -> Changes:
        """The frame holds no dead letter. A shard stores only the rows that are `owned`."""
        times, deletes = as_numpy(frame.rows["time"]), as_numpy(frame.rows["delete"])
        identities, codes = frame.rows["identity"], frame.codes_of(self.model)
        return self.index.apply(
            identities, codes, sequences, times=times, deletes=deletes, owned=owned, probe=probe
        )

    def events(
        self, frame: Frame, sequences: np.ndarray, owned: np.ndarray, changes: Changes, min_probability: float
    ) -> list[Event]:
        """What `apply` changed, in order of sequence."""
        identities, deleted = frame.rows["identity"], changes.outcomes == Outcome.DELETED
        gone = owned & (deleted | (changes.outcomes == Outcome.UPDATED))
        withdrawals = withdraw_events(identities.filter(gone), deleted[gone], sequences[gone])
        found = Pairs(self.model, identities, changes).at_least(min_probability)
        pairs = pair_events(found, sequences)

        metrics.PROBES.inc(len(frame))
        metrics.VISITED.inc(changes.visited)
        metrics.CAPPED.inc(changes.capped)
        metrics.WITHOUT_EVIDENCE.inc(changes.without_evidence)
        metrics.PAIRS.inc(len(pairs))
        metrics.DISTANCES.observe(found.changes.distance)
        metrics.WITHDRAWALS.inc(len(withdrawals))
        # The sort is stable, so a record's withdrawal comes before its new pairs.
        return sorted([*withdrawals, *pairs], key=attrgetter("sequence"))


@dataclass(frozen=True)
class Applied:
    """What one batch did to a worker's records."""

    stored: Frame
    """The rows that changed its index, with their codes."""
    sequences: np.ndarray
    """Those of `stored`."""
    expired_before: int | None
