"""Builds an index from the state topic."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from blockboost import Index, Model
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.runtime import metrics
from blockboost_worker.stored.state import StateBatch


@dataclass(frozen=True)
class StatePartitions:
    """A worker's share of the state topic."""

    app: Application
    partitions: Iterable[int]
    window: int

    def restore(
        self, model: Model, before_sequence: int, expected: int, each_batch: Callable[[int, int], None]
    ) -> Index:
        """The index of the live records, leaving out versions from `before_sequence` on.

        `each_batch` gets the count of records and of those with evidence, and may raise to give up.
        """
        index = Index(model, window=self.window)
        # One batch is loaded while the next is read, and hashed if its codes are another model's.
        with (
            TopicReader(self.app, self.app.topics.state, self.partitions) as reader,
            ThreadPoolExecutor(1) as loader,
        ):
            loading = loader.submit(index.reserve, expected)
            for messages in reader.read_to_end(doing=f"Building the index of model {model.id}"):
                batch = StateBatch.of(messages)
                batch = batch.filter(batch.sequences < before_sequence)
                codes = batch.codes(model)
                loading.result()
                rows = batch.identities, codes, batch.sequences
                loading = loader.submit(index.load, *rows, times=batch.times, deletes=batch.deletes)
                stored = ~batch.deletes
                each_batch(int(stored.sum()), int((model.can_pair(codes) & stored).sum()))
                metrics.BUILD_PROGRESS.set(reader.share_read)
            loading.result()
        index.settle()
        metrics.BUILD_PROGRESS.set(1)
        return index
