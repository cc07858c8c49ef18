"""Gathers what training learns from: a sample, its neighbours, and made-up and labelled pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blockboost.indexing.layout import GROUP
from blockboost.model import Model
from blockboost.options import TrainingOptions
from blockboost.parts import Field, Parts, Plan
from blockboost.records import Records
from blockboost.training import sampling
from blockboost.training.boosting import Examples, boost, keep_views, to_words
from blockboost.training.corruptions import corrupt
from blockboost.training.identifiers import find_identifiers
from blockboost.training.labels import Labels
from blockboost.training.planning import Planner
from blockboost.training.views import Ruler, candidate_views
from blockboost.training.vocabulary import (
    choose_fields,
    find_placeholders,
    value_hashes,
    weigh_tokens,
    without_floods,
)
from blockboost.training.word_vectors import with_word_vectors

Progress = Callable[[str, int, int], None]

_ANCHORS, _NEIGHBOURS, _MADE_UP = 15_000, 32, 3000
_LARGEST_SCAN = 1e8  # comparisons


@dataclass(frozen=True)
class PairSet:
    """Pairs of rows of `records`."""

    records: Records
    left: np.ndarray
    right: np.ndarray

    def __len__(self) -> int:
        return len(self.left)

    def sides(self, pairs: np.ndarray | slice = slice(None)) -> tuple[Records, Records]:
        return self.records.take(self.left[pairs]), self.records.take(self.right[pairs])

    def only(self, pairs: np.ndarray) -> "PairSet":
        """These pairs, and no record that they do not need."""
        rows, places = np.unique(np.stack([self.left[pairs], self.right[pairs]]), return_inverse=True)
        return PairSet(self.records.take(rows), *places.reshape(2, -1))

    def distances(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's distance, and whether scopes and exact fields let it be a pair."""
        codes = model.check_codes(model.encode(self.records))
        groups = codes[:, model.metric.stored + GROUP]
        return model.metric.between(codes, self.left, codes, self.right), groups[self.left] == groups[
            self.right
        ]


