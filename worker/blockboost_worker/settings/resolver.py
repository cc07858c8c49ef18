"""The resolver's settings."""

from typing import Self

from pydantic import Field, model_validator

from blockboost.options import EntityOptions, UniqueOptions
from blockboost_worker.settings.application import TOPIC_NAME, MemorySettings, ServiceSettings


class ResolverSettings(MemorySettings, ServiceSettings, EntityOptions, UniqueOptions):
    entities: str | None = Field(
        None, description="The compacted topic from record id to entity. By default NAME.entities."
    )
    unique: str | None = Field(
        None, description="A topic that gets every input message but the duplicates; '' turns it off."
    )
    accept_input_loss: bool = Field(
        False,
        description="Leave out of --unique the input messages that were deleted before they were copied.",
    )

    @property
    def entities_topic(self) -> str:
        return self.entities or f"{self.application}.entities"

    @property
    def state_topic(self) -> str:
        return f"{self.application}.resolver-state"

    @property
    def dropped_topic(self) -> str:
        return f"{self.application}.dropped"

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        if not all(TOPIC_NAME.fullmatch(topic) for topic in (self.entities, self.unique) if topic):
            raise ValueError("--entities and --unique take up to 200 letters, digits, dots, dashes or _")
        return self
