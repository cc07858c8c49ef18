"""Makes librdkafka's clients, and the first contact with the cluster."""

import contextlib
import re
import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from blockboost import BlockBoostError
from blockboost_worker.settings.connection import ConnectionSettings, with_secrets

CONNECT_SECONDS = 10

REQUEST_SECONDS = 5.0
TRANSACTION_SECONDS = 30
# A user's own librdkafka settings can replace the tuning, but never the settings that the guarantees rest on.
_TUNING = {"reconnect.backoff.max.ms": 1000, "retry.backoff.ms": 1, "retry.backoff.max.ms": 200}
_CONSUMER_TUNING = {
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 50,
    "fetch.error.backoff.ms": 50,
    "topic.metadata.refresh.interval.ms": 10_000,
}
_PRODUCER_TUNING = {"linger.ms": 1, "queue.buffering.max.messages": 1_000_000, "batch.num.messages": 100_000}
_CONSUMER_GUARANTEES = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
}
_UNDERSCORED = {"log.level": "log_level", "enable.sasl.queue": "enable_sasl_queue"}


def client_config(settings: ConnectionSettings) -> dict[str, Any]:
    """The user's own librdkafka settings, over our defaults."""
    passed = {_UNDERSCORED.get(name, name): value for name, value in with_secrets(settings.kafka).items()}
    # Level 2 keeps librdkafka's own lines, one for each failed connection, off the terminal.
    defaults = {"client.id": "blockboost", "log_level": 7 if "debug" in passed else 2}
    return defaults | passed | {"bootstrap.servers": settings.bootstrap}


def new_consumer(settings: ConnectionSettings, group: str, tuning: dict[str, Any]) -> Consumer:
    return Consumer(
        _TUNING
        | _CONSUMER_TUNING
        | tuning
        | client_config(settings)
        | _CONSUMER_GUARANTEES
        | {"group.id": group}
    )


def new_producer(
    settings: ConnectionSettings, transactional_id: str | None, transaction_seconds: int, creates_topics: bool
) -> Producer:
    tuning: dict[str, Any] = _TUNING | _PRODUCER_TUNING
    fixed: dict[str, Any] = {"enable.idempotence": True, "allow.auto.create.topics": creates_topics}
    if transactional_id:
        # A commit flushes at once, so a long linger adds no delay and gives one request per partition.
        tuning |= {"transaction.timeout.ms": 1000 * transaction_seconds, "linger.ms": 500}
        fixed |= {"transactional.id": transactional_id}
    return Producer(tuning | client_config(settings) | fixed)


def connect(settings: ConnectionSettings) -> AdminClient:
    """Blocks until a broker answers, or for ten seconds, and then says why none did."""
    errors: list[KafkaError] = []

    def note(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors[:] = [error]

    try:
        admin = AdminClient(client_config(settings) | {"error_cb": note})  # type: ignore[arg-type]
    except KafkaException as error:
        raise BlockBoostError(f"--kafka: {_one_line(error.args[0].str())}") from None
    deadline = time.monotonic() + CONNECT_SECONDS
    while True:
        try:
            admin.list_topics(timeout=1)
            return admin
        except KafkaException:
            admin.poll(0)
        refused = errors and errors[0].code() == KafkaError._AUTHENTICATION
        if refused or time.monotonic() > deadline:
            raise BlockBoostError(_why_not(settings, errors[0] if errors else None))


def _why_not(settings: ConnectionSettings, error: KafkaError | None) -> str:
    where = f"Kafka at {settings.bootstrap}"
    if error is None:
        return f"no answer from {where} in {CONNECT_SECONDS} s; check --bootstrap and security.protocol"
    detail = _one_line(re.sub(r"^\S+: | \(after \d+ms in state .*", "", error.str(), flags=re.DOTALL))
    if error.code() == KafkaError._AUTHENTICATION:
        return f"{where} refused the login ({detail}); check the sasl.* settings"
    if error.code() == KafkaError._SSL:
        return f"TLS with {where} failed ({detail}); check the ssl.* settings"
    return f"cannot reach {where} ({detail}); check --bootstrap and security.protocol"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def fetch_metadata(client: Consumer | Producer, topic: str) -> None:
    """Fetch a topic's leaders now. A new client that has to find them by itself waits half a second."""
    with contextlib.suppress(KafkaException):
        client.list_topics(topic, timeout=1)
