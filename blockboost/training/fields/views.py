"""The views that training may choose from, and how far apart pairs are in each."""

from collections.abc import Sequence

import numpy as np

from blockboost.hashing.features import FeatureHasher
from blockboost.kernels import arrow
from blockboost.model_file.parts import Block, Field, Tokeniser, View, Vocabulary
from blockboost.options import KindName
from blockboost.records.batch import Records

LONG_TEXT = 30  # bytes
_SHORT = 12  # bytes; a typo spoils too many of a shorter value's trigrams
_TOKENISERS: dict[KindName, tuple[Tokeniser, ...]] = {
    "text": ("trigrams", "word trigrams", "words", "value"),
    "email": ("trigrams", "value"),
    "phone": ("trigrams", "value"),
    "date": ("bigrams", "value"),
    "number": ("bigrams", "magnitude", "value"),
    "code": ("trigrams", "value"),
    "vector": ("vector",),
    "verbatim": ("value",),
}
_PAIRS_AT_ONCE = 8192


def mean_lengths(fields: Sequence[Field], sample: Records) -> np.ndarray:
    """The bytes in each field's values, where it has any."""
    lengths = np.diff(arrow.flat_bytes([sample.column(field.name) for field in fields], len(sample))[1])
    return np.asarray(lengths.sum(axis=1) / np.maximum(1, np.count_nonzero(lengths, axis=1)))


def candidate_views(fields: Sequence[Field], sample: Records, sif: bool = False) -> list[View]:
    """First each field's main view, in the fields' order; then any others."""
    lengths = mean_lengths(fields, sample)
    is_name = [
        field.kind == "text" and length < _SHORT for field, length in zip(fields, lengths, strict=True)
    ]
    main, others = [], []
    for number, field in enumerate(fields):
        tokenisers = _TOKENISERS[field.kind]
        if field.kind in ("text", "code") and lengths[number] < _SHORT:
            tokenisers = ("bigrams", "trigrams", "value")
        elif field.kind == "text" and sif:
            tokenisers += ("sif",)
        first, *rest = (View(tokeniser=tokeniser, first=number, last=number) for tokeniser in tokenisers)
        main.append(first)
        others += rest
        if number and is_name[number - 1] and is_name[number]:  # blind to which of the two holds which name
            others.append(View(tokeniser="bigrams", first=number - 1, last=number))
    last = sum(field.kind != "vector" for field in fields) - 1
    if last > 0:
        whole: tuple[Tokeniser, ...] = ("trigrams", "word trigrams", "words", "sif")
        others += [View(tokeniser=tokeniser, first=0, last=last) for tokeniser in whole[: 3 + sif]]
    # In short values, word trigrams add little to plain ones, and would double the cost of hashing.
    others = [view for view in others if view.tokeniser != "word trigrams" or lengths.max() > LONG_TEXT]
    return list(dict.fromkeys(main + others))


class ViewDistances:
    """Measures each view's distance with enough bits that the choice of projections hardly shows."""

    def __init__(self, vocabulary: Vocabulary, views: Sequence[View], sample: Records) -> None:
        lengths = mean_lengths(vocabulary.fields, sample)
        words = [
            1 if view.tokeniser == "value" else 2 if lengths[view.first : view.last + 1].sum() < 30 else 8
            for view in views
        ]
        # Seeds that no code uses, so that weights are not fitted to the code's own luck.
        blocks = [
            Block(view=view, seed=1000 + seed)
            for view, count in zip(views, words, strict=True)
            for seed in range(count)
        ]
        self._hasher, self._bounds = FeatureHasher(vocabulary, blocks), np.cumsum([0, *words])

    def distances(self, records: Records, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """[pair, view], as in equation 4; NaN where either record lacks the view."""
        hashed, starts = self._hasher.run(records), self._bounds[:-1]
        present, bits = hashed.present[:, starts], 64 * np.diff(self._bounds)
        result = np.empty((len(left), len(starts)), np.float32)
        for start in range(0, len(left), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            differing = np.bitwise_count(
                (hashed.words[left[some]] ^ hashed.words[right[some]]).view(np.uint64)
            )
            shares = 2 * np.add.reduceat(differing, starts, axis=1, dtype=np.int32) / bits
            result[some] = np.where(present[left[some]] & present[right[some]], shares, np.nan)
        return result
