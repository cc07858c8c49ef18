"""Sends records to an input topic, for `feed` and the demo."""

import time

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import NewTopic

from blockboost import BlockBoostError
from blockboost_worker.kafka.connection import client_config, connect
from blockboost_worker.settings.connection import ConnectionSettings

_ADMIN_SECONDS = 15
_DEFAULTS = {"compression.type": "lz4", "partitioner": "murmur2_random", "message.timeout.ms": 60_000}


def create_if_absent(settings: ConnectionSettings, topic: str, partitions: int) -> None:
    admin = connect(settings)
    try:
        if topic not in admin.list_topics(timeout=_ADMIN_SECONDS).topics:
            admin.create_topics([NewTopic(topic, partitions)], request_timeout=_ADMIN_SECONDS)[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise BlockBoostError(f"cannot create the topic {topic}: {error.args[0].str()}") from None


class Feeder:
    """`send` blocks to keep the rate or while the queue is full. A failed delivery is raised, never lost."""

    def __init__(self, settings: ConnectionSettings, topic: str, rate: float | None = None) -> None:
        self.sent = 0
        self._topic, self._rate, self._started = topic, rate, time.monotonic()
        self._failures: list[KafkaError] = []
        fixed = {"enable.idempotence": True, "delivery.report.only.error": True, "on_delivery": self._report}
        self._producer = Producer(_DEFAULTS | client_config(settings) | fixed)

    def send(self, key: str, value: bytes) -> None:
        if self._rate and (early := self._started + self.sent / self._rate - time.monotonic()) > 0:
            time.sleep(early)
        while True:
            try:
                self._producer.produce(self._topic, value, key)
                break
            except BufferError:
                self._poll(0.05)
            except KafkaException as error:
                raise BlockBoostError(
                    f"cannot send record {self.sent + 1:,}: {error.args[0].str()}"
                ) from None
        self.sent += 1
        if self._rate or self.sent % 1000 == 0:
            self._poll(0)

    def flush(self) -> None:
        while self._producer.flush(0.2):
            self._poll(0)
        self._poll(0)

    def _report(self, error: KafkaError | None, _: Message) -> None:
        if error:
            self._failures.append(error)

    def _poll(self, seconds: float) -> None:
        self._producer.poll(seconds)
        if self._failures:
            raise BlockBoostError(f"sending to {self._topic} failed: {self._failures[0].str()}")
