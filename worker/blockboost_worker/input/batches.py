"""Where a worker's batches come from: the input itself, or the journal. Either is read on its own thread."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from confluent_kafka import Consumer, TopicPartition

from blockboost import BlockBoostError, Model
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.input.reader import InputReader
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader, offset_of
from blockboost_worker.runtime import metrics
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.settings.durations import milliseconds
from blockboost_worker.stored.frame import Frame, merge
from blockboost_worker.stored.journal import Marker, unpack_entry
from blockboost_worker.stored.layout import Layout
from blockboost_worker.stored.position import Place, Position, Span

log = logging.getLogger(__name__)

_JOURNAL_MESSAGES = 50
_GAP_SECONDS = 600.0


@dataclass(frozen=True)
class Batch:
    frame: Frame
    position: Position
    """After the frame."""
    marker: Marker | None = None


def _after(frame: Frame, position: Position, settings: WorkerSettings) -> Position:
    advanced = position.advanced(frame.spans, settings.input, milliseconds(settings.window))
    return msgspec.structs.replace(advanced, memory=frame.memory)


class InputBatches:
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


class JournalBatches:
    """Positions depend on the journal alone, so the watermark moves at the same places in every shard."""

    def __init__(self, app: Application, settings: WorkerSettings, position: Position) -> None:
        self._settings = settings
        self._position = position
        self._place = (app.topics.journal, 0)
        start, group = {0: position.journal_offset}, f"{app.name}.shard-{settings.shard}"
        self._reader = TopicReader(app, app.topics.journal, [0], start, group)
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


def unseen_part(frame: Frame, position: Position) -> tuple[Frame, list[Span]]:
    """The part of a frame that goes on from a position, and the spans left out for starting past it.

    A hasher that starts again repeats messages. One whose delivery failed leaves a gap, and then fills it.
    """
    spans, gaps = [], []
    keep = np.ones(len(frame), bool)
    for span in frame.spans:
        wanted = position.offset(span.place)
        if span.start > wanted:
            gaps.append(span)
            keep &= ~frame.at(span.place)
        elif span.start < wanted:
            keep &= ~frame.at(span.place) | (as_numpy(frame.rows["offset"]) >= wanted)
        if span.start <= wanted <= span.end:
            spans.append(span)
    return replace(frame.filter(keep), spans=spans), gaps
