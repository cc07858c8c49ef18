"""Which models an application has had, and where a rollback leads."""

from collections.abc import Sequence

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.stored.models import Activation

ROLLBACK = "rolled back to"


def open_models(app: Application) -> ModelTopic:
    if not app.cluster.existing([app.topics.models]):
        raise BlockBoostError(f"there is no application {app.name} here: check --name, or start its worker")
    return ModelTopic(app)


def require_active(app: Application, models: ModelTopic) -> str:
    active = models.active()
    if active is None:
        raise BlockBoostError(f"{app.name} has no model yet: start its worker, or activate a model file")
    return active.model


def lineage(history: Sequence[Activation]) -> list[str]:
    """The active model last. A rollback takes one off, so that a second goes further back."""
    models: list[str] = []
    for activation in history:
        if activation.note == ROLLBACK and models[-2:-1] == [activation.model]:
            models.pop()
        elif models[-1:] != [activation.model]:
            models.append(activation.model)
    return models


def rolled_back(history: Sequence[Activation]) -> set[str]:
    return {activation.model for activation in history} - set(lineage(history))
