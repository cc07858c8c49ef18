"""The messages that record a batch: its events, dead letters and ledger entry."""

import numpy as np
import pyarrow as pa

from blockboost.kernels.arrow import as_list
from blockboost_worker.kafka.application import TopicNames
from blockboost_worker.kafka.cluster import TopicFacts
from blockboost_worker.kafka.writes import Write
from blockboost_worker.messages.causes import Cause
from blockboost_worker.runtime import metrics
from blockboost_worker.stored import ledger
from blockboost_worker.stored.dead_letters import dead_letter

# A series that starts at zero shows its first rise to `rate` and `increase`.
for _outcome in ledger.OUTCOMES:
    metrics.RECORDS.labels(_outcome)
for _cause in Cause:
    metrics.DEAD_LETTERS.labels(_cause.value)


class BatchWrites:
    def __init__(self, topics: TopicNames, facts: dict[str, TopicFacts]) -> None:
        self._topics, self._facts = topics, facts

    def events(self, events: pa.Array, sequences: np.ndarray) -> Write:
        count = self._facts[self._topics.output].partitions
        partitions = (sequences % count).tolist() if count > 1 else None
        return Write(self._topics.output, as_list(events), partitions=partitions)

    def dead_letters(self, rows: pa.RecordBatch) -> Write:
        for cause in as_list(rows["cause"]):
            metrics.DEAD_LETTERS.labels(cause).inc()
        values, keys, headers = zip(*map(dead_letter, rows.to_pylist()), strict=True)
        return Write(self._topics.dead_letters, values, keys, headers=headers)

    def ledger(
        self, header: ledger.LedgerHeader, rows: pa.RecordBatch, sequences: np.ndarray, outcomes: np.ndarray
    ) -> Write:
        for outcome, count in zip(ledger.OUTCOMES, np.bincount(outcomes).tolist(), strict=False):
            if count:
                metrics.RECORDS.labels(outcome).inc(count)
        return Write(self._topics.ledger, list(ledger.pack_entry(header, rows, sequences, outcomes)))
