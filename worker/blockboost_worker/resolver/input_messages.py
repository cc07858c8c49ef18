"""Fetches the input messages that the ledger names, for the topic without duplicates."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from confluent_kafka import Message, TopicPartition

from blockboost import BlockBoostError
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.connection import fetch_metadata
from blockboost_worker.kafka.reader import consume
from blockboost_worker.stored.frame import rows_by_place
from blockboost_worker.stored.position import Place

log = logging.getLogger(__name__)

LOSS_REMEDY = "pass --accept-input-loss to go on without them"
_POLL_MESSAGES = 10_000
# The worker may have read the partitions in quite another order than the one in which they arrive here.
_MAX_BYTES_AHEAD = 256 << 20
_MAX_BYTES_FETCHED = 128 << 20
_OVERHEAD_BYTES = 300  # of a message in memory


@dataclass
class _Buffer:
    """A partition's messages from the offset `start` up to `end`."""

    start: int
    end: int
    reading: bool = False
    offsets: list[np.ndarray] = field(default_factory=lambda: [np.empty(0, np.int64)])
    messages: list[np.ndarray] = field(default_factory=lambda: [np.empty(0, object)])

    def take(self, wanted: np.ndarray) -> np.ndarray:
        """None stands for a message that is no longer there. Whatever comes before these is let go."""
        offsets, messages = np.concatenate(self.offsets), np.concatenate(self.messages)
        _, rows, places = np.intersect1d(wanted, offsets, return_indices=True)
        found = np.empty(len(wanted), object)
        found[rows] = messages[places]
        self.start = int(wanted[-1]) + 1
        rest = np.searchsorted(offsets, self.start)
        self.offsets, self.messages = [offsets[rest:].copy()], [messages[rest:].copy()]
        return found


class InputMessages:
    def __init__(self, app: Application, accept_loss: bool) -> None:
        self._app, self._accept_loss = app, accept_loss
        self._consumer = app.consumer(f"{app.name}.reader")
        self._buffers: dict[Place, _Buffer] = {}
        self._message_bytes = 100_000  # until some have been seen

    def close(self) -> None:
        self._consumer.close()

    @property
    def max_batch(self) -> int:
        """How many messages like the recent ones one `fetch` should ask for."""
        return max(1, _MAX_BYTES_FETCHED // self._message_bytes)

    def fetch(self, rows: pa.RecordBatch) -> np.ndarray:
        """The message of each ledger row, or None where compaction has replaced it by a later one."""
        offsets = as_numpy(rows["offset"])
        by_place = rows_by_place(rows["topic"], as_numpy(rows["partition"]))
        needs = {place: self._prepare(place, offsets[some]) for place, some in by_place.items()}
        while unmet := {place for place, end in needs.items() if self._buffers[place].end < end}:
            self._app.pause(0)
            self._choose_partitions(unmet)
            self._read()
        found = np.empty(len(rows), object)
        for place, some in by_place.items():
            found[some] = self._buffers[place].take(offsets[some])
        return found

    def _prepare(self, place: Place, wanted: np.ndarray) -> int:
        """Returns the offset up to which the partition must be read."""
        if place[0] not in self._app.settings.input:
            raise BlockBoostError(f"the worker also reads {place[0]}: give the resolver the same --input")
        first, end = int(wanted.min()), int(wanted.max()) + 1
        buffer = self._buffers.get(place)
        if buffer is None or first < buffer.start:
            if buffer:
                self._set_reading(place, False)
            fetch_metadata(self._consumer, place[0])
            buffer = self._buffers[place] = _Buffer(first, first)
        if self._accept_loss and not buffer.reading:
            oldest = self._app.cluster.beginnings([place])[place]
            newest = self._app.cluster.ends([place])[place]
            if oldest > buffer.end or newest < end:
                log.warning("Messages of %s partition %d are gone, and are left out of --unique", *place)
            buffer.end, end = max(buffer.end, oldest), min(end, newest)
        return end

    def _choose_partitions(self, unmet: set[Place]) -> None:
        for place, buffer in self._buffers.items():
            if place in unmet:
                self._set_reading(place, True)
            elif (buffer.end - buffer.start) * self._message_bytes * len(self._buffers) > _MAX_BYTES_AHEAD:
                self._set_reading(place, False)

    def _set_reading(self, place: Place, reading: bool) -> None:
        buffer = self._buffers[place]
        if reading != buffer.reading:
            change = self._consumer.incremental_assign if reading else self._consumer.incremental_unassign
            change([TopicPartition(*place, buffer.end)])
            buffer.reading = reading

    def _read(self) -> None:
        batch, ends = consume(self._consumer, _POLL_MESSAGES, LOSS_REMEDY)
        count = len(batch)
        if count:
            self._message_bytes = _OVERHEAD_BYTES + sum(map(len, batch)) // count
        messages = np.fromiter(batch, object, count)
        offsets = np.fromiter(map(Message.offset, batch), np.int64, count)
        topics = pa.array(list(map(Message.topic, batch)), pa.string())
        partitions = np.fromiter(map(Message.partition, batch), np.int64, count)
        for place, some in rows_by_place(topics, partitions).items():
            buffer = self._buffers[place]
            buffer.offsets.append(offsets[some])
            buffer.messages.append(messages[some])
            buffer.end = int(offsets[some[-1]]) + 1
        for place, end in ends.items():
            self._buffers[place].end = max(self._buffers[place].end, end)
