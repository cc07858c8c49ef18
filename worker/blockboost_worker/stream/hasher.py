"""A hasher decodes and encodes its share of the input, and writes it to the journal. It keeps no state.

It may write a message more than once, or leave a gap that it then fills. The shards sort that out.
"""

import contextlib
import logging
import threading
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

from blockboost.errors import BlockBoostError
from blockboost_worker import metrics
from blockboost_worker.stream.application import (
    REQUEST_SECONDS,
    Application,
    Place,
    Stopped,
    refuse_if_permanent,
)
from blockboost_worker.stream.checkpoint import Checkpoint, CheckpointReader, newest_generation
from blockboost_worker.stream.frame import Frame
from blockboost_worker.stream.input_reader import InputReader
from blockboost_worker.stream.journal import pack_frame
from blockboost_worker.stream.layout import read_layouts
from blockboost_worker.stream.pacing import Every, ProgressReport
from blockboost_worker.stream.settings import ReadingSettings
from blockboost_worker.stream.sources import commit_offsets
from blockboost_worker.stream.startup import load_model
from blockboost_worker.stream.topics import ensure_topics, owned_topics
from blockboost_worker.stream.writes import Write, deliver

log = logging.getLogger(__name__)


class Hasher:
    def __init__(self, settings: ReadingSettings, stop: threading.Event | None = None) -> None:
        self.settings = settings
        self.stop = stop or threading.Event()
        self.ready = threading.Event()
        self.last_turn = time.monotonic()
        self._granted: list[Place] | None = None
        self._delivered: dict[Place, int] = {}
        self._messages = 0

    def run(self) -> None:
        with contextlib.suppress(Stopped), contextlib.ExitStack() as stack:
            self._start(stack)
            stack.callback(self.ready.clear)
            self.ready.set()
            log.info("At work with model %s", self._reader.model.id)
            every_second, report = Every(1), ProgressReport("Catching up")
            while not self.stop.is_set():
                self.last_turn = time.monotonic()
                self._turn()
                if every_second.due():
                    commit_offsets(self._reader.consumer, self._delivered)
                    self._follow_model()
                    lag = self._reader.lag()
                    metrics.LAG.set(lag)
                    report.update(self._messages, lag)

    def _start(self, stack: contextlib.ExitStack) -> None:
        app = self._app = Application(self.settings, self.stop)
        app.describe(self.settings.input)
        ensure_topics(app, owned_topics(app, journal=True))
        self._checkpoints = stack.enter_context(CheckpointReader(app))
        if not self._checkpoints.read():
            log.info("Waiting for the shards to start")
        while not self._checkpoints.read():
            app.pause(0.2)
        if not read_layouts(app)[-1].shards:
            raise BlockBoostError(
                f"{app.name} is laid out for a single worker, which needs no hasher: "
                "run `blockboost reshard --shards N` first"
            )
        checkpoint = self._furthest()
        metrics.use_model(checkpoint.model)
        self._producer = app.producer()
        self._reader = InputReader(app, self.settings, load_model(app, checkpoint.model), checkpoint.position)
        stack.callback(self._reader.consumer.close)
        self._reader.consumer.subscribe(self.settings.input, self._on_assign, self._on_revoke, self._on_lost)

    def _furthest(self) -> Checkpoint:
        """Whatever one shard has applied is in the journal for all."""
        return max(newest_generation(self._checkpoints.read()), key=lambda each: each.position.journal_offset)

    def _follow_model(self) -> None:
        """The shards' model, rather than the active one, which they may still be building or have refused."""
        model_id = self._furthest().model
        if model_id != self._reader.model.id:
            self._reader.model = load_model(self._app, model_id)
            metrics.use_model(model_id)

    def _turn(self) -> None:
        fetched = self._reader.fetch()
        if self._granted is not None:
            # What was fetched across a rebalance may not join up with the offsets, so it is fetched again.
            places, self._granted = self._granted, None
            self._delivered = self._starting_offsets(places)
            self._reader.assign(self._delivered)
        elif (frame := self._reader.frame(*fetched)) is not None:
            self._write(frame)

    def _write(self, frame: Frame) -> None:
        with metrics.STAGE_SECONDS.labels("encode").time():
            codes = frame.codes_of(self._reader.model)
        write = Write(self._app.topics.journal, list(pack_frame(frame, self._reader.model.id, codes)))
        try:
            with metrics.STAGE_SECONDS.labels("commit").time():
                deliver(self._app, self._producer, [write])
        except KafkaException as exception:
            refuse_if_permanent(exception.args[0], "writing to the journal")
            log.warning("A frame was not delivered, so it is made again: %s", exception.args[0].str())
            metrics.ABORTS.inc()
            self._app.pause(0.5)
            self._producer = self._app.producer()
            self._reader.assign(self._delivered)
        else:
            self._delivered = dict(self._reader.offsets)
            self._messages += len(frame)
            metrics.HASHED.inc(len(frame))

    def _starting_offsets(self, places: list[Place]) -> dict[Place, int]:
        """The group's offsets expire and may trail, so the shards' checkpoint counts as well."""
        if not places:
            return {}
        wanted = [TopicPartition(*place) for place in places]
        committed = self._app.patiently(
            "reading the group's offsets", lambda: self._reader.consumer.committed(wanted, REQUEST_SECONDS)
        )
        applied = self._furthest().position.with_topic_ids(self._reader.start.topic_ids)
        return {
            (at.topic, at.partition): max(at.offset, applied.offset((at.topic, at.partition)))
            for at in committed
        }

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Only notes them: a callback must not wait."""
        self._granted = [(at.topic, at.partition) for at in partitions]
        consumer.assign([])

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        commit_offsets(consumer, self._delivered)
        self._on_lost(consumer, partitions)

    def _on_lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._delivered = {}
        self._granted = []
