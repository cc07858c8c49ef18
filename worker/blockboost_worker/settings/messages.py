"""Which topics hold the records, and how to read their messages."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from blockboost_worker.settings.connection import ConnectionSettings, dotted_settings


class MessageSettings(ConnectionSettings):
    input: list[str] = Field(min_length=1, description="The topic of records. Several are several sources.")
    id: str | None = Field(
        default=None, description="The field that identifies a record (default: id); '' for none."
    )
    scope: str | None = Field(
        default=None, description="A field such as the tenant. Records in different scopes never pair."
    )
    link: str | None = Field(
        default=None, description="The field that names a record's source. Only different sources then pair."
    )
    across: bool = Field(default=False, description="Pair only records from different input topics.")
    time_field: str | None = Field(
        default=None, description="The field that holds the event time (default: the message's timestamp)."
    )
    rename: dict[str, str] = Field(
        default={}, description="Rename a field, as [TOPIC:]OLD=NEW. With nothing after the =, drop it."
    )
    key_format: Literal["auto", "text", "msgpack"] = Field(
        default="auto", description="How keys are written, where their first byte does not tell."
    )
    registry: str | None = Field(
        default=None, repr=False, description="The Schema Registry's URL, for Avro and JSON Schema."
    )
    registry_config: dict[str, str] = Field(
        default={},
        repr=False,
        description="A Schema Registry client setting, as KEY=VALUE. A value may be file:PATH.",
    )
    skip_truncates: bool = Field(
        default=False,
        description="Dead-letter a table's truncation and keep its records, instead of stopping.",
    )

    @field_validator("registry_config", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        return dotted_settings(table)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.input)) < len(self.input):
            raise ValueError("--input names a topic twice")
        if self.across and len(self.input) < 2:
            raise ValueError("--across needs at least two input topics")
        if self.across and self.link:
            raise ValueError("give either --across or --link, not both")
        for old in self.rename:
            topic, colon, _ = old.partition(":")
            if colon and topic and topic not in self.input:
                raise ValueError(f"--rename names the topic {topic}, which is not an input")
        return self

    @property
    def links_sources(self) -> bool:
        """Whether only records from different sources pair."""
        return self.across or self.link is not None

    def renames_for(self, topic: str) -> dict[str, str]:
        renames = {}
        for old, new in self.rename.items():
            named, _, field = old.partition(":") if ":" in old else ("", "", old)
            if named == topic or (not named and field not in renames):
                renames[field] = new
        return renames
