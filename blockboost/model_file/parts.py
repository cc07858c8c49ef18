"""The parts of a model, as its file holds them.

Kernels index arrays with these numbers unchecked, so all of them are validated here.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field as Limits, model_validator

from blockboost.options import MAX_BITS, MAX_TOP, KindName, TrainingOptions

Tokeniser = Literal["value", "words", "bigrams", "trigrams", "word trigrams", "magnitude", "vector", "sif"]
WEIGHT_BITS = 6
MAX_WEIGHT = (1 << WEIGHT_BITS) - 1
MAX_PLACEHOLDERS = 64
MAX_FIELDS = 500
Count = Annotated[int, Limits(ge=0, lt=2**31)]
Hash = Annotated[int, Limits(ge=-(2**63), lt=2**63)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Field(Part):
    name: str
    kind: KindName
    exact: bool = False
    blank_is_a_value: bool = False  # so that a record that lacks it differs from one that has it
    digits: int = Limits(default=9, ge=1, le=15)  # of a phone number, counted from its end
    placeholders: tuple[Hash, ...] = Limits(default=(), max_length=MAX_PLACEHOLDERS)


class View(Part):
    """The tokens of fields first..last."""

    tokeniser: Tokeniser
    first: Count
    last: Count


class Vocabulary(Part):
    """Fields, and what their tokens weigh."""

    fields: tuple[Field, ...] = Limits(min_length=1, max_length=MAX_FIELDS)
    idf: bytes = bytes(2)
    rare_weight: int = Limits(default=1, ge=1, le=MAX_WEIGHT)
    least_evidence: Count = 1  # a record whose values weigh less pairs with nothing
    least_values: Count = 0  # a record with fewer filled fields lacks the views of three fields or more
    sif_words: bytes = b""
    sif_vectors: bytes = b""

    @model_validator(mode="after")
    def _fit(self) -> Self:
        words, spare = divmod(len(self.sif_words), 8)
        if (
            len(self.idf) < 2
            or len(self.idf).bit_count() != 1
            or spare
            or len(self.sif_vectors) % max(words, 1)
        ):
            raise ValueError("a table has the wrong size")
        return self


class Block(Part):
    """Seeded features of a view: 64 projections, or 16 min-hash symbols."""

    view: View
    seed: Count
    features: Literal["projections", "minhash"] = "projections"


class Word(Part):
    """Up to 64 bits of equal weight: the signs of a block's projections."""

    block: Block
    weight: int = Limits(ge=0, lt=2**24)
    missing: float = Limits(ge=0, le=1)  # the share of bits taken to differ when either record lacks the view
    bits: int = Limits(default=64, ge=1, le=64)


class Stump(Part):
    """One bit of Algorithm 1: whether a feature reaches a threshold."""

    block: Block
    feature: int = Limits(ge=0, lt=64)
    threshold: Hash
    weight: int = Limits(ge=0, lt=2**24)
    error: float


class Symbol(Part):
    """One min-hash of a view's tokens. `number` chooses the hash function."""

    view: View
    number: Count


class Substring(Part):
    """An index key, made of min-hash symbols or of bits; those within `radius` bits of it are probed."""

    symbols: tuple[Symbol, ...] = ()
    bits: tuple[Count, ...] = ()
    radius: int = Limits(default=0, ge=0, le=2)


class Plan(Part):
    """How the index finds candidates. With no substrings, it scans."""

    planner: Literal["learnt", "pigeonhole", "sampled"] = "pigeonhole"
    substrings: tuple[Substring, ...] = Limits(default=(), max_length=512)
    cap: Count = 0  # the newest entries with one key that a probe visits; 0 is all


class Tree(Part):
    """An oblivious tree: its tests (feature > threshold) spell the leaf's number."""

    tests: tuple[tuple[Count, Count], ...] = Limits(max_length=8)
    leaves: tuple[float, ...]


class Summary(Part):
    """What training saw, and what it expects at the planned size."""

    records: int = 0
    treated_as: Literal["events", "things"] = "things"
    pairs_per_record: float = 0
    visits_per_record: float = 0
    bytes_per_record: float = 0
    bit_balance: float = 0.5
    missing_share: dict[str, float] = {}
    ignored: dict[str, str] = {}  # column -> why it has no weight
    notes: tuple[str, ...] = ()
    training_pairs: int = 0
    margin_errors: tuple[tuple[float, float], ...] = ()  # θ, and the share of pairs with a margin up to 2θ


class Parts(Part):
    vocabulary: Vocabulary
    words: tuple[Word, ...] = Limits(default=(), max_length=MAX_BITS // 64)
    stumps: tuple[Stump, ...] = Limits(default=(), max_length=MAX_BITS)
    plan: Plan = Plan()
    trees: tuple[Tree, ...] = ()
    delta: float = Limits(default=1, ge=0, le=2)
    top: int = Limits(default=20, ge=1, le=MAX_TOP)
    link: bool = False  # only records of different sources pair
    expect: int = Limits(default=1, ge=1)
    summary: Summary = Summary()
    options: TrainingOptions = TrainingOptions()  # as given, so that retraining can keep them

    @classmethod
    def of(cls, options: TrainingOptions, **parts: Any) -> Self:
        return cls(top=options.top, link=options.link, options=options, **parts)

    @property
    def bit_sources(self) -> tuple[Word, ...] | tuple[Stump, ...]:
        return self.words or self.stumps

    @property
    def word_count(self) -> int:
        return len(self.words) + -(-len(self.stumps) // 64)

    @model_validator(mode="after")
    def _fit(self) -> Self:
        fields, substrings = len(self.vocabulary.fields), self.plan.substrings
        views = [source.block.view for source in self.bit_sources]
        views += [symbol.view for substring in substrings for symbol in substring.symbols]
        if bool(self.words) == bool(self.stumps) or not any(source.weight for source in self.bit_sources):
            raise ValueError("a code needs weighted words or weighted stumps")
        if any(not view.first <= view.last < fields for view in views):
            raise ValueError("a view names an unknown field")
        if any(bit >= 64 * self.word_count for substring in substrings for bit in substring.bits):
            raise ValueError("a substring names an unknown bit")
        for tree in self.trees:
            if len(tree.leaves) != 2 ** len(tree.tests) or any(test[0] > fields for test in tree.tests):
                raise ValueError("a tree is malformed")
        return self
