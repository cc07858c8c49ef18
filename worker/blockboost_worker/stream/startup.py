"""A worker's start: its topics, its place in the layout, the take-over of its checkpoint, and its model."""

import logging
from collections.abc import Callable

import msgspec

from blockboost import Model
from blockboost.errors import BlockBoostError
from blockboost_worker.stream.application import Application
from blockboost_worker.stream.checkpoint import Checkpoint, CheckpointReader, decode_checkpoint
from blockboost_worker.stream.layout import Layout
from blockboost_worker.stream.models import ModelTopic
from blockboost_worker.stream.settings import WorkerSettings
from blockboost_worker.stream.watcher import check_fit, remade

log = logging.getLogger(__name__)

FirstModel = Callable[[Application], Model]


def offer_model(app: Application, settings: WorkerSettings, model: Model) -> None:
    """Activate the model unless it was active before, so that a restart cannot undo a retraining."""
    check_fit(model, settings)
    with ModelTopic(app) as models:
        if all(activation.model != model.id for activation in models.history()):
            models.publish(model, "given to a worker")
            models.activate(model.id, "given to a worker")


def load_model(app: Application, model_id: str) -> Model:
    with ModelTopic(app) as models:
        return models.load(model_id)


def starting_checkpoint(
    app: Application,
    settings: WorkerSettings,
    layout: Layout,
    claimed: bytes | None,
    inherited: Checkpoint | None,
    first_model: FirstModel | None,
) -> Checkpoint:
    """The worker's own last checkpoint, or else that of the generation before, or else a new one."""
    state_id = app.describe([app.topics.state])[app.topics.state].id
    if claimed:
        checkpoint = decode_checkpoint(claimed)
        if not (checkpoint.next_sequence or layout.shards):
            checkpoint.model = _first_model_id(app, layout, settings, first_model)
    elif inherited:
        checkpoint = msgspec.structs.replace(inherited, retired=False, live_records=0)
    else:
        _refuse_orphaned_state(app, layout, settings.shard)
        checkpoint = Checkpoint(layout.start, _first_model_id(app, layout, settings, first_model), state_id)
    if checkpoint.state_topic_id != state_id:
        raise remade(app.topics.state)
    return checkpoint


def _refuse_orphaned_state(app: Application, layout: Layout, shard: int) -> None:
    """State is first written after a first checkpoint, so state without one means that it was lost."""
    places = [place for place in app.places([app.topics.state]) if place[1] in layout.state_partitions(shard)]
    if any(app.ends(places).values()):
        raise remade(app.topics.checkpoints)


def _first_model_id(
    app: Application, layout: Layout, settings: WorkerSettings, first_model: FirstModel | None
) -> str:
    if settings.shard:
        return _model_of_shard_zero(app, layout)
    with ModelTopic(app) as models:
        while (active := models.active()) is None:
            if first_model is None:
                raise BlockBoostError(f"{app.name} has no model yet: pass --model")
            model = first_model(app)
            models.publish(model, "the first, trained from the input")
            models.activate(model.id, "the first, trained from the input", only_if_first=True)
        return active.model


def _model_of_shard_zero(app: Application, layout: Layout) -> str:
    """Shard 0 picks the first model, and cannot change it until every shard is running."""
    with CheckpointReader(app) as reader:
        if (layout.generation, 0) not in reader.read():
            log.info("Waiting for shard 0 to start")
        while (checkpoint := reader.read().get((layout.generation, 0))) is None:
            app.pause(0.2)
        return checkpoint.model
