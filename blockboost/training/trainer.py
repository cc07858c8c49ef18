"""Training, step by step: the code, δ, the plan and the scorer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from blockboost import planners, strings
from blockboost.errors import BlockBoostError, validated
from blockboost.indexing.index import Index
from blockboost.model import Model
from blockboost.options import TrainingOptions
from blockboost.parts import Plan, Summary
from blockboost.records import Records
from blockboost.training.codes import LARGE, learn_code
from blockboost.training.event_model import event_model
from blockboost.training.labels import Labels, NamedPairs
from blockboost.training.planning import Planner
from blockboost.training.radius import Volume, choose_delta
from blockboost.training.sampling import Sample, draw
from blockboost.training.scoring import train_scorer
from blockboost.training.study import Progress, Study
from blockboost.training.subjects import are_events
from blockboost.training.verdicts import Verdicts
from blockboost.training.vocabulary import choose_fields
from blockboost.unique.retries import RetryPattern

_STREAM = 1_000_000  # records that a model is planned for, unless it is told otherwise
_SAMPLE, _DESCRIBED = 50_000, 5000
_LARGEST_SCAN = 5000
_ONLY_FOR_THINGS = ("method", "features", "planner", "bits", "recall", "budget")
_MARGINS = (0.02, 0.05, 0.1, 0.2, 0.4)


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

    rng, progress = np.random.default_rng(options.seed), progress or (lambda stage, done, total: None)
    labels = Labels(matches, non_matches, rng)
    progress("Sampling", 0, 1)
    sample = draw(batches, _SAMPLE, labels.names(), options.seed)
    progress("Sampling", 1, 1)
    if options.link and (sample.records.sources is None or len(sample.records.sources.unique()) < 2):
        raise BlockBoostError(
            "linking needs records from two or more sources; name the column that holds them"
        )
    return _learn_events(sample, options, labels) or _learn(
        Study(batches, sample, options, labels, progress), options, rng, progress
    )


def _learn_events(sample: Sample, options: TrainingOptions, labels: Labels) -> Model | None:
    """A model of events, or None if the records are to be treated as things."""
    if options.treat_as == "things":
        return None
    (fields, blank), stretch = choose_fields(sample.records, options), sample.in_order()
    pattern = RetryPattern({field.name: stretch.fields[field.name] for field in fields})
    if options.treat_as == "auto" and not are_events(fields, pattern, stretch, sample.records, sample.total):
        return None
    model, unused = event_model(fields, pattern, options, options.expect or max(sample.total, _STREAM))
    left, right, is_match = labels.find(sample.named)
    if options.treat_as == "auto" and is_match.any():
        codes = model.encode(sample.named)
        if model.compare(codes[left[is_match]], codes[right[is_match]]).probability.mean() < 0.5:
            return None  # the user's matches are more than retries
    witnesses = " or ".join(name for name in pattern.witnesses if name in model.field_names)
    notes = [
        f"a retry keeps {witnesses}, and every other field that is used" if witnesses else "only copies match"
    ]
    if idle := [
        name for name in _ONLY_FOR_THINGS if getattr(options, name) != getattr(TrainingOptions(), name)
    ]:
        notes.append(f"{', '.join(idle)} applies only to things, and had no effect")
    found, visits = _rehearse(model, sample.leading)
    summary = _describe_codes(model, sample.records).model_copy(
        update={
            "records": sample.total,
            "treated_as": "events",
            "pairs_per_record": len(found) / len(sample.leading),
            "visits_per_record": min(visits, model.parts.plan.cap * len(model.parts.plan.substrings)),
            "ignored": blank | unused,
            "notes": tuple(notes),
        }
    )
    return model.with_parts(summary=summary)


def _learn(study: Study, options: TrainingOptions, rng: np.random.Generator, progress: Progress) -> Model:
    expect = options.expect or max(study.total, _STREAM)
    progress("Boosting", 0, 4)
    verdicts = Verdicts(study, options.link, rng)
    progress("Boosting", 1, 4)
    model = learn_code(study, verdicts, options, expect, rng, progress)

    distance, allowed = study.near.distances(model)
    made_up = study.outline.made_up.distances(model)[0]
    matches = study.labelled.distances(model)[0][study.verdicts]
    if len(matches) < 200 or options.recall is None:
        matches = np.append(matches, distance[verdicts.match > 0.5])
    # Scopes and exact fields turn most strangers away.
    growth = expect / study.total * max(1e-3, allowed.mean() if len(allowed) else 1)
    volume = Volume.of(
        distance[allowed], verdicts.match[allowed], verdicts.close[allowed], study.anchors, growth
    )
    model = model.with_parts(delta=choose_delta(options, volume, matches, made_up))

    progress("Boosting", 2, 4)
    model = model.with_parts(plan=_plan(model, study, verdicts, distance, rng))
    # The neighbours leave out some strangers, so count again with the real index.
    sample = study.sample if model.parts.plan.substrings else study.sample.slice(0, _LARGEST_SCAN)
    found, visits = _rehearse(model, sample)
    volume = volume.at_least(found, min(expect, study.total) / len(sample) ** 2)
    delta = choose_delta(options, volume, matches, made_up)

    progress("Boosting", 3, 4)
    model = model.with_parts(delta=delta, trees=train_scorer(model, study, verdicts, distance, rng))
    summary = _summarise(model, study, verdicts, distance, min(options.top, volume.at(delta)), visits)
    progress("Boosting", 4, 4)
    return model.with_parts(summary=summary)


def _plan(
    model: Model, study: Study, verdicts: Verdicts, distance: np.ndarray, rng: np.random.Generator
) -> Plan:
    options, expect = model.options, model.expect
    if options.planner == "sampled":
        return planners.sampled(model.metric, model.delta, expect, options.lsh_k, options.lsh_l, options.seed)
    if options.planner == "pigeonhole" or (options.planner == "auto" and expect <= _LARGEST_SCAN):
        return model.parts.plan

    strangers = study.sample
    if study.total < 20 * len(strangers):  # the sample holds pairs that do not grow with the index
        repeated = study.near.right[(verdicts.close > 0.3) & (study.near.right > study.near.left)]
        strangers = strangers.take(np.setdiff1d(np.arange(study.anchors), repeated))
    planner = Planner(study.outline.vocabulary, study.outline.views, strangers)
    # The plan must also reach the harder matches, which hide among the doubtful pairs.
    chance = np.maximum(verdicts.match, 0.03 * (1 - verdicts.close)) * (distance <= model.delta)
    sets = verdicts.pairs(rng.random(len(chance)) < chance, 8000)
    totals = (4 * len(sets[0]), len(sets[1]), 50 + 0.15 * len(sets[1]))
    importance = [
        np.full(len(pairs), total / max(1, len(pairs))) for pairs, total in zip(sets, totals, strict=True)
    ]
    return planner.plan(
        np.hstack([planner.similarities(*pairs.sides()) for pairs in sets]),
        np.concatenate(importance),
        size=expect // 2,
        visits=max(16, min(expect / 20, 1.5e7 / expect)),  # a small index can afford many
        most=24 if expect > LARGE else 64,
        enough=3e-4 if expect > LARGE else 0,
    )


def _rehearse(model: Model, sample: Records) -> tuple[np.ndarray, float]:
    """The distances of the sample's pairs, and the entries that a probe should visit as the index fills."""
    numbers, codes = np.arange(len(sample)), model.encode(sample)
    changes = Index(model).apply(strings.numerals(numbers), codes, numbers)
    # Duplicates meet in many tables, but do not multiply with the index as chance visits do.
    earlier = np.from_dlpack(changes.left.cast(pa.int64())).astype(int)
    by_pairs = int(model.compare(codes[earlier], codes[changes.rows]).shared_substrings.sum())
    by_chance = (changes.visited - by_pairs) * model.expect / len(sample)
    return changes.distance, (by_pairs + by_chance) / len(sample)


