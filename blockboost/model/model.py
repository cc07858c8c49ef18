"""A frozen model: what hashes a record, and what makes two codes a pair."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from blockboost.errors import BlockBoostError, validated
from blockboost.hashing.encoder import Encoder
from blockboost.kernels.code_layout import PRESENT
from blockboost.model import planners
from blockboost.model.metric import Metric
from blockboost.model.scorer import Scorer
from blockboost.model_file.file import ModelFile, read_model_file
from blockboost.model_file.parts import Field, Parts, Substring, Summary, View
from blockboost.records.batch import Records, find_column, nested_columns


@dataclass(frozen=True)
class Comparison:
    """A row per pair; field columns follow `Model.field_names`."""

    distance: np.ndarray
    probability: np.ndarray
    evidence: np.ndarray  # 0 missing, 1 agrees, 2 differs
    field_distance: np.ndarray  # NaN where missing
    shared_substrings: np.ndarray


class Model:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.delta, self.top, self.link, self.expect = parts.delta, parts.top, parts.link, parts.expect
        self.fields: tuple[Field, ...] = parts.vocabulary.fields
        self.field_names = tuple(field.name for field in self.fields)
        self.summary: Summary = parts.summary
        self.options = parts.options
        self.metric = Metric(parts)
        self.scorer = Scorer(parts.trees, self.fields)
        self._encoder = Encoder(parts)
        self.width = self._encoder.width
        self.bits = sum(word.bits for word in parts.words) + len(parts.stumps)

    def __repr__(self) -> str:
        return f"Model(id={self.id!r}, fields={self.field_names}, bits={self.bits}, delta={self.delta:.3f})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    @cached_property
    def _file(self) -> ModelFile:
        return ModelFile.of(self.parts)

    @cached_property
    def id(self) -> str:
        """A hash of the content."""
        return self._file.id

    def to_bytes(self) -> bytes:
        return self._file.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        file, parts = read_model_file(data)
        model = cls(parts)
        model._file = file  # its id stays, whatever a later version would write
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Replaces the file in one step, so a reader never meets half a model."""
        partial = Path(f"{path}.partial")
        partial.write_bytes(self.to_bytes())
        partial.replace(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except OSError as error:
            raise BlockBoostError(f"cannot read the model {path}: {error.strerror}") from error
        except BlockBoostError as error:
            raise BlockBoostError(f"{path}: {error}") from error

    def replace(self, delta: float | None = None, top: int | None = None) -> "Model":
        """The same code with another δ or top."""
        changes = {name: value for name, value in (("delta", delta), ("top", top)) if value is not None}
        return self.with_parts(**changes) if changes else self

    def trim(self, bits: int) -> "Model":
        """A model of only the `bits` most important bits."""
        if bits < 1:
            raise BlockBoostError("a model needs at least one bit")
        if bits >= self.bits:
            return self
        words = [
            word.model_copy(update={"bits": min(word.bits, bits - 64 * number)})
            for number, word in enumerate(self.parts.words[: -(-bits // 64)])
        ]
        plan = self.parts.plan
        parts = self.parts.model_copy(update={"words": words, "stumps": self.parts.stumps[:bits]})
        if plan.planner == "sampled":
            size = len(plan.substrings[0].bits), len(plan.substrings)
            plan = planners.sampled(Metric(parts), self.delta, self.expect, *size, seed=0)
        return self.with_parts(words=words, stumps=parts.stumps, plan=plan)

    def with_parts(self, **changes: Any) -> "Model":
        parts = self.parts.model_copy(update=changes)
        if parts.plan.planner == "pigeonhole":  # it is exact only for the δ and bits that it was made for
            parts = parts.model_copy(
                update={"plan": planners.pigeonhole(Metric(parts), parts.delta, parts.expect)}
            )
        return Model(validated(Parts, dict(parts)))

    def encode(self, records: Records) -> np.ndarray:
        """A row of `width` 64-bit words per record. Safe to call from several threads."""
        return self._encoder.encode(records)

    def absent_fields(self, columns: Any) -> list[str]:
        """The model's fields that are not among these column names."""
        return [
            name
            for name in self.field_names
            if not (find_column(name, columns) or nested_columns(name, columns))
        ]

    def check_codes(self, codes: np.ndarray) -> np.ndarray:
        """The codes as kernels read them."""
        if codes.ndim != 2 or codes.shape[1] != self.width or codes.dtype not in (np.uint64, np.int64):
            raise BlockBoostError(f"codes of this model are rows of {self.width} 64-bit words")
        return np.require(codes, requirements=["C", "A", "W"]).view(np.int64)

    def compare(self, left_codes: np.ndarray, right_codes: np.ndarray) -> Comparison:
        left, right = self.check_codes(left_codes), self.check_codes(right_codes)
        if len(left) != len(right):
            raise BlockBoostError(f"cannot compare {len(left)} codes with {len(right)}")
        rows = np.arange(len(left))
        distance = self.metric.between(left, rows, right, rows)
        by_field = self.metric.by_field(left, rows, right, rows)
        left_keys, right_keys = (side.view(np.uint32)[:, 2 * self.metric.stored :] for side in (left, right))
        shared = np.count_nonzero((left_keys == right_keys) & (left_keys != 0), axis=1)
        return Comparison(distance, *self.scorer.score(distance, by_field), by_field, shared)

    def can_pair(self, codes: np.ndarray) -> np.ndarray:
        """Whether each record has enough values to pair even with a copy of itself."""
        codes, rows = self.check_codes(codes), np.arange(len(codes))
        near = self.metric.between(codes, rows, codes, rows) <= np.float32(self.delta)
        return np.asarray(near & (codes[:, self.metric.stored + PRESENT] != 0))

    def bit_balance(self, codes: np.ndarray) -> float:
        """The share of bits that two random records differ in: 0.5 at best, less as records grow alike."""
        codes, words = self.check_codes(codes), self.parts.word_count
        present = codes[:, self.metric.stored + PRESENT, None] >> np.arange(words) & 1
        bits = np.unpackbits(codes[:, :words].copy().view(np.uint8), axis=1, bitorder="little")
        counts = present.sum(axis=0)[:, None]
        ones = bits.reshape(len(codes), words, 64).sum(axis=0) / np.maximum(counts, 1)
        weights = self.metric.weights[:words] * counts
        return float((2 * ones * (1 - ones) * weights).sum() / max(1, weights.sum()))

    def missing_share(self, codes: np.ndarray) -> dict[str, float]:
        """For each field with bits of its own, the share of these records that lack it."""
        codes, rows = self.check_codes(codes), np.arange(len(codes))
        shares = np.isnan(self.metric.by_field(codes, rows, codes, rows)).sum(axis=0) / max(1, len(codes))
        return {self.field_names[field]: float(shares[field]) for field in self.metric.fields_with_bits}

    def importance(self) -> dict[str, float]:
        """Each field's share of the weight, largest first. A view of several fields counts for each alike."""
        shares = np.zeros(len(self.fields))
        for source in self.parts.bit_sources:
            view = source.block.view
            shares[view.first : view.last + 1] += (
                source.weight * getattr(source, "bits", 1) / (view.last + 1 - view.first)
            )
        return {
            self.field_names[field]: float(shares[field] / shares.sum())
            for field in np.argsort(-shares, stable=True)
        }

    def describe_substrings(self) -> list[str]:
        return [self._describe(substring) for substring in self.parts.plan.substrings]

    def _describe(self, substring: Substring) -> str:
        if substring.bits:
            return f"{len(substring.bits)} bits within radius {substring.radius}"
        views = [symbol.view for symbol in substring.symbols]
        return " + ".join(
            self._name(view)
            if view.tokeniser == "value"
            else f"{views.count(view)} of {self._name(view)}'s {view.tokeniser}"
            for view in dict.fromkeys(views)
        )

    def _name(self, view: View) -> str:
        names = self.field_names[view.first : view.last + 1]
        return "the record" if len(names) == len(self.fields) > 1 else "/".join(names)
