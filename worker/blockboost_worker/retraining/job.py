"""One round of retraining: read, train, judge, and activate or refuse."""

import logging
from collections.abc import Iterator
from functools import partial

from blockboost import Model, TrainingOptions, train
from blockboost_worker.kafka.application import Application
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.own_topics.state import read_live_records
from blockboost_worker.retraining.gate import judge
from blockboost_worker.retraining.history import open_models, require_active, rolled_back
from blockboost_worker.retraining.verdicts import Feedback, read_verdicts
from blockboost_worker.settings.retraining import RetrainSettings
from blockboost_worker.stream.first_model import MIN_RECORDS, stop_if_asked

log = logging.getLogger(__name__)

# Giving one of a group replaces whichever of it the active model had.
_ALTERNATIVES = ({"delta", "recall", "budget"}, {"features", "vectors"}, {"planner", "lsh_k", "lsh_l"})


def retrain(app: Application, settings: RetrainSettings) -> Iterator[str]:
    """Gives the lines of its report. A refusal is an outcome, not an error."""
    with open_models(app) as models:
        active = models.load(require_active(app, models))
    # Training reads its input twice and needs the same records both times, which a live topic cannot give.
    batches = read_live_records(app)
    count = sum(map(len, batches))
    if count < MIN_RECORDS:
        yield f"Kept {active.id}: retraining needs {MIN_RECORDS:,} live records, and there are {count:,}."
        return
    feedback = Feedback.of(read_verdicts(app) if settings.feedback else {}, batches)
    log.info("Training on %s live records and %s verdicts", f"{count:,}", f"{len(feedback.for_training):,}")
    learn = partial(train, lambda: batches, _options(active, settings, count), progress=stop_if_asked(app))
    candidate = learn(matches=feedback.training_pairs(True), non_matches=feedback.training_pairs(False))
    control = learn() if feedback.for_training else None
    checks = judge(active, candidate, control, batches, feedback, settings)
    yield from map(str, checks)
    failed = ", ".join(check.name for check in checks if not check.passed)
    with open_models(app) as models:
        yield _conclude(app, models, active, candidate, failed, settings.dry_run)


def _options(active: Model, settings: RetrainSettings, records: int) -> TrainingOptions:
    given = settings.options().model_dump(include=settings.model_fields_set - {"link"})
    inherited = active.options.model_dump(exclude_defaults=True)
    if "expect" in inherited:
        inherited["expect"] = max(inherited["expect"], records)
    for group in _ALTERNATIVES:
        if given.keys() & group:
            inherited = {name: value for name, value in inherited.items() if name not in group}
    return TrainingOptions(**(inherited | given))


def _conclude(
    app: Application, models: ModelTopic, active: Model, candidate: Model, failed: str, dry_run: bool
) -> str:
    if candidate.id == active.id:
        return f"Kept {active.id}: training gave the same model."
    if dry_run and failed:
        return f"Would refuse {candidate.id}: it fails on {failed}."
    if dry_run:
        return f"Would activate {candidate.id}."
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
