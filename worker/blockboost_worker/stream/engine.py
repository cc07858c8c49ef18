"""A model with its index, and the events that a batch of messages causes in them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blockboost import Changes, Index, Model, Outcome, Pairs
from blockboost.kernels import arrow
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.runtime import metrics
from blockboost_worker.stored.events import pair_events, withdraw_events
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
    ) -> tuple[pa.Array, np.ndarray]:
        """What `apply` changed, as JSON in order of sequence, and each event's sequence."""
        identities, deleted = frame.rows["identity"], changes.outcomes == Outcome.DELETED
        gone = owned & (deleted | (changes.outcomes == Outcome.UPDATED))
        found = Pairs(self.model, identities, changes).at_least(min_probability)

        metrics.PROBES.inc(len(frame))
        metrics.VISITED.inc(changes.visited)
        metrics.CAPPED.inc(changes.capped)
        metrics.WITHOUT_EVIDENCE.inc(changes.without_evidence)
        metrics.PAIRS.inc(len(found))
        metrics.DISTANCES.observe(found.changes.distance)
        metrics.WITHDRAWALS.inc(int(gone.sum()))
        events, rows = pair_events(found, sequences), found.changes.rows
        if gone.any():
            withdrawals = withdraw_events(identities.filter(gone), deleted[gone], sequences[gone])
            rows = np.concatenate([np.flatnonzero(gone), rows])
            # The sort is stable, so a record's withdrawal comes before its new pairs.
            order = np.argsort(rows, stable=True)
            events, rows = arrow.take(pa.concat_arrays([withdrawals, events]), order), rows[order]
        return events, sequences[rows]


@dataclass(frozen=True)
class Applied:
    """What one batch did to a worker's records."""

    stored: Frame
    """The rows that changed its index, with their codes."""
    sequences: np.ndarray
    """Those of `stored`."""
    expired_before: int | None
