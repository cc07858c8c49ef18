"""Questions to the cluster about topics and offsets."""

import contextlib
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType

from blockboost import BlockBoostError
from blockboost_worker.kafka.connection import REQUEST_SECONDS, connect
from blockboost_worker.kafka.outages import refuse_if_permanent, retry
from blockboost_worker.runtime.health import HEALTH
from blockboost_worker.settings.connection import ConnectionSettings
from blockboost_worker.stored.position import Place

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class TopicFacts:
    id: str
    partitions: int


class Cluster:
    """Safe to share between threads. Its methods wait out an outage in `pause`, which may raise."""

    def __init__(self, settings: ConnectionSettings, pause: Callable[[float], None], embedded: bool) -> None:
        self.admin, self._pause, self._embedded = connect(settings), pause, embedded

    def retry_until_answered(self, doing: str, call: Callable[[], T]) -> T:
        def on_failure(error: Exception, has_lasted: bool) -> None:
            if not isinstance(error, KafkaException):
                raise error
            refuse_if_permanent(error.args[0], doing)
            if has_lasted:
                HEALTH.note_outage()
                log.warning("Waiting for Kafka while %s: %s", doing, error.args[0].str())
            # Otherwise the admin client goes on asking a broker that is gone, for up to five minutes.
            with contextlib.suppress(KafkaException):
                self.admin.list_topics(timeout=1)

        return retry(call, on_failure, self._pause)

    def existing(self, topics: Iterable[str]) -> dict[str, TopicFacts]:
        """Those of the topics that exist."""
        names = TopicCollection(list(dict.fromkeys(topics)))

        def ask_embedded() -> dict[str, TopicFacts]:
            # It has no controller to describe topics, and so no topic ids.
            known = self.admin.list_topics(timeout=REQUEST_SECONDS).topics
            found = known.keys() & names.topic_names
            return {name: TopicFacts("", len(known[name].partitions)) for name in found}

        def ask() -> dict[str, TopicFacts]:
            found = {}
            for name, answer in self.admin.describe_topics(names, request_timeout=REQUEST_SECONDS).items():
                error = answer.exception()
                if error is None or error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    found[name] = TopicFacts(str(answer.result().topic_id), len(answer.result().partitions))
            return found

        return self.retry_until_answered(
            f"looking up {', '.join(names.topic_names)}", ask_embedded if self._embedded else ask
        )

    def describe(self, topics: Collection[str]) -> dict[str, TopicFacts]:
        """As `existing`, but a missing topic is an error. It asks again, since one broker may lag."""
        for _ in range(10):
            found = self.existing(topics)
            missing = [name for name in topics if name not in found]
            if not missing:
                return found
            self._pause(0.2)
        raise BlockBoostError(
            f"the topic {missing[0]} does not exist: check its name, or whether it was deleted"
        )

    def ids(self, topics: Collection[str]) -> dict[str, str]:
        return {topic: facts.id for topic, facts in self.describe(topics).items()}

    def recreated(self, ids: Mapping[str, str]) -> list[str]:
        """Those of the topics that no longer have these ids, because they were deleted and made again."""
        return [topic for topic, id in self.ids(ids).items() if id != ids[topic]]

    def places(self, topics: Collection[str]) -> list[Place]:
        facts = self.describe(topics)
        return [(name, partition) for name in topics for partition in range(facts[name].partitions)]

    def configs(self, topics: Iterable[str]) -> dict[str, dict[str, str]]:
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
        if self._embedded:
            return {}

        def ask() -> dict[str, dict[str, str]]:
            answers = self.admin.describe_configs(resources, request_timeout=REQUEST_SECONDS)
            return {
                resource.name: {key: entry.value for key, entry in answer.result().items()}
                for resource, answer in answers.items()
            }

        return self.retry_until_answered("reading topic settings", ask)

    def compacted(self, topics: Iterable[str]) -> set[str]:
        return {
            topic for topic, config in self.configs(topics).items() if "compact" in config["cleanup.policy"]
        }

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

        return self.retry_until_answered("asking for offsets", ask) if wanted else {}
