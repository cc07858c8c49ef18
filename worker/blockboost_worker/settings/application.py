"""Settings shared by every process of one application, and the worker's own."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import ByteSize, Field, model_validator

from blockboost_worker.settings.base import BaseSettings
from blockboost_worker.settings.durations import Duration
from blockboost_worker.settings.messages import MessageSettings

# Every application has this many state partitions for life, which is also its most shards.
STATE_PARTITIONS = 24

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,200}")


class ApplicationSettings(MessageSettings):
    output: str = Field(description="The topic that gets the pair and withdraw events.")
    name: str | None = Field(
        None,
        description="Names the consumer group and prefixes the application's own topics. "
        "By default it is the output topic's name.",
    )
    replication_factor: int | None = Field(
        None, ge=1, description="Replicas of the topics that are created. By default 3, or one per broker."
    )
    erasure_delay: Duration = Field(
        timedelta(days=7),
        description="A deleted record's values leave the application's topics within this time.",
    )

    @property
    def application(self) -> str:
        return self.name or self.output

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not (TOPIC_NAME.fullmatch(self.output) and TOPIC_NAME.fullmatch(self.application)):
            raise ValueError("--output and --name take up to 200 letters, digits, dots, dashes or _")
        if self.output in self.input:
            raise ValueError(f"{self.output} cannot be both an input and the output")
        return self


class ServiceSettings(ApplicationSettings):
    """For the processes that run until they are stopped."""

    metrics_port: int | None = Field(
        None, ge=1, le=65535, description="Serve /metrics, /healthz and /readyz here."
    )
    metrics_host: str = Field("127.0.0.1", description="The address that the metrics port listens on.")


class ReadingSettings(ServiceSettings):
    """For the processes that read the input: the single worker and the hashers."""

    batch_size: int = Field(
        20_000, ge=1, le=100_000, description="The most messages in a batch; a light load makes them smaller."
    )
    max_dead_share: float = Field(
        0.5, ge=0, le=1, description="Stop when over this share of recent messages is bad; 1 never stops."
    )
    accept_input_loss: bool = Field(
        False, description="Go on from the oldest message left when unread input was deleted."
    )
    idle_after: Duration = Field(
        timedelta(seconds=10),
        description="A partition that has been read to its end for this long stops holding back expiry.",
    )


class MemorySettings(BaseSettings):
    memory_budget: ByteSize | None = Field(
        None, description="Stop at this much memory, such as 8GiB. By default 85% of the container's limit."
    )


class WorkerSettings(MemorySettings, ReadingSettings):
    model: Path | None = Field(
        None, description="A model to publish and activate, if this application has never used it."
    )
    min_probability: float = Field(0, ge=0, le=1, description="Leave out pairs less probable than this.")
    window: Duration | None = Field(
        None, description="Pair only records this close in event time, such as 24h, and forget older ones."
    )
    backlog: Literal["emit", "index", "skip"] = Field(
        "emit",
        description="What a new application does with the input already there: "
        "emit its pairs, index it without pairs, or skip it.",
    )
    recall_time_share: float = Field(
        0.003, ge=0, le=0.5, description="The share of time spent on exact scans that measure the recall."
    )
    shard: int = Field(0, ge=0, description="This shard's number, from 0.")
    shards: int | None = Field(
        None, ge=1, le=STATE_PARTITIONS, description="The number of shards. Leave it out for a single worker."
    )

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        if self.shard >= (self.shards or 1):
            raise ValueError("--shard counts from 0 and must be less than --shards")
        if self.shards and self.backlog == "index":
            raise ValueError("--backlog index needs a single worker; run one first, then reshard")
        return self