class Outline:
    """What a sample shows about some fields, before any real match is known."""

    def __init__(self, fields: list[Field], sample: Records, options: TrainingOptions) -> None:
        self._sample, self._link = sample, options.link
        self.fields = find_placeholders(fields, sample)
        self.views = candidate_views(self.fields, sample, sif=options.vectors is not None)
        self.vocabulary = weigh_tokens(self.fields, self.views, sample)
        if options.vectors is not None:
            self.vocabulary = with_word_vectors(self.vocabulary, options.vectors, sample)
        self._ruler = Ruler(self.vocabulary, self.views, sample)

        originals = sample.take(np.arange(min(_MADE_UP, 20 * len(sample))) % len(sample))
        rows, rng = np.arange(len(originals)), np.random.default_rng(options.seed)
        both = Records.concat([originals, corrupt(originals, self.fields, options.seed)])
        self.made_up = PairSet(both, rows, len(rows) + rows)
        left, right = rng.integers(0, len(rows), (2, 4 * len(rows)))
        apart = left % len(sample) != right % len(sample)
        drawn = PairSet(both, left[apart], len(rows) + right[apart])
        by_view = self.measure(drawn)
        # In a small table, a random pair is now and then a match.
        strange = np.nansum(1 - by_view, axis=1) < 0.45 * np.isfinite(by_view).sum(axis=1)
        self.random, self.random_by_view = (
            PairSet(both, drawn.left[strange], drawn.right[strange]),
            by_view[strange],
        )
        self.made_up_by_view = self.measure(self.made_up)
        self.far_by_view, self.weights = self._first_weights()

    def measure(self, pairs: PairSet) -> np.ndarray:
        """[pair, view]; the first columns are the fields' main views."""
        return self._ruler.distances(pairs.records, pairs.left, pairs.right)

    def scout(self, weights: np.ndarray, words: int, plan: Plan) -> Model:
        """A model for finding neighbours. It ignores exact fields, or records would have too few."""
        kept = keep_views(self.views, weights, 0, words)
        fields = tuple(field.model_copy(update={"exact": False}) for field in self.fields)
        vocabulary = self.vocabulary.model_copy(update={"fields": fields})
        dealt = to_words(self.views, weights, kept, words, seed=1)
        return Model(Parts(vocabulary=vocabulary, words=dealt, plan=plan, link=self._link, delta=2))

    def _first_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Corruptions against far neighbours, which are alike only in what does not identify a record."""
        easy = [Examples(self.made_up_by_view, True, 1), Examples(self.random_by_view, False, 0.2)]
        pool = self._sample.slice(0, 15_000)
        anchors = pool.slice(0, 800)
        scout = self.scout(self._with_whole_record(boost(easy), 0.5), 13, Plan())
        near = sampling.find_neighbours(
            scout, anchors, np.arange(len(anchors)), lambda: [pool], len(pool), _NEIGHBOURS
        )
        far = np.arange(len(near.left)) - np.searchsorted(near.left, near.left) >= 12
        copies = self.made_up.sides(np.arange(len(anchors)))[1]
        left, right = near.left[far], near.right[far]
        both = PairSet(
            Records.concat([near.records, copies]),
            np.append(left, len(near.records) + left),
            np.tile(right, 2),
        )
        by_view = self.measure(both)
        return by_view[len(left) :: 4], self._with_whole_record(
            boost([*easy, Examples(by_view, False, 2)]), 0.3
        )

    def _with_whole_record(self, weights: np.ndarray, share: float) -> np.ndarray:
        """Corruptions misjudge real noise, which also moves text from field to field."""
        widest = max(view.last - view.first for view in self.views)
        whole = np.array(
            [view.last - view.first == widest and "trigrams" in view.tokeniser for view in self.views]
        )
        mixed = (1 - share) * weights + share * whole / max(1, whole.sum())
        return np.asarray(mixed / mixed.sum())


class Study:
    """Reads the input once more, for the neighbours of the sampled records."""

    def __init__(
        self,
        batches: sampling.Batches,
        sample: sampling.Sample,
        options: TrainingOptions,
        labels: Labels,
        progress: Progress,
    ) -> None:
        left, right, self.verdicts = labels.find(sample.named)
        self.labelled = PairSet(sample.named, left, right)
        fields, self.ignored = choose_fields(sample.records, options)
        kept = without_floods(fields, sample.records)
        self.sample, self.total = sample.records.take(kept), sample.total

        self.outline = outline = Outline(fields, self.sample, options)
        self.anchors = min(len(self.sample), _ANCHORS)
        plan = Plan()
        if self.anchors * self.total > _LARGEST_SCAN:
            planner = Planner(outline.vocabulary, outline.views, self.sample.slice(0, self.anchors))
            similarities = planner.similarities(*outline.made_up.sides())
            visits = max(30, 3e7 / self.total)
            plan = planner.plan(
                similarities, np.ones(len(outline.made_up)), self.anchors, visits, 40, enough=0
            )
        near = sampling.find_neighbours(
            outline.scout(outline.weights, 29, plan),
            self.sample.slice(0, self.anchors),
            sample.positions[kept[: self.anchors]],
            batches,
            self.total,
            _NEIGHBOURS,
            lambda done: progress("Finding likely duplicates", done, self.total),
        )
        self.near = PairSet(near.records, near.left, near.right)

        values = value_hashes(outline.fields, near.records)
        identifiers = find_identifiers(
            outline.fields, near.records, values, self.anchors, self.total, near.left, near.right
        )
        self.deciding = identifiers.deciding
        if identifiers.fleeting:
            self.ignored |= dict.fromkeys(identifiers.fleeting, "new in every message")
            self.outline = Outline(
                [field for field in fields if field.name not in self.ignored], self.sample, options
            )

    @cached_property
    def near_by_view(self) -> np.ndarray:
        return self.outline.measure(self.near)

    @cached_property
    def labelled_by_view(self) -> np.ndarray:
        return self.outline.measure(self.labelled)

    def allowed_by_identifiers(self, by_field: np.ndarray) -> np.ndarray:
        """The most that the deciding identifiers let each pair's probability be."""
        most = np.ones(len(by_field))
        for number, field in enumerate(self.outline.fields):
            if field.name in self.deciding:
                column = by_field[:, number]
                most *= np.where(np.isnan(column), self.deciding[field.name], column == 0)
        return most
