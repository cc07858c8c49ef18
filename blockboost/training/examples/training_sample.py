"""Gathers what training learns from: a sample, its neighbours, and made-up and labelled pairs."""

from functools import cached_property

import numpy as np

from blockboost.model_file.parts import Field, Plan
from blockboost.options import Progress, TrainingOptions
from blockboost.training.examples.field_profile import NEIGHBOURS, FieldProfile
from blockboost.training.examples.identifiers import find_identifiers
from blockboost.training.examples.labels import Labels
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.examples.sampling import Batches, Sample, find_neighbours
from blockboost.training.fields.vocabulary import choose_fields, without_floods
from blockboost.training.learners.planning import Planner

_ANCHORS = 15_000  # sampled records whose neighbours are looked for
_MAX_SCAN = 1e8  # comparisons


class TrainingSample:
    """Reads the input once more, for the neighbours of the sampled records."""

    def __init__(
        self, batches: Batches, sample: Sample, options: TrainingOptions, labels: Labels, progress: Progress
    ) -> None:
        left, right, self.label_is_match = labels.find(sample.named)
        self.labelled = PairSet(sample.named, left, right)
        fields, self.ignored = choose_fields(sample.records, options)
        kept = without_floods(fields, sample.records)
        self.records, self.total = sample.records.take(kept), sample.total

        self.profile = profile = FieldProfile(fields, self.records, options)
        self.anchors = min(len(self.records), _ANCHORS)
        anchors, plan = self.records.slice(0, self.anchors), Plan()
        if self.anchors * self.total > _MAX_SCAN:
            planner = Planner(profile.vocabulary, profile.views, anchors)
            similarities = planner.similarities(*profile.made_up.sides())
            visits = max(30, 3e7 / self.total)
            plan = planner.plan(
                similarities, np.ones(len(profile.made_up)), self.anchors, visits, 40, enough=0
            )
        model, positions = (
            profile.neighbour_model(profile.weights, 29, plan),
            sample.positions[kept[: self.anchors]],
        )
        self.near = find_neighbours(model, anchors, positions, batches, self.total, NEIGHBOURS, progress)
        self._judge_identifiers(fields, options)

    def _judge_identifiers(self, fields: list[Field], options: TrainingOptions) -> None:
        per_message, self.deciding = find_identifiers(
            self.profile.fields, self.near, self.anchors, self.total
        )
        if per_message:
            self.ignored |= dict.fromkeys(per_message, "new in every message")
            self.profile = FieldProfile(
                [field for field in fields if field.name not in self.ignored], self.records, options
            )

    @cached_property
    def near_by_view(self) -> np.ndarray:
        return self.profile.measure(self.near)

    @cached_property
    def labelled_by_view(self) -> np.ndarray:
        return self.profile.measure(self.labelled)

    def allowed_by_identifiers(self, by_field: np.ndarray) -> np.ndarray:
        """The most that the deciding identifiers let each pair's probability be."""
        most = np.ones(len(by_field))
        for number, field in enumerate(self.profile.fields):
            if field.name in self.deciding:
                column = by_field[:, number]
                most *= np.where(np.isnan(column), self.deciding[field.name], column == 0)
        return most
