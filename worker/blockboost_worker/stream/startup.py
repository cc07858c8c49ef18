"""A worker's start: its topics, its place in the layout, the take-over of its checkpoint, and its model."""

from collections.abc import Callable

import msgspec

from blockboost import BlockBoostError, Model
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.topics import recreated_error
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.own_topics.state import partitions_of
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.stored.checkpoint import CHECKPOINT, Checkpoint, StateLog
from blockboost_worker.stored.layout import Layout

FirstModel = Callable[[Application], Model]


def offer_model(app: Application, settings: WorkerSettings, model: Model) -> None:
    """Activate the model unless it was active before, so that a restart cannot undo a retraining."""
    check_link_mode(model, settings)
    with ModelTopic(app) as models:
        if all(activation.model != model.id for activation in models.history()):
            models.publish(model, "given to a worker")
            models.activate(model.id, "given to a worker")


def starting_checkpoint(
    app: Application,
    settings: WorkerSettings,
    layout: Layout,
    claimed: bytes | None,
    inherited: Checkpoint | None,
    first_model: FirstModel | None,
) -> Checkpoint:
    """The worker's own last checkpoint, or else that of the generation before, or else a new one."""
    state_id = app.cluster.ids([app.topics.state])[app.topics.state]
    if claimed:
        checkpoint = CHECKPOINT.unpack(claimed)
        if not (checkpoint.next_sequence or layout.shards):
            checkpoint.model = _first_model_id(app, layout, settings, first_model)
    elif inherited:
        checkpoint = msgspec.structs.replace(inherited, retired=False, live_records=0, state=StateLog())
    else:
        _refuse_orphaned_state(app, layout, settings.shard)
        checkpoint = Checkpoint(layout.start, _first_model_id(app, layout, settings, first_model), state_id)
    if checkpoint.state_topic_id != state_id:
        raise recreated_error(app.topics.state)
    return checkpoint


def _refuse_orphaned_state(app: Application, layout: Layout, shard: int) -> None:
    """State is first written after a first checkpoint, so state without one means that it was lost."""
    own = [(app.topics.state, partition) for partition in partitions_of(app, layout.homes(shard))]
    if any(app.cluster.ends(own).values()):
        raise recreated_error(app.topics.checkpoints)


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
        return app.wait_for(
            lambda: reader.read().get((layout.generation, 0)), "Waiting for shard 0 to start"
        ).model


def check_link_mode(model: Model, settings: WorkerSettings) -> Model:
    """Returns the model if it agrees with --link and --across. A mismatch would silently lose pairs."""
    if model.link and not settings.links_sources:
        raise BlockBoostError(f"the model {model.id} pairs only across sources: pass --link or --across")
    if settings.links_sources and not model.link:
        raise BlockBoostError(f"the model {model.id} pairs within sources too: train it with --link")
    return model
