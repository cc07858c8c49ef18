"""An operator's view of the model topic. Each function returns what to tell them."""

import datetime
from collections.abc import Iterator
from pathlib import Path

import blockboost
from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.topics import ensure_topics, owned_topics
from blockboost_worker.own_topics.checkpoints import read_checkpoints
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.retraining.history import ROLLBACK, lineage, open_models, require_active, rolled_back

_SWITCH = "Running workers build its index and then switch; `blockboost model list` shows when."


def listing(app: Application) -> Iterator[str]:
    with open_models(app) as models:
        publications, history = models.publications(), models.history()
    checkpoints = read_checkpoints(app)
    refusals = dict(checkpoint.refused for checkpoint in checkpoints if checkpoint.refused)
    states = {
        "active": set(lineage(history)[-1:]),
        "in use": {checkpoint.model for checkpoint in checkpoints},
        "rolled back": rolled_back(history),
        "refused": set(refusals),
    }
    yield f"{'MODEL':<18}{'PUBLISHED (UTC)':<18}{'STATE':<22}NOTE"
    for model, publication in publications.items():
        published = datetime.datetime.fromtimestamp(publication.time, datetime.UTC)
        state = ", ".join(name for name, members in states.items() if model in members)
        yield f"{model:<18}{published:%Y-%m-%d %H:%M}  {state:<22}{refusals.get(model, publication.note)}"


def activate(app: Application, target: str) -> str:
    """`target` is a file, or a published model's id or the start of one."""
    if Path(target).is_file():
        model = blockboost.Model.load(target)
        ensure_topics(app, owned_topics(app))
        with ModelTopic(app) as models:
            models.publish(model, f"from the file {Path(target).name}")
            return _activate(models, model.id, "by hand")
    with open_models(app) as models:
        found = [model for model in models.publications() if model.startswith(target)]
        if len(found) != 1:
            raise BlockBoostError(
                f"{target} is neither a file nor one model's id: see `blockboost model list`"
            )
        return _activate(models, found[0], "by hand")


def roll_back(app: Application) -> str:
    with open_models(app) as models:
        active, earlier = require_active(app, models), lineage(models.history())[:-1]
        if not earlier:
            raise BlockBoostError(f"there is no model before {active} to go back to")
        return _activate(models, earlier[-1], ROLLBACK)


def _activate(models: ModelTopic, model_id: str, note: str) -> str:
    models.load(model_id)  # a damaged one is refused here, before any worker meets it
    models.activate(model_id, note)
    return f"Activated {model_id}. {_SWITCH}"
