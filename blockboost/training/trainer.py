"""Draws a sample, and learns a model of events or of things from it."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from blockboost.errors import BlockBoostError, validated
from blockboost.model import Model
from blockboost.options import Progress, TrainingOptions, no_progress
from blockboost.records.batch import Records
from blockboost.training.event_model import learn_events
from blockboost.training.examples.labels import Labels, NamedPairs
from blockboost.training.examples.sampling import draw
from blockboost.training.examples.training_sample import TrainingSample
from blockboost.training.thing_model import learn_things

_SAMPLE_SIZE = 50_000


def train(
    records: Any | Callable[[], Iterable[Records]],
    options: TrainingOptions | None = None,
    *,
    matches: NamedPairs | None = None,
    non_matches: NamedPairs | None = None,
    progress: Progress | None = None,
    **overrides: Any,
) -> Model:
    """Learn a model from dicts, a data frame, `Records`, or a function that yields batches of them afresh.

    Labels are optional pairs of ids. Other keywords are those of `TrainingOptions`; here `link` may also name
    the column that holds each record's source, and `id` and `scope` name theirs.
    """
    link = overrides["link"] if isinstance(overrides.get("link"), str) else None
    columns = overrides.pop("id", None), link, overrides.pop("scope", None)
    given = dict(options or TrainingOptions()) | overrides | ({"link": True} if link else {})
    options = validated(TrainingOptions, given)
    whole = None if callable(records) else [Records.from_table(records, *columns)]

    def batches() -> Iterable[Records]:
        return whole or (Records.from_table(batch, *columns) for batch in records())

    rng, progress = np.random.default_rng(options.seed), progress or no_progress
    labels = Labels(matches, non_matches, rng)
    progress("Sampling", 0, 1)
    sample = draw(batches, _SAMPLE_SIZE, labels.names(), options.seed)
    progress("Sampling", 1, 1)
    if options.link and (sample.records.sources is None or len(sample.records.sources.unique()) < 2):
        raise BlockBoostError(
            "linking needs records from two or more sources; name the column that holds them"
        )
    return learn_events(sample, options, labels) or learn_things(
        TrainingSample(batches, sample, options, labels, progress), options, rng, progress
    )
