"""Reads the input as frames: every partition for the single worker, a group's share for a hasher."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future

import numpy as np
import pyarrow as pa
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from blockboost import BlockBoostError, Model
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.input.rows import RowReader
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.cluster import TopicFacts
from blockboost_worker.kafka.connection import fetch_metadata
from blockboost_worker.kafka.reader import consume, offset_of, place_of
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.background import in_background
from blockboost_worker.runtime.timers import Every
from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stored.frame import Frame, rows_by_place
from blockboost_worker.stored.position import Place, Position, Span

log = logging.getLogger(__name__)

# A batch costs some milliseconds however small it is, so shorter waits would keep the loop from ever resting.
_GATHER_SECONDS = 0.01
_REMEDY = (
    "pass --accept-input-loss once to go on without them, or start a new application with another --name"
)
_TOPIC_CHECK_SECONDS = 2.0


class InputReader:
    """For one thread. The spans of its frames join up from the offsets that it was last assigned."""

    def __init__(
        self,
        app: Application,
        settings: ReadingSettings,
        model: Model,
        position: Position,
        silent_until: Mapping[Place, int] | None = None,
    ) -> None:
        self._app = app
        self._settings = settings
        self.model = model
        """Frames have its codes. Any thread may change it."""
        self._topic_ids = app.cluster.ids(settings.input)
        if not settings.accept_input_loss:
            self._refuse_recreated(position.topic_ids, self._topic_ids)
        self.start = position.with_topic_ids(self._topic_ids)
        self._row_reader = RowReader(
            settings, app.cluster.compacted(settings.input), position.memory, app.pause
        )
        self._silent_until = dict(silent_until or {})
        self._topic_check = Every(_TOPIC_CHECK_SECONDS)
        self._described: Future[dict[str, TopicFacts]] | None = None
        self._assign_all = False
        self.offsets: dict[Place, int] = {}
        self._unannounced: set[Place] = set()
        self._at_end_since: dict[Place, float] = {}
        self._idle: set[Place] = set()
        self.consumer: Consumer = app.consumer(tuning={"session.timeout.ms": 10_000})
        for topic in settings.input:
            fetch_metadata(self.consumer, topic)

    def assign_all(self) -> None:
        """Take every partition, and those that are added later."""
        self._assign_all = True
        self.assign(
            {place: self.start.offset(place) for place in self._app.cluster.places(self._settings.input)}
        )

    def assign(self, offsets: Mapping[Place, int]) -> None:
        self.offsets = dict(offsets)
        self._unannounced = set(offsets)
        self._at_end_since.clear()
        self._idle.clear()
        seek = dict(offsets)
        if self._settings.accept_input_loss:
            for place, beginning in self._app.cluster.beginnings(offsets).items():
                if 0 <= offsets[place] < beginning:
                    log.warning("%d offsets of %s partition %d are lost", beginning - offsets[place], *place)
                    seek[place] = OFFSET_BEGINNING
        self.consumer.assign([TopicPartition(*place, offset) for place, offset in seek.items()])

    def fetch(self) -> tuple[list[Message], dict[Place, int]]:
        if self._described and self._described.done():
            described, self._described = self._described, None
            self._check_topics(described.result())
        elif not self._described and self._topic_check.due():
            self._described = in_background(self._app.cluster.describe, self._settings.input)
        return consume(self.consumer, self._settings.batch_size, _REMEDY, _GATHER_SECONDS)

    def frame(self, messages: list[Message], ends: dict[Place, int]) -> Frame | None:
        """What `fetch` returned as a frame, or None if nothing has changed."""
        silent = self._in_backlog()
        if silent:
            messages, ends = self._backlog_part(messages, ends)
        rows: dict = {}
        reached: dict[Place, tuple[int, int | None]] = {}
        if messages:
            model = self.model
            with metrics.STAGE_SECONDS.labels("decode").time():
                table, records, timely = self._row_reader.read(messages, model.field_names)
            with metrics.STAGE_SECONDS.labels("encode").time():
                rows = {"rows": table, "codes": model.encode(records), "model": model.id}
            reached = _reached(table, timely)
        spans = self._spans(reached, ends)
        if silent and not self._in_backlog():
            self.assign(self.offsets)
        if not spans:
            return None
        return Frame(
            spans=spans, topic_ids=self._topic_ids, memory=self._row_reader.memory(), silent=silent, **rows
        )

    def lag(self) -> int:
        """Offsets still to read, as of the last fetch."""
        total = 0
        for place, offset in self.offsets.items():
            low, high = self.consumer.get_watermark_offsets(TopicPartition(*place), cached=True)
            total += max(0, high - max(0, low, offset))
        return total

    def _spans(self, reached: dict[Place, tuple[int, int | None]], ends: dict[Place, int]) -> list[Span]:
        now = time.monotonic()
        for place in reached:
            self._at_end_since.pop(place, None)
            self._idle.discard(place)
        for place, end in ends.items():
            if end >= reached.get(place, (end, None))[0]:
                self._at_end_since.setdefault(place, now)
        fell_idle = self._newly_idle(now)
        self._idle |= fell_idle
        moved = {place for place, end in ends.items() if end > self.offsets[place]}

        spans = []
        for place in sorted({*reached, *moved, *fell_idle, *self._unannounced}):
            start = self.offsets[place]
            end, newest = reached.get(place, (start, None))
            # The end of a partition may lie past its last message, behind commits or aborted messages.
            self.offsets[place] = max(end, ends.get(place, end))
            spans.append(Span(*place, start, self.offsets[place], newest, place in self._idle))
        self._unannounced.clear()
        return spans

    def _newly_idle(self, now: float) -> set[Place]:
        idle_after = self._settings.idle_after.total_seconds()
        quiet = {
            place for place, since in self._at_end_since.items() if now - since > idle_after
        } - self._idle
        # Its messages may only be queued behind those of others, so the broker has the last word.
        for place, end in self._app.cluster.ends(quiet, committed=True).items():
            if end > self.offsets[place]:
                self._at_end_since[place] = now
                quiet.remove(place)
        return quiet

    def _in_backlog(self) -> bool:
        return any(self.offsets.get(place, end) < end for place, end in self._silent_until.items())

    def _backlog_part(
        self, messages: list[Message], ends: dict[Place, int]
    ) -> tuple[list[Message], dict[Place, int]]:
        """Later messages are read again once the whole backlog is in, to pair with all of it."""
        kept, ends = [], dict(ends)
        for message in messages:
            place, offset = place_of(message), offset_of(message)
            if offset < self._silent_until.get(place, 0):
                kept.append(message)
            else:
                ends[place] = offset
        limits = self._silent_until
        return kept, {place: min(end, limits[place]) for place, end in ends.items() if place in limits}

    def _check_topics(self, facts: Mapping[str, TopicFacts]) -> None:
        self._refuse_recreated(self._topic_ids, {topic: each.id for topic, each in facts.items()})
        places = [(topic, partition) for topic, each in facts.items() for partition in range(each.partitions)]
        if self._assign_all and len(places) > len(self.offsets):
            log.info("Reading %d new input partitions", len(places) - len(self.offsets))
            self.assign({place: self.offsets.get(place, OFFSET_BEGINNING) for place in places})

    def _refuse_recreated(self, ids_before: Mapping[str, str], ids: Mapping[str, str]) -> None:
        for topic, id in ids.items():
            if ids_before.get(topic, id) != id:
                raise BlockBoostError(
                    f"the topic {topic} was deleted and made again: pass --accept-input-loss once to read "
                    "the new one from its beginning, or start a new application with another --name"
                )


def _reached(rows: pa.RecordBatch, timely: np.ndarray) -> dict[Place, tuple[int, int | None]]:
    """Each partition's next offset and its newest trusted event time."""
    offsets, times = as_numpy(rows["offset"]), as_numpy(rows["time"]) * timely
    by_place = rows_by_place(rows["topic"], as_numpy(rows["partition"]))
    return {
        place: (int(offsets[some].max()) + 1, int(times[some].max()) or None)
        for place, some in by_place.items()
    }
