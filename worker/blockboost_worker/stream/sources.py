"""Where a worker's batches come from: the input itself, or the journal. Either is read on its own thread."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
from confluent_kafka import Consumer, TopicPartition

from blockboost import Model
from blockboost.errors import BlockBoostError
from blockboost_worker import metrics
from blockboost_worker.durations import milliseconds
from blockboost_worker.stream.application import Application, Place
from blockboost_worker.stream.frame import Frame, merge
from blockboost_worker.stream.input_reader import InputReader
from blockboost_worker.stream.journal import Marker, unpack_entry, unseen_part
from blockboost_worker.stream.layout import Layout
from blockboost_worker.stream.pacing import Every, ProgressReport
from blockboost_worker.stream.position import Position, Span
from blockboost_worker.stream.reader import TopicReader, offset_of
from blockboost_worker.stream.settings import WorkerSettings

log = logging.getLogger(__name__)

_JOURNAL_MESSAGES = 50
_GAP_SECONDS = 600.0
_CLOSE_SECONDS = 5.0


@dataclass(frozen=True)
class Batch:
    frame: Frame
    position: Position
    """After the frame."""
    marker: Marker | None = None


def _after(frame: Frame, position: Position, settings: WorkerSettings) -> Position:
    advanced = position.advanced(frame.spans, settings.input, milliseconds(settings.window))
    return msgspec.structs.replace(advanced, memory=frame.memory)


class InputSource:
    def __init__(
        self, app: Application, settings: WorkerSettings, layout: Layout, model: Model, position: Position
    ) -> None:
        self._settings = settings
        self._reader = InputReader(app, settings, model, position, layout.silent_until)
        self._reader.assign_all()
        self._position = self._reader.start
        self.consumer: Consumer = self._reader.consumer

    def poll(self) -> Iterator[Batch]:
        frame = self._reader.frame(*self._reader.fetch())
        if frame is not None:
            self._position = _after(frame, self._position, self._settings)
            yield Batch(frame, self._position)

    def decode_for(self, model: Model) -> None:
        self._reader.model = model

    def lag(self) -> int:
        return self._reader.lag()

    def group_offsets(self, position: Position) -> dict[Place, int]:
        return {
            place: offset for place, offset in position.offsets().items() if place[0] in self._settings.input
        }


class JournalSource:
    """Positions depend on the journal alone, so the watermark moves at the same places in every shard."""

    def __init__(self, app: Application, settings: WorkerSettings, position: Position) -> None:
        self._settings = settings
        self._position = position
        self._place = (app.topics.journal, 0)
        self._reader = TopicReader(
            app,
            app.topics.journal,
            [0],
            {0: position.journal_offset},
            group=f"{app.name}.shard-{settings.shard}",
        )
        self._gap_since: dict[Place, float] = {}
        self.consumer: Consumer = self._reader.consumer

    def poll(self) -> Iterator[Batch]:
        frames: list[Frame] = []
        for message in self._reader.poll(_JOURNAL_MESSAGES):
            entry = unpack_entry(message.value() or b"")
            if frames and not (isinstance(entry, Frame) and self._fits(entry, frames)):
                yield Batch(merge(frames), self._position)
                frames = []
            before = msgspec.structs.replace(self._position, journal_offset=offset_of(message) + 1)
            if not isinstance(entry, Frame):
                self._position = before
                yield Batch(Frame(), self._position, entry)
                continue
            before = before.with_topic_ids(entry.topic_ids)
            frame, gaps = unseen_part(entry, before)
            self._watch_gaps(frame.spans, gaps)
            self._position = _after(frame, before, self._settings)
            frames.append(frame)
            if self._position.watermark != before.watermark:
                yield Batch(merge(frames), self._position)
                frames = []
        if frames:
            yield Batch(merge(frames), self._position)

    def lag(self) -> int:
        _, high = self.consumer.get_watermark_offsets(TopicPartition(*self._place), cached=True)
        return self._reader.remaining({0: high})

    def group_offsets(self, position: Position) -> dict[Place, int]:
        return {self._place: position.journal_offset}

    def _fits(self, frame: Frame, frames: list[Frame]) -> bool:
        return (
            frame.model == frames[0].model and len(frame) + sum(map(len, frames)) <= self._settings.batch_size
        )

    def _watch_gaps(self, joined: Sequence[Span], gaps: Sequence[Span]) -> None:
        for span in joined:
            self._gap_since.pop(span.place, None)
        for span in gaps:
            metrics.SKIPPED_SPANS.inc()
            if span.place not in self._gap_since:
                log.warning("The journal has a gap in %s partition %d, for a hasher to fill", *span.place)
            if time.monotonic() - self._gap_since.setdefault(span.place, time.monotonic()) > _GAP_SECONDS:
                raise BlockBoostError(
                    f"the hashers have skipped messages of {span.topic} partition {span.partition}: "
                    f"stop them, delete the consumer group {self._settings.application}, and start them again"
                )


class Prefetcher:
    """Keeps one batch ready. While the worker is busy, messages gather and the next batch grows."""

    def __init__(self, source: InputSource | JournalSource) -> None:
        self._source = source
        self._batches: queue.Queue[Batch | BaseException | None] = queue.Queue(1)
        self._closed = threading.Event()
        self._committed: Position | None = None
        self._mirrored: Position | None = None
        self._messages = 0
        self._report = ProgressReport("Catching up" if isinstance(source, InputSource) else "Reading frames")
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
                    direct = isinstance(self._source, InputSource)
                    self._messages = (
                        self._messages + len(batch.frame) if direct else batch.position.journal_offset
                    )
                    self._put(batch)
                if self._every_second.due():
                    self._mirror()
                    lag = self._source.lag()
                    metrics.LAG.set(lag)
                    self._report.update(self._messages, lag)
        except BaseException as failure:
            self._put(failure)
            self._closed.wait()
        self._mirror()
        self._source.consumer.close()

    def _put(self, item: Batch | BaseException) -> None:
        while not self._closed.is_set():
            try:
                return self._batches.put(item, timeout=0.1)
            except queue.Full:
                continue

    def _mirror(self) -> None:
        """The group's offsets trail the checkpoint, for lag tools and for hashers that take over."""
        position = self._committed
        if position is not None and position is not self._mirrored:
            self._mirrored = position
            commit_offsets(self._source.consumer, self._source.group_offsets(position))


def commit_offsets(consumer: Consumer, offsets: dict[Place, int]) -> None:
    """In the background. A commit that is lost does no harm."""
    known = [TopicPartition(*place, offset) for place, offset in offsets.items() if offset >= 0]
    if known:
        consumer.commit(offsets=known, asynchronous=True)
