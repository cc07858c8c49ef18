"""What a user can say about retries. Importing it does not load the engine."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class UniqueOptions(BaseModel):
    """With none of them, only a copy is dropped."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    unique_by: tuple[str, ...] = Field(
        default=(), description="Drop a record that repeats a kept one's values in these fields."
    )
    unique_ignore: tuple[str, ...] = Field(
        default=(), description="Drop a record that differs from a kept one only in these fields."
    )
    unique_probability: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="Also drop a record that the model pairs with a kept one at this probability.",
    )

    @field_validator("unique_by", "unique_ignore", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if both := set(self.unique_by) & set(self.unique_ignore):
            raise ValueError(f"{min(both)} cannot both identify a record and be ignored")
        return self