def _summarise(
    model: Model, study: Study, verdicts: Verdicts, distance: np.ndarray, pairs: float, visits: float
) -> Summary:
    codes = model.encode(study.sample.slice(0, _DESCRIBED))
    notes = [
        f"{name} tells one thing from another: pairs that differ in it are unlikely"
        for name in study.deciding
    ]
    if np.count_nonzero(verdicts.match > 0.5) < 20 and not study.verdicts.any():
        notes.append("few likely duplicates were found, so the model rests on made-up ones")
    blank = 1 - model.has_evidence(codes).mean()
    if blank > 0.001:
        notes.append(f"{blank:.1%} of the records have too little evidence to match anything")
    margins = np.where(verdicts.match > 0.5, 1 - distance, distance - 1)  # y · f(A, B)
    errors = [(theta, float(np.mean(margins <= 2 * theta))) for theta in _MARGINS if len(margins)]
    return _describe_codes(model, study.sample).model_copy(
        update={
            "records": study.total,
            "pairs_per_record": pairs,
            "visits_per_record": visits,
            "ignored": study.ignored,
            "notes": tuple(notes),
            "training_pairs": len(margins),
            "margin_errors": tuple(errors),
        }
    )


def _describe_codes(model: Model, sample: Records) -> Summary:
    sample = sample.slice(0, _DESCRIBED)
    codes = model.encode(sample)
    keys = np.count_nonzero(codes.view(np.uint32)[:, 2 * model.metric.stored :]) / len(sample)
    return Summary(
        bytes_per_record=8 * model.metric.stored + 25 + sample.identities().nbytes / len(sample) + 11 * keys,
        bit_balance=model.bit_balance(codes),
        missing_share=model.missing_share(codes),
    )
