"""Reads batches on a thread of its own."""

import contextlib
import queue
import threading

from blockboost_worker.input.batches import Batch, InputBatches, JournalBatches
from blockboost_worker.kafka.reader import commit_offsets
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.timers import Every, ProgressReport
from blockboost_worker.stored.position import Position

_CLOSE_SECONDS = 5.0


class Prefetcher:
    """Keeps one batch ready. While the worker is busy, messages gather and the next batch grows."""

    def __init__(self, source: InputBatches | JournalBatches) -> None:
        self._source = source
        self._batches: queue.Queue[Batch | BaseException | None] = queue.Queue(1)
        self._closed = threading.Event()
        self._committed: Position | None = None
        self._sent_to_group: Position | None = None
        self._messages = 0
        self._report = ProgressReport("Catching up" if isinstance(source, InputBatches) else "Reading frames")
        self._every_second = Every(1)
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)
        self._thread.start()

    def next(self, timeout: float) -> Batch | None:
        try:
            batch = self._batches.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(batch, BaseException):
            raise batch
        return batch

    def interrupt(self) -> None:
        """From any thread: make `next` return now."""
        with contextlib.suppress(queue.Full):
            self._batches.put_nowait(None)

    def committed(self, position: Position) -> None:
        self._committed = position

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        try:
            while not self._closed.is_set():
                for batch in self._source.poll():
                    direct = isinstance(self._source, InputBatches)
                    self._messages = (
                        self._messages + len(batch.frame) if direct else batch.position.journal_offset
                    )
                    self._put(batch)
                if self._every_second.due():
                    self._commit_group_offsets()
                    lag = self._source.lag()
                    metrics.LAG.set(lag)
                    self._report.update(self._messages, lag)
        except BaseException as failure:
            self._put(failure)
            self._closed.wait()
        self._commit_group_offsets()
        self._source.consumer.close()

    def _put(self, item: Batch | BaseException) -> None:
        while not self._closed.is_set():
            try:
                return self._batches.put(item, timeout=0.1)
            except queue.Full:
                continue

    def _commit_group_offsets(self) -> None:
        """The group's offsets trail the checkpoint, for lag tools and for hashers that take over."""
        position = self._committed
        if position is not None and position is not self._sent_to_group:
            self._sent_to_group = position
            commit_offsets(self._source.consumer, self._source.group_offsets(position))
