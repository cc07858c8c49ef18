"""The thresholds of entities and of `unique`. Importing them does not load the engine."""

from pydantic import BaseModel, ConfigDict, Field


class EntityOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    entity_probability: float = Field(
        default=0.5,
        gt=0,
        le=1,
        description="Pairs less probable than this never join records into an entity.",
    )
    unique_probability: float = Field(
        default=0.999, gt=0, le=1, description="Drop a new record as a duplicate only if it is this probable."
    )
