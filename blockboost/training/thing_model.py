"""A model of things, step by step: the code, δ, the plan and the scorer."""

import numpy as np

from blockboost.model import Model, planners
from blockboost.model_file.parts import Plan
from blockboost.options import Progress, TrainingOptions
from blockboost.training.codes import LARGE, learn_code
from blockboost.training.examples.matches import MinedMatches
from blockboost.training.examples.training_sample import TrainingSample
from blockboost.training.forecast import DESCRIBED, USUAL_SIZE, trial_run, with_summary
from blockboost.training.learners.delta import Volume, choose_delta
from blockboost.training.learners.planning import Planner
from blockboost.training.scoring import train_scorer

_MAX_SCAN = 5000
_MARGINS = (0.02, 0.05, 0.1, 0.2, 0.4)


def learn_things(
    data: TrainingSample, options: TrainingOptions, rng: np.random.Generator, progress: Progress
) -> Model:
    expect = options.expect or max(data.total, USUAL_SIZE)
    progress("Boosting", 0, 4)
    mined = MinedMatches(data, options.link, rng)
    progress("Boosting", 1, 4)
    model = learn_code(data, mined, options, expect, rng, progress)

    distance, allowed = data.near.distances(model)
    made_up = data.profile.made_up.distances(model)[0]
    matches = data.labelled.distances(model)[0][data.label_is_match]
    if len(matches) < 200 or options.recall is None:
        matches = np.append(matches, distance[mined.match > 0.5])
    # Scopes and exact fields turn most strangers away.
    growth = expect / data.total * max(1e-3, allowed.mean() if len(allowed) else 1)
    volume = Volume.of(distance[allowed], mined.match[allowed], mined.close[allowed], data.anchors, growth)
    model = model.with_parts(delta=choose_delta(options, volume, matches, made_up))

    progress("Boosting", 2, 4)
    model = model.with_parts(plan=_plan(model, data, mined, distance, rng))
    # The neighbours leave out some strangers, so count again with the real index.
    sample = data.records if model.parts.plan.substrings else data.records.slice(0, _MAX_SCAN)
    found, visits = trial_run(model, sample)
    volume = volume.at_least(found, min(expect, data.total) / len(sample) ** 2)
    delta = choose_delta(options, volume, matches, made_up)

    progress("Boosting", 3, 4)
    model = model.with_parts(delta=delta, trees=train_scorer(model, data, mined, distance, rng))
    model = _summarise(model, data, mined, distance, min(options.top, volume.at(delta)), visits)
    progress("Boosting", 4, 4)
    return model


def _plan(
    model: Model, data: TrainingSample, mined: MinedMatches, distance: np.ndarray, rng: np.random.Generator
) -> Plan:
    options, expect = model.options, model.expect
    if options.planner == "sampled":
        return planners.sampled(model.metric, model.delta, expect, options.lsh_k, options.lsh_l, options.seed)
    if options.planner == "pigeonhole" or (options.planner == "auto" and expect <= _MAX_SCAN):
        return model.parts.plan

    strangers = data.records
    if data.total < 20 * len(strangers):  # the sample holds pairs that do not grow with the index
        repeated = data.near.right[(mined.close > 0.3) & (data.near.right > data.near.left)]
        strangers = strangers.take(np.setdiff1d(np.arange(data.anchors), repeated))
    planner = Planner(data.profile.vocabulary, data.profile.views, strangers)
    # The plan must also reach the harder matches, which hide among the doubtful pairs.
    chance = np.maximum(mined.match, 0.03 * (1 - mined.close)) * (distance <= model.delta)
    sets = mined.pairs(rng.random(len(chance)) < chance, 8000)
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


def _summarise(
    model: Model, data: TrainingSample, mined: MinedMatches, distance: np.ndarray, pairs: float, visits: float
) -> Model:
    codes = model.encode(data.records.slice(0, DESCRIBED))
    notes = [
        f"{name} tells one thing from another: pairs that differ in it are unlikely" for name in data.deciding
    ]
    if np.count_nonzero(mined.match > 0.5) < 20 and not data.label_is_match.any():
        notes.append("few likely duplicates were found, so the model rests on made-up ones")
    blank = 1 - model.can_pair(codes).mean()
    if blank > 0.001:
        notes.append(f"{blank:.1%} of the records have too little evidence to match anything")
    margins = np.where(mined.match > 0.5, 1 - distance, distance - 1)  # y · f(A, B)
    errors = [(theta, float(np.mean(margins <= 2 * theta))) for theta in _MARGINS if len(margins)]
    return with_summary(
        model,
        data.records,
        records=data.total,
        pairs_per_record=pairs,
        visits_per_record=visits,
        ignored=data.ignored,
        notes=notes,
        training_pairs=len(margins),
        margin_errors=errors,
    )
