"""The topics that an application owns: their settings, their creation, and the check of existing ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from confluent_kafka import KafkaError
from confluent_kafka.admin import NewTopic

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.cluster import TopicFacts
from blockboost_worker.kafka.connection import REQUEST_SECONDS
from blockboost_worker.settings.application import STATE_PARTITIONS
from blockboost_worker.settings.durations import milliseconds

_BATCH_BYTES = 1_000_000
_SMALL_SEGMENT_BYTES = 50 * 2**20
_TOMBSTONE_MS = 24 * 3_600_000
_MIN_TOMBSTONE_MS = 3_600_000


@dataclass(frozen=True)
class TopicSpec:
    name: str
    compacted: bool = False
    partitions: int = 1
    any_partitions: bool = False
    """An existing topic may have another count."""
    holds_values: bool = False
    """Record values are in it, so it must forget within the erasure delay."""
    kept_forever: bool = False
    config: Mapping[str, str] | None = None
    """Further settings, for its creation only."""


def owned_topics(app: Application, journal: bool = False) -> list[TopicSpec]:
    names = app.topics
    return [
        TopicSpec(names.output, any_partitions=True),
        TopicSpec(names.state, compacted=True, partitions=STATE_PARTITIONS, holds_values=True),
        TopicSpec(names.ledger),
        TopicSpec(names.checkpoints, compacted=True),
        TopicSpec(names.layouts, compacted=True),
        TopicSpec(names.models, compacted=True),
        TopicSpec(names.dead_letters, any_partitions=True, holds_values=True),
        TopicSpec(names.feedback, any_partitions=True, kept_forever=True),
        *([TopicSpec(names.journal, holds_values=True)] if journal else []),
    ]


def ensure_topics(app: Application, specs: Sequence[TopicSpec]) -> dict[str, TopicFacts]:
    """Create the missing topics, and refuse existing ones whose settings would break a guarantee."""
    names = [spec.name for spec in specs]
    if app.embedded:
        producer = app.producer()
        for name in names:
            producer.list_topics(name, timeout=REQUEST_SECONDS)
        return app.cluster.describe(names)
    found = app.cluster.existing(names)
    missing = [spec for spec in specs if spec.name not in found]
    if missing:
        app.cluster.retry_until_answered("creating topics", lambda: create_topics(app, missing))
    facts = app.cluster.describe(names)
    if wrong := faults(app, specs, facts):
        raise BlockBoostError(wrong[0])
    return facts


def faults(app: Application, specs: Sequence[TopicSpec], facts: dict[str, TopicFacts]) -> list[str]:
    configs = app.cluster.configs(spec.name for spec in specs)
    return [
        f"the topic {spec.name} {fault}"
        for spec in specs
        if (fault := topic_fault(spec, facts[spec.name], configs[spec.name], _erasure_ms(app)))
    ]


def topic_fault(spec: TopicSpec, facts: TopicFacts, config: dict[str, str], erasure_ms: int) -> str | None:
    """What is wrong with an existing topic, with the remedy."""
    policy = _policy(spec)
    if facts.partitions != spec.partitions and not spec.any_partitions:
        return (
            f"has {facts.partitions} partitions but needs {spec.partitions}: "
            "delete it if it is unused, or start a new application with another --name"
        )
    if config["cleanup.policy"] != policy:
        return f"has cleanup.policy={config['cleanup.policy']}: set it to {policy}"
    if int(config["max.message.bytes"]) < _BATCH_BYTES:
        return f"takes too small messages: set max.message.bytes to {_BATCH_BYTES} or more"
    if spec.compacted and int(config["delete.retention.ms"]) < _MIN_TOMBSTONE_MS:
        return f"could drop a delete during a restore: set delete.retention.ms={_TOMBSTONE_MS}"
    erasing = _erasing_config(spec, erasure_ms)
    allowed = erasure_ms * 3 // 4 if spec.compacted else erasure_ms
    if sum(math.inf if int(config[key]) < 0 else int(config[key]) for key in erasing) > allowed:
        wanted = " and ".join(f"{key}={value}" for key, value in erasing.items())
        return f"could keep deleted values past --erasure-delay: set {wanted}, or raise the delay"
    return None


def _erasure_ms(app: Application) -> int:
    return milliseconds(app.settings.erasure_delay)


def _policy(spec: TopicSpec) -> str:
    return "compact" if spec.compacted else "delete"


def _erasing_config(spec: TopicSpec, erasure_ms: int) -> dict[str, int]:
    """The last quarter of the delay is left for the worker to clean its log, and for the broker to start."""
    if not spec.holds_values:
        return {}
    age = "max.compaction.lag.ms" if spec.compacted else "retention.ms"
    return {"segment.ms": erasure_ms // 4, age: erasure_ms // 2}


def _config(spec: TopicSpec, erasure_ms: int) -> dict[str, str]:
    config: dict[str, object] = {"cleanup.policy": _policy(spec), **_erasing_config(spec, erasure_ms)}
    if spec.kept_forever:
        config["retention.ms"] = -1
    if spec.compacted:
        # The active segment is never compacted, and all of it is read at each start.
        config |= {"segment.bytes": _SMALL_SEGMENT_BYTES, "delete.retention.ms": _TOMBSTONE_MS}
    return {key: str(value) for key, value in config.items()} | dict(spec.config or {})


def create_topics(app: Application, specs: Sequence[TopicSpec], validate_only: bool = False) -> None:
    brokers = len(app.cluster.admin.describe_cluster(request_timeout=REQUEST_SECONDS).result().nodes)
    replicas = app.settings.replication_factor or min(3, brokers)
    topics = [
        NewTopic(spec.name, spec.partitions, replicas, config=_config(spec, _erasure_ms(app)))
        for spec in specs
    ]
    for answer in app.cluster.admin.create_topics(
        topics, request_timeout=30, validate_only=validate_only
    ).values():
        error = answer.exception()
        if error is None or error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            answer.result()


def recreated_error(topic: str) -> BlockBoostError:
    return BlockBoostError(
        f"the topic {topic} was deleted and made again, so what it held is lost: "
        "start a new application with another --name"
    )
