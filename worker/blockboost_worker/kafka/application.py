"""One application on a cluster: its name, its topics and its clients."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from confluent_kafka import Consumer, Producer

from blockboost_worker.kafka.cluster import Cluster
from blockboost_worker.kafka.connection import TRANSACTION_SECONDS, new_consumer, new_producer
from blockboost_worker.runtime.health import HEALTH
from blockboost_worker.runtime.service import Stopped
from blockboost_worker.settings.application import ApplicationSettings

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class TopicNames:
    output: str
    state: str
    ledger: str
    checkpoints: str
    layouts: str
    models: str
    dead_letters: str
    journal: str
    feedback: str

    @classmethod
    def of(cls, settings: ApplicationSettings) -> "TopicNames":
        suffixes = [field.name.replace("_", "-") for field in fields(cls)[1:]]
        return cls(settings.output, *(f"{settings.application}.{suffix}" for suffix in suffixes))


class Application:
    """Safe to share between threads. Whatever waits for Kafka raises `Stopped` once `stop` is set.

    `embedded` is for librdkafka's mock cluster, which makes topics on first use and has no topic settings.
    """

    def __init__(
        self, settings: ApplicationSettings, stop: threading.Event | None = None, embedded: bool = False
    ) -> None:
        self.settings, self.name, self.topics = settings, settings.application, TopicNames.of(settings)
        self.stop, self.embedded = stop or threading.Event(), embedded
        self.cluster = Cluster(settings, self.pause, embedded)

    def consumer(self, group: str | None = None, tuning: dict[str, Any] | None = None) -> Consumer:
        return new_consumer(self.settings, group or self.name, tuning or {})

    def producer(self, transactional_id: str | None = None, seconds: int = TRANSACTION_SECONDS) -> Producer:
        return new_producer(self.settings, transactional_id, seconds, creates_topics=self.embedded)

    def pause(self, seconds: float) -> None:
        """Wait on purpose, which keeps the process healthy."""
        HEALTH.note_wait()
        if self.stop.wait(seconds):
            raise Stopped

    def wait_for(self, look: Callable[[], T | None], waiting: str) -> T:
        """The first answer that is not empty. `waiting` is logged now and then until it comes."""
        tries = 0
        while not (answer := look()):
            if tries % 100 == 5:
                log.info(waiting)
            tries += 1
            self.pause(0.1)
        return answer
