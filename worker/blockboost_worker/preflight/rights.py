"""Rights and topic settings, tested without creating or writing anything."""

import contextlib
from collections.abc import Iterator

from confluent_kafka import KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AclOperation

from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.connection import REQUEST_SECONDS
from blockboost_worker.kafka.topics import create_topics, faults, owned_topics
from blockboost_worker.preflight.findings import Finding, Level

_TOPIC_RIGHTS = (AclOperation.READ, AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS)
TIMEOUT_SECONDS = 30


def check_own_topics(app: Application) -> Iterator[Finding]:
    specs = owned_topics(app)
    found = app.cluster.existing(spec.name for spec in specs)
    if missing := [spec for spec in specs if spec.name not in found]:
        app.cluster.retry_until_answered(
            "trying to create topics", lambda: create_topics(app, missing, validate_only=True)
        )
        yield Finding(Level.OK, f"may create {', '.join(spec.name for spec in missing)}")
    if found:
        problems = list(_missing_rights(app, list(found)))
        problems = problems or faults(app, [spec for spec in specs if spec.name in found], found)
        yield from (Finding(Level.FAIL, problem) for problem in problems)
        if not problems:
            yield Finding(Level.OK, f"rights and settings are right on {', '.join(found)}")


def _missing_rights(app: Application, topics: list[str]) -> Iterator[str]:
    def describe() -> dict[str, list[AclOperation]]:
        answers = app.cluster.admin.describe_topics(
            TopicCollection(topics), include_authorized_operations=True, request_timeout=REQUEST_SECONDS
        )
        return {topic: answer.result().authorized_operations for topic, answer in answers.items()}

    for topic, granted in app.cluster.retry_until_answered("asking for rights on topics", describe).items():
        # None means that the broker does not say.
        if lacking := [right.name for right in _TOPIC_RIGHTS if granted is not None and right not in granted]:
            yield f"this login lacks {' and '.join(lacking)} on the topic {topic}"


def check_group(app: Application) -> Iterator[Finding]:
    # This waits for the group's coordinator, without which librdkafka's admin client can crash.
    with contextlib.closing(app.consumer()) as consumer:
        place = [TopicPartition(app.settings.input[0], 0)]
        app.cluster.retry_until_answered(
            f"finding the group {app.name}", lambda: consumer.committed(place, REQUEST_SECONDS)
        )

    def describe() -> list[AclOperation] | None:
        answers = app.cluster.admin.describe_consumer_groups(
            [app.name], include_authorized_operations=True, request_timeout=REQUEST_SECONDS
        )
        return answers[app.name].result().authorized_operations

    granted = app.cluster.retry_until_answered(f"asking for rights on the group {app.name}", describe)
    if granted and AclOperation.READ not in granted:
        yield Finding(Level.FAIL, f"this login lacks READ on the group {app.name}")
    else:
        yield Finding(Level.OK, f"may use the group {app.name}")


def check_transactions(app: Application) -> Iterator[Finding]:
    """Under an id of its own, since a worker's id would fence that worker."""
    try:
        app.producer(f"{app.name}.check").init_transactions(TIMEOUT_SECONDS)
    except KafkaException as error:
        yield Finding(
            Level.FAIL,
            f"transactions with ids that begin {app.name}. do not start ({error.args[0].str()}); check the "
            "rights on those ids, and that there are transaction.state.log.replication.factor brokers",
        )
    else:
        yield Finding(Level.OK, "may use transactions")
