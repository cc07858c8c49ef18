"""What a user can ask of training, of grouping and of `unique`. Importing this does not load the engine."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

KindName = Literal["text", "phone", "email", "date", "number", "code", "vector", "verbatim"]
MAX_BITS = 3904
MAX_TOP = 10_000
LIKELY = 0.5  # the probability from which a pair is taken for a match


class TrainingOptions(BaseModel):
    """Every option has a default that suits unlabelled, dirty data."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    fields: tuple[str, ...] | None = Field(default=None, description="Fields to match on; by default, all.")
    exact: tuple[str, ...] = Field(default=(), description="Fields that must agree in every pair.")
    kinds: dict[str, KindName] = Field(
        default={},
        description="Kinds, if not as inferred: text, phone, email, date, number, code, vector, verbatim.",
    )
    treat_as: Literal["auto", "events", "things"] = Field(
        default="auto",
        description="Among events only retries match; among things, any two that describe the same one.",
    )
    link: bool = Field(default=False, description="Pair only records from different sources.")
    expect: int | None = Field(default=None, ge=1, description="How many records the index will hold.")
    delta: float | None = Field(
        default=None, ge=0, le=2, description="Largest distance of a pair; by default, learnt."
    )
    top: int = Field(default=20, ge=1, le=MAX_TOP, description="Most pairs for one new record.")
    recall: float | None = Field(
        default=None, gt=0, le=1, description="Choose δ to keep this share of the matches."
    )
    budget: float | None = Field(
        default=None, gt=0, description="Choose δ to give this many pairs per record."
    )
    seed: int = Field(default=0, ge=0, lt=2**63, description="The same records and seed give the same model.")
    method: Literal["views", "stumps"] = Field(
        default="views",
        description="Boost a weight per view, or single stumps as in the paper's Algorithm 1.",
    )
    features: Literal["projections", "minhash", "sif"] = Field(
        default="projections",
        description="Random projections of shingles, their MinHash, or SIF over word vectors.",
    )
    vectors: str | None = Field(
        default=None, description="Word vectors for SIF: a text file or a model-hub name."
    )
    planner: Literal["auto", "learnt", "pigeonhole", "sampled"] = Field(
        default="auto",
        description="How the index finds codes within δ; auto is exact on small data, else learnt.",
    )
    lsh_k: int | None = Field(
        default=None, ge=1, le=256, description="Bits per substring of the sampled planner."
    )
    lsh_l: int | None = Field(default=None, ge=1, le=256, description="Substrings of the sampled planner.")
    bits: int | None = Field(default=None, ge=1, le=MAX_BITS, description="Most bits in a code.")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if sum(choice is not None for choice in (self.delta, self.recall, self.budget)) > 1:
            raise ValueError("give only one of delta, recall and budget")
        if (self.features == "sif") != (self.vectors is not None):
            raise ValueError("features 'sif' and vectors go together")
        if self.features == "minhash" and self.method != "stumps":
            raise ValueError("features 'minhash' need the method 'stumps'")
        if (self.lsh_k or self.lsh_l) and self.planner != "sampled":
            raise ValueError("lsh_k and lsh_l need the planner 'sampled'")
        return self


class EntityOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    entity_probability: float = Field(
        default=LIKELY, gt=0, le=1, description="Less probable pairs never join records into an entity."
    )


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
        description="Also drop a record that pairs with a kept one at this probability.",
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


Progress = Callable[[str, int, int], None]
"""Takes a stage's name, the work done, and the total or 0 if that is unknown."""


def no_progress(stage: str, done: int, total: int) -> None:
    pass
