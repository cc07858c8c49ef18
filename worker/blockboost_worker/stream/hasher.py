"""A hasher decodes and encodes its share of the input, and writes it to the journal. It keeps no state.

It may write a message more than once, or leave a gap that it then fills. The shards sort that out.
"""

import contextlib
import logging
import threading

from confluent_kafka import Consumer, KafkaException, TopicPartition

from blockboost import BlockBoostError
from blockboost_worker.input.reader import InputReader
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.connection import REQUEST_SECONDS
from blockboost_worker.kafka.outages import refuse_if_permanent
from blockboost_worker.kafka.reader import commit_offsets
from blockboost_worker.kafka.topics import ensure_topics, owned_topics
from blockboost_worker.kafka.writes import Write, deliver
from blockboost_worker.own_topics.checkpoints import CheckpointReader, newest_generation
from blockboost_worker.own_topics.layouts import read_layouts
from blockboost_worker.own_topics.models import load_model
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.service import Service
from blockboost_worker.runtime.timers import Every, ProgressReport
from blockboost_worker.settings.application import ReadingSettings
from blockboost_worker.stored.checkpoint import Checkpoint
from blockboost_worker.stored.frame import Frame
from blockboost_worker.stored.journal import pack_frame
from blockboost_worker.stored.position import Place

log = logging.getLogger(__name__)


class Hasher(Service):
    def __init__(self, settings: ReadingSettings, stop: threading.Event | None = None) -> None:
        super().__init__(stop)
        self.settings = settings
        self._granted: list[Place] | None = None
        self._delivered: dict[Place, int] = {}
        self._every_second, self._report = Every(1), ProgressReport("Catching up")

    def _start(self, stack: contextlib.ExitStack) -> None:
        app = self._app = Application(self.settings, self.stop)
        app.cluster.describe(self.settings.input)
        ensure_topics(app, owned_topics(app, journal=True))
        self._checkpoints = stack.enter_context(CheckpointReader(app))
        app.wait_for(self._checkpoints.read, "Waiting for the shards to start")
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
        log.info("At work with model %s", checkpoint.model)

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
        if self._every_second.due():
            commit_offsets(self._reader.consumer, self._delivered)
            self._follow_model()
            metrics.LAG.set(lag := self._reader.lag())
            self._report.update(self.committed, lag)

    def _finish(self) -> None:
        """Each turn has waited for its own writes."""

    def _write(self, frame: Frame) -> None:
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
            self.committed += len(frame)
            metrics.HASHED.inc(len(frame))

    def _starting_offsets(self, places: list[Place]) -> dict[Place, int]:
        """The group's offsets expire and may trail, so the shards' checkpoint counts as well."""
        if not places:
            return {}
        wanted = [TopicPartition(*place) for place in places]
        committed = self._app.cluster.retry_until_answered(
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
