"""Messages to produce, a column at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.connection import fetch_metadata
from blockboost_worker.runtime.service import Stopped


@dataclass(frozen=True)
class Write:
    """Messages for one topic. Without `partitions` they go to partition 0."""

    topic: str
    values: Sequence[bytes | None]
    keys: Sequence[bytes | str | None] | None = None
    partitions: Sequence[int] | None = None
    headers: Sequence[Any] | None = None
    timestamps: Sequence[int] | None = None
    """In milliseconds; 0 is the time of sending."""


def produce(producer: Producer, write: Write, on_delivery: Any = None) -> None:
    send, topic = producer.produce, write.topic
    columns = (write.keys or repeat(None), write.partitions or repeat(0), write.headers or repeat(None))
    times = write.timestamps or repeat(0)
    for value, key, partition, headers, time in zip(write.values, *columns, times, strict=False):
        while True:
            try:
                if on_delivery is None:
                    # Keywords would cost as much as the rest of the call.
                    send(topic, value, key, partition, None, None, time, headers)
                else:
                    send(
                        topic, value, key, partition, on_delivery=on_delivery, timestamp=time, headers=headers
                    )
                break
            except BufferError:
                producer.poll(0.01)


def deliver(app: Application, producer: Producer, writes: Sequence[Write]) -> None:
    """Produce outside a transaction and wait. Raises `KafkaException` if any message failed."""
    reports: list[KafkaError | None] = []
    for write in writes:
        produce(producer, write, lambda error, _: reports.append(error))
    while producer.flush(0.1):
        fetch_metadata(producer, writes[0].topic)
        if app.stop.is_set():
            raise Stopped
    for error in reports:
        if error is not None:
            raise KafkaException(error)


def publish(app: Application, *writes: Write) -> None:
    """Write a few messages that may safely be repeated, however long that takes."""
    app.cluster.retry_until_answered(
        f"writing to {writes[0].topic}", lambda: deliver(app, app.producer(), writes)
    )
