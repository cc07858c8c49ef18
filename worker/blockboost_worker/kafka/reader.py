"""Reads committed messages from a topic, as far as a known end or as they come."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.connection import fetch_metadata
from blockboost_worker.kafka.outages import refuse_if_permanent
from blockboost_worker.runtime.timers import ProgressReport
from blockboost_worker.stored.position import Place

log = logging.getLogger(__name__)

# `consume` waits this long to fill a batch, and signal handlers wait with it.
POLL_SECONDS = 0.005

_REMEDY = "start a new application with another --name, and give that topic a longer retention"


def place_of(message: Message) -> Place:
    return str(message.topic()), int(message.partition() or 0)


def offset_of(message: Message) -> int:
    return int(message.offset() or 0)


def consume(
    consumer: Consumer, limit: int, remedy: str, timeout: float = POLL_SECONDS
) -> tuple[list[Message], dict[Place, int]]:
    """Messages, and the offsets at which partitions ran out. `remedy` is named if messages were lost."""
    messages = consumer.consume(limit, timeout)
    if not any(map(Message.error, messages)):
        return messages, {}
    ends = {}
    for event in filter(Message.error, messages):
        error = event.error()
        assert error is not None
        topic, partition = place_of(event)
        if error.code() == KafkaError._PARTITION_EOF:
            ends[topic, partition] = offset_of(event)
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise BlockBoostError(
                f"the next messages of {topic} partition {partition} "
                f"were deleted before they were read: {remedy}"
            )
        elif error.fatal():
            raise BlockBoostError(f"reading from Kafka failed: {error.str()}")
        else:
            refuse_if_permanent(error, f"reading {topic}")
            log.warning("Reading from Kafka: %s", error.str())
    return [message for message in messages if message.error() is None], ends


class TopicReader:
    """For one thread. `offsets` holds the next offset of each partition, to store and to give as `start`."""

    def __init__(
        self,
        app: Application,
        topic: str,
        partitions: Iterable[int] | None = None,
        start: Mapping[int, int] | None = None,
        group: str | None = None,
        remedy: str = _REMEDY,
    ) -> None:
        self._app = app
        self._topic = topic
        self._remedy = remedy
        if partitions is None:
            partitions = range(app.cluster.describe([topic])[topic].partitions)
        self.offsets = {partition: (start or {}).get(partition, OFFSET_BEGINNING) for partition in partitions}
        self.consumer = app.consumer(group or f"{app.name}.reader")
        fetch_metadata(self.consumer, topic)
        self.consumer.assign(self._assignment())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.consumer.close()

    def poll(self, limit: int = 10_000, timeout: float = POLL_SECONDS) -> list[Message]:
        messages, ends = consume(self.consumer, limit, self._remedy, timeout)
        for (_, partition), end in ends.items():
            self.offsets[partition] = max(self.offsets[partition], end)
        for at in self.consumer.position(self._assignment()):
            self.offsets[at.partition] = max(self.offsets[at.partition], at.offset)
        return messages

    def take_one(self, timeout: float) -> list[Message]:
        """The next message, if it comes in time. Unlike `poll`, it does not keep `offsets`."""
        return consume(self.consumer, 1, self._remedy, timeout)[0]

    def ends(self, committed: bool = False) -> dict[int, int]:
        found = self._app.cluster.ends([(self._topic, partition) for partition in self.offsets], committed)
        return {partition: end for (_, partition), end in found.items()}

    def read_to_end(self, ends: Mapping[int, int] | None = None, doing: str = "") -> Iterator[list[Message]]:
        """Batches with every message that was committed before the call, and perhaps some later ones.

        It waits for open transactions to end, unless it is given `ends(committed=True)`. With `doing`, a long
        read logs its progress under that name.
        """
        ends = self.ends() if ends is None else ends
        total, report = self.remaining(ends), ProgressReport(doing)
        while self.remaining(ends):
            self._app.pause(0)
            if messages := self.poll():
                if doing:
                    left = self.remaining(ends)
                    report.update(total - left, left)
                yield messages

    def remaining(self, ends: Mapping[int, int]) -> int:
        """Offsets still to pass before `ends`. Transactions and compaction leave some without a message."""
        return sum(max(0, end - max(0, self.offsets[partition])) for partition, end in ends.items())

    def _assignment(self) -> list[TopicPartition]:
        return [TopicPartition(self._topic, partition, offset) for partition, offset in self.offsets.items()]


class LatestValues(TopicReader):
    """A small compacted topic as a dict, ordered by when each key first came."""

    def __init__(self, app: Application, topic: str) -> None:
        super().__init__(app, topic, [0])
        self.values: dict[str, bytes] = {}

    def refresh(self, wait: bool = True) -> dict[str, bytes]:
        """Without `wait`, it leaves out what lies behind an open transaction."""
        for messages in self.read_to_end(self.ends(committed=not wait)):
            for message in messages:
                key, value = (message.key() or b"").decode(errors="replace"), message.value()
                if value is None:
                    self.values.pop(key, None)
                else:
                    self.values[key] = value
        return self.values


def commit_offsets(consumer: Consumer, offsets: dict[Place, int]) -> None:
    """In the background. A commit that is lost does no harm."""
    known = [TopicPartition(*place, offset) for place, offset in offsets.items() if offset >= 0]
    if known:
        consumer.commit(offsets=known, asynchronous=True)
