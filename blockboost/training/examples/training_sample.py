"""Gathers what training learns from: a sample, its neighbours, and made-up and labelled pairs."""

from functools import cached_property

import numpy as np

from blockboost.model_file.parts import Plan
from blockboost.options import TrainingOptions
from blockboost.training.examples import sampling
from blockboost.training.examples.field_profile import _ANCHORS, NEIGHBOURS, Outline
from blockboost.training.examples.identifiers import find_identifiers
from blockboost.training.examples.labels import Labels
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.examples.sampling import Progress
from blockboost.training.fields.vocabulary import (
    choose_fields,
    value_hashes,
    without_floods,
)
from blockboost.training.learners.planning import Planner

_LARGEST_SCAN = 1e8  # comparisons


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
            NEIGHBOURS,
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
