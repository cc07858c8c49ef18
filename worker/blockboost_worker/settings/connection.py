"""How to reach Kafka. The settings are passed on to librdkafka, and may name files of secrets."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from blockboost import BlockBoostError
from blockboost_worker.settings.base import BaseSettings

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
