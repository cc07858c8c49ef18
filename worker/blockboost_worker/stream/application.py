"""One application's place on a cluster: its topics' names, its clients, and patient questions to Kafka."""

import contextlib
import logging
import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType

from blockboost.errors import BlockBoostError
from blockboost_worker.connection import client_config, connect
from blockboost_worker.health import HEALTH
from blockboost_worker.stream.settings import ApplicationSettings

log = logging.getLogger(__name__)

T = TypeVar("T")

Place = tuple[str, int]
"""A topic and one of its partitions."""

REQUEST_SECONDS = 5.0
TRANSACTION_SECONDS = 30

# Waiting cannot mend these. Every other error is taken for an outage and waited out.
_PERMANENT = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError._AUTHENTICATION,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._INVALID_ARG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
}

# The user's own librdkafka settings go over the pace, and never over what the guarantees rest on.
_PACE = {"reconnect.backoff.max.ms": 1000, "retry.backoff.ms": 1, "retry.backoff.max.ms": 200}
_CONSUMER_PACE = {
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 50,
    "fetch.error.backoff.ms": 50,
    "topic.metadata.refresh.interval.ms": 10_000,
}
_PRODUCER_PACE = {"linger.ms": 1, "queue.buffering.max.messages": 1_000_000, "batch.num.messages": 100_000}
_CONSUMER_GUARANTEES = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
}


class Stopped(Exception):
    """The process was asked to stop while it waited."""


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
        suffixes = (
            "state",
            "ledger",
            "checkpoints",
            "layouts",
            "models",
            "dead-letters",
            "journal",
            "feedback",
        )
        return cls(settings.output, *(f"{settings.application}.{suffix}" for suffix in suffixes))


@dataclass(frozen=True)
class TopicFacts:
    id: str
    partitions: int


def refuse_if_permanent(error: KafkaError, doing: str) -> None:
    if error.code() in _PERMANENT:
        raise BlockBoostError(f"Kafka refused while {doing}: {error.str()}")


def meet(client: Consumer | Producer, topic: str) -> None:
    """Fetch a topic's leaders now. A new client that has to find them by itself waits half a second."""
    with contextlib.suppress(KafkaException):
        client.list_topics(topic, timeout=1)


class Application:
    """Safe to share between threads. Its methods wait out an outage, and raise `Stopped` once `stop` is set.

    `embedded` is for librdkafka's mock cluster, which makes topics on first use and has no topic settings.
    """

    def __init__(
        self, settings: ApplicationSettings, stop: threading.Event | None = None, embedded: bool = False
    ) -> None:
        self.settings = settings
        self.name = settings.application
        self.topics = TopicNames.of(settings)
        self.stop = stop or threading.Event()
        self.embedded = embedded
        self.admin = connect(settings)

    def consumer(self, group: str | None = None, pace: dict[str, Any] | None = None) -> Consumer:
        fixed = {**_CONSUMER_GUARANTEES, "group.id": group or self.name}
        return Consumer(_PACE | _CONSUMER_PACE | (pace or {}) | client_config(self.settings, **fixed))

    def producer(
        self, transactional_id: str | None = None, transaction_seconds: int = TRANSACTION_SECONDS
    ) -> Producer:
        pace: dict[str, Any] = _PACE | _PRODUCER_PACE
        fixed: dict[str, Any] = {"enable.idempotence": True, "allow.auto.create.topics": self.embedded}
        if transactional_id:
            # A commit sends at once, so lingering only makes it one request for each partition.
            pace |= {"transaction.timeout.ms": 1000 * transaction_seconds, "linger.ms": 500}
            fixed |= {"transactional.id": transactional_id}
        return Producer(pace | client_config(self.settings, **fixed))

    def pause(self, seconds: float) -> None:
        HEALTH.note_wait()
        if self.stop.wait(seconds):
            raise Stopped

    def patiently(self, doing: str, call: Callable[[], T]) -> T:
        """Repeat a call until Kafka answers it."""
        delay = 0.02
        while True:
            try:
                return call()
            except KafkaException as exception:
                refuse_if_permanent(exception.args[0], doing)
                if delay > 1:
                    HEALTH.note_outage()
                    log.warning("Waiting for Kafka while %s: %s", doing, exception.args[0].str())
                # Otherwise the admin client goes on asking a broker that is gone, for up to five minutes.
                with contextlib.suppress(KafkaException):
                    self.admin.list_topics(timeout=1)
            self.pause(delay)
            delay = min(2 * delay, 2)

    def existing(self, topics: Iterable[str]) -> dict[str, TopicFacts]:
        """Those of the topics that exist."""
        names = TopicCollection(list(dict.fromkeys(topics)))

        def ask_embedded() -> dict[str, TopicFacts]:
            # It has no controller to describe topics, and so no topic ids.
            known = self.admin.list_topics(timeout=REQUEST_SECONDS).topics
            return {
                name: TopicFacts("", len(known[name].partitions))
                for name in names.topic_names
                if name in known
            }

        def ask() -> dict[str, TopicFacts]:
            found = {}
            for name, answer in self.admin.describe_topics(names, request_timeout=REQUEST_SECONDS).items():
                error = answer.exception()
                if error is None or error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    found[name] = TopicFacts(str(answer.result().topic_id), len(answer.result().partitions))
            return found

        return self.patiently(
            f"looking up {', '.join(names.topic_names)}", ask_embedded if self.embedded else ask
        )

    def describe(self, topics: Collection[str]) -> dict[str, TopicFacts]:
        """As `existing`, but a missing topic is an error. It asks again, since one broker may lag."""
        for _ in range(10):
            found = self.existing(topics)
            missing = [name for name in topics if name not in found]
            if not missing:
                return found
            self.pause(0.2)
        raise BlockBoostError(
            f"the topic {missing[0]} does not exist: check its name, or whether it was deleted"
        )

    def places(self, topics: Collection[str]) -> list[Place]:
        facts = self.describe(topics)
        return [(name, partition) for name in topics for partition in range(facts[name].partitions)]

    def configs(self, topics: Iterable[str]) -> dict[str, dict[str, str]]:
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
        if self.embedded:
            return {}

        def ask() -> dict[str, dict[str, str]]:
            answers = self.admin.describe_configs(resources, request_timeout=REQUEST_SECONDS)
            return {
                resource.name: {key: entry.value for key, entry in answer.result().items()}
                for resource, answer in answers.items()
            }

        return self.patiently("reading topic settings", ask)

    def ends(self, places: Iterable[Place], committed: bool = False) -> dict[Place, int]:
        """The next offset of each partition; with `committed`, that of its first open transaction."""
        return self._offsets(places, OffsetSpec.latest(), committed)

    def beginnings(self, places: Iterable[Place]) -> dict[Place, int]:
        return self._offsets(places, OffsetSpec.earliest(), committed=False)

    def _offsets(self, places: Iterable[Place], which: OffsetSpec, committed: bool) -> dict[Place, int]:
        wanted = {TopicPartition(*place): which for place in places}
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED

        def ask() -> dict[Place, int]:
            answers = self.admin.list_offsets(wanted, isolation_level=level, request_timeout=REQUEST_SECONDS)
            return {(at.topic, at.partition): answer.result().offset for at, answer in answers.items()}

        return self.patiently("asking for offsets", ask) if wanted else {}
