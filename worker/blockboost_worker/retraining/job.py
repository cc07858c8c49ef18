"""One round of retraining: read, train, judge, and activate or refuse."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from blockboost import Model, Records, TrainingOptions, train
from blockboost.training.sampling import draw
from blockboost_worker.first_model import LEAST_RECORDS, stop_if_asked
from blockboost_worker.progress import Report
from blockboost_worker.retraining import gate, verdicts
from blockboost_worker.retraining.history import open_models, require_active, rolled_back
from blockboost_worker.retraining.settings import GateSettings, RetrainSettings
from blockboost_worker.retraining.trial import contradicts, try_model
from blockboost_worker.stream.application import Application
from blockboost_worker.stream.models import ModelTopic
from blockboost_worker.stream.state import read_live_records

log = logging.getLogger(__name__)

_TRIAL_RECORDS = 10_000
# Giving one of a group replaces whichever of it the active model had.
_ALTERNATIVES = ({"delta", "recall", "budget"}, {"features", "vectors"}, {"planner", "lsh_k", "lsh_l"})


@dataclass(frozen=True)
class Judgement:
    candidate: Model
    checks: list[gate.Check]

    @property
    def failed(self) -> list[str]:
        return [check.name for check in self.checks if not check.passed]


def retrain(app: Application, settings: RetrainSettings) -> Iterator[str]:
    """Gives the lines of its report. A refusal is an outcome, not an error."""
    with open_models(app) as models:
        active = models.load(require_active(app, models))
    # Training reads its input twice and needs the same records both times, which a live topic cannot give.
    batches = list(read_live_records(app))
    count = sum(map(len, batches))
    if count < LEAST_RECORDS:
        yield f"Kept {active.id}: retraining needs {LEAST_RECORDS:,} live records, and there are {count:,}."
        return
    feedback = verdicts.read_verdicts(app) if settings.feedback else {}
    log.info("Training on %s live records and %s verdicts", f"{count:,}", f"{len(feedback):,}")
    options = _options(active, settings)
    judgement = train_and_judge(active, batches, feedback, options, settings, stop_if_asked(app))
    yield from map(str, judgement.checks)
    with open_models(app) as models:
        yield _conclude(app, models, active, judgement, settings.dry_run)


def train_and_judge(
    active: Model,
    batches: list[Records],
    feedback: verdicts.Verdicts,
    options: TrainingOptions,
    settings: GateSettings,
    progress: Report | None = None,
) -> Judgement:
    named = verdicts.named_records(feedback, batches)
    taught, held_out = verdicts.split(feedback, named)
    candidate = train(
        lambda: batches,
        options,
        matches=[pair for pair, is_match in taught.items() if is_match] or None,
        non_matches=[pair for pair, is_match in taught.items() if not is_match] or None,
        progress=progress,
    )
    # With another seed than training's, so that on large data the candidate is judged on other records.
    sample = draw(lambda: batches, _TRIAL_RECORDS, pa.array([], pa.string()), options.seed + 1).records
    before, after = try_model(active, sample, batches), try_model(candidate, sample, batches)
    checks = [
        test(before, after, settings) for test in (gate.pair_volume, gate.probe_cost, gate.confident_pairs)
    ]
    if taught:
        control = try_model(train(lambda: batches, options, progress=progress), sample, batches)
        checks.append(gate.support(before, control, after, settings))
    if held_out:
        checks.append(
            gate.held_out_verdicts(*(contradicts(model, held_out, named) for model in (active, candidate)))
        )
    return Judgement(candidate, checks)


def _options(active: Model, settings: RetrainSettings) -> TrainingOptions:
    given = settings.options().model_dump(include=settings.model_fields_set - {"link"})
    inherited = active.options.model_dump(exclude_defaults=True)
    for group in _ALTERNATIVES:
        if given.keys() & group:
            inherited = {name: value for name, value in inherited.items() if name not in group}
    return TrainingOptions(**(inherited | given))


def _conclude(
    app: Application, models: ModelTopic, active: Model, judgement: Judgement, dry_run: bool
) -> str:
    candidate, failed = judgement.candidate, ", ".join(judgement.failed)
    if candidate.id == active.id:
        return f"Kept {active.id}: training gave the same model."
    if dry_run:
        return (
            f"Would refuse {candidate.id}: it fails on {failed}."
            if failed
            else f"Would activate {candidate.id}."
        )
    if failed:
        models.publish(candidate, f"refused: {failed}")
        return (
            f"Refused {candidate.id} and kept {active.id}: it fails on {failed}. "
            f"To use it all the same, run `blockboost model activate {candidate.id}`."
        )
    if candidate.id in rolled_back(models.history()):
        return f"Kept {active.id}: training gave {candidate.id} again, which was rolled back."
    if (now := require_active(app, models)) != active.id:
        return f"Kept {now}: it was activated while the candidate was judged against {active.id}."
    models.publish(candidate, "retrained")
    models.activate(candidate.id, "passed the gate")
    return f"Activated {candidate.id} in place of {active.id}: it passes every test."
