"""The threshold of entities. Importing it does not load the engine."""

from pydantic import BaseModel, ConfigDict, Field


class EntityOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    entity_probability: float = Field(
        default=0.5,
        gt=0,
        le=1,
        description="Pairs less probable than this never join records into an entity.",
    )
