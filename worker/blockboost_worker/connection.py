"""How every command reaches Kafka: settings passed through to librdkafka, and a first contact."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from blockboost.errors import BlockBoostError
from blockboost_worker.settings import BaseSettings

if TYPE_CHECKING:
    from confluent_kafka import KafkaError
    from confluent_kafka.admin import AdminClient

CONNECT_SECONDS = 10

# Exactly-once output rests on these, so the product alone sets them.
_GUARDED = {
    "acks": "every write must reach all replicas",
    "request.required.acks": "every write must reach all replicas",
    "enable.idempotence": "a retry must not repeat a write",
    "transactional.id": "it follows --name, so that a second worker is fenced",
    "group.id": "it follows --name",
    "isolation.level": "aborted writes must stay unread",
    "enable.auto.commit": "offsets must not run ahead of the work",
    "auto.commit.enable": "offsets must not run ahead of the work",
    "enable.auto.offset.store": "offsets must not run ahead of the work",
    "auto.offset.reset": "lost offsets must stop the worker, not be skipped",
    "enable.partition.eof": "a restore must know where a partition ends",
    "allow.auto.create.topics": "a topic must not appear with the wrong settings",
    "delivery.report.only.error": "every failed write must be seen",
    "bootstrap.servers": "use --bootstrap",
    "metadata.broker.list": "use --bootstrap",
}
_FROM_FILE = "file:"
_NOT_DOTTED = ("on_delivery", "on_commit", "logger", "log_level")
_UNDERSCORED = {"log.level": "log_level", "enable.sasl.queue": "enable_sasl_queue"}


def dotted_settings(table: Any, prefix: str = "") -> Any:
    """One spelling for a client's settings, from nested TOML tables or from variables' underscores."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, str] = {}
    for key, value in table.items():
        name = prefix + str(key).lower().replace("_", ".")
        if isinstance(value, dict):
            flat |= dotted_settings(value, name + ".")
        else:
            flat[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat


def with_secrets(table: dict[str, str]) -> dict[str, Any]:
    """Replace each value of the form `file:PATH` by that file's text."""
    resolved = dict(table)
    for name, value in table.items():
        if value.startswith(_FROM_FILE):
            path = Path(value.removeprefix(_FROM_FILE))
            try:
                resolved[name] = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not text"
                raise BlockBoostError(f"cannot read {name} from {path}: {cause}") from None
    return resolved


class ConnectionSettings(BaseSettings):
    bootstrap: str = Field(min_length=1, description="Kafka's address, as HOST:PORT[,HOST:PORT].")
    kafka: dict[str, str] = Field(
        default={},
        repr=False,
        description="A librdkafka setting, as KEY=VALUE. A value of file:PATH is read from that file.",
    )

    @field_validator("kafka", mode="before")
    @classmethod
    def _keep_the_guarantees(cls, table: Any) -> Any:
        table = dotted_settings(table)
        for name in table if isinstance(table, dict) else ():
            # librdkafka also takes a topic's settings with this prefix.
            if reason := _GUARDED.get(name.removeprefix("topic.")):
                raise ValueError(f"{name} cannot be set: {reason}")
        return table


def client_config(settings: ConnectionSettings, **fixed: Any) -> dict[str, Any]:
    """A client's configuration. `fixed` wins over the user's settings; write its dots as underscores."""
    callbacks = {name: value for name, value in fixed.items() if name.endswith("_cb") or name in _NOT_DOTTED}
    dotted = {name.replace("_", "."): value for name, value in fixed.items() if name not in callbacks}
    passed = {_UNDERSCORED.get(name, name): value for name, value in with_secrets(settings.kafka).items()}
    # Level 2 keeps librdkafka's own lines, one for each failed connection, off the terminal.
    defaults = {"client.id": "blockboost", "log_level": 7 if "debug" in passed else 2}
    return defaults | passed | {"bootstrap.servers": settings.bootstrap} | dotted | callbacks


def connect(settings: ConnectionSettings) -> "AdminClient":
    """Blocks until a broker answers, or for ten seconds, and then says why none did."""
    from confluent_kafka import KafkaError, KafkaException
    from confluent_kafka.admin import AdminClient

    errors: list[KafkaError] = []

    def note(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors[:] = [error]

    try:
        admin = AdminClient(client_config(settings, error_cb=note))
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


def _why_not(settings: ConnectionSettings, error: "KafkaError | None") -> str:
    from confluent_kafka import KafkaError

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
