"""A worker's slow questions to Kafka, asked on a thread of their own so that batches never wait for them."""

import contextlib
import threading
import time
from dataclasses import dataclass

from blockboost import Model
from blockboost.errors import BlockBoostError
from blockboost_worker import metrics
from blockboost_worker.stream.application import Application, TopicFacts
from blockboost_worker.stream.checkpoint import CheckpointReader
from blockboost_worker.stream.journal import SwitchMarker, write_marker
from blockboost_worker.stream.layout import Layout
from blockboost_worker.stream.models import Activation, ModelTopic
from blockboost_worker.stream.pacing import Every
from blockboost_worker.stream.settings import WorkerSettings

_LOOK_SECONDS = 0.5
_TOPIC_CHECK_SECONDS = 5.0
_MARKER_REPEAT_SECONDS = 30.0
_CLOSE_SECONDS = 2.0


@dataclass(frozen=True)
class Offer:
    activation: Activation
    model: Model | str
    """The model, or why it cannot be loaded."""


class Watcher:
    """Notices an activated model and an owned topic made again. In shard 0 it also calls the switch."""

    def __init__(
        self, app: Application, settings: WorkerSettings, layout: Layout, facts: dict[str, TopicFacts]
    ) -> None:
        self._app = app
        self._settings = settings
        self._layout = layout
        self._calls_switch = bool(layout.shards) and settings.shard == 0
        self._facts = facts
        self._called: tuple[Activation, float] | None = None
        self._closed = threading.Event()
        self._failure: BaseException | None = None
        self._offer: Offer | None = None
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def offer(self) -> Offer | None:
        """The active model, as the same object until another activation. Raises what the thread has met."""
        if self._failure:
            raise self._failure
        return self._offer

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        topic_check = Every(_TOPIC_CHECK_SECONDS)
        try:
            with contextlib.ExitStack() as stack:
                models = stack.enter_context(ModelTopic(self._app))
                checkpoints = stack.enter_context(CheckpointReader(self._app)) if self._calls_switch else None
                while not self._closed.is_set():
                    self._look(models)
                    if checkpoints:
                        self._call_switch(checkpoints)
                    if topic_check.due():
                        self._check_topics()
                    self._closed.wait(_LOOK_SECONDS)
        except BaseException as failure:
            self._failure = failure

    def _look(self, models: ModelTopic) -> None:
        active = models.active()
        if active is None or (self._offer and self._offer.activation == active):
            return
        metrics.note_publications({id: each.time for id, each in models.publications().items()})
        try:
            model = models.load(active.model)
            check_fit(model, self._settings)
            self._offer = Offer(active, model)
        except BlockBoostError as error:
            self._offer = Offer(active, str(error))

    def _call_switch(self, reader: CheckpointReader) -> None:
        checkpoints = reader.read()
        if self._offer is None:
            return
        active = self._offer.activation
        shards = [checkpoints.get((self._layout.generation, shard)) for shard in range(self._layout.workers)]
        if not all(checkpoint and checkpoint.ready == active.model for checkpoint in shards):
            return
        now = time.monotonic()
        if not self._called or self._called[0] != active or now - self._called[1] > _MARKER_REPEAT_SECONDS:
            write_marker(self._app, SwitchMarker(active.model))
            self._called = (active, now)

    def _check_topics(self) -> None:
        for topic, facts in self._app.describe(self._facts).items():
            if facts.id != self._facts[topic].id:
                raise remade(topic)


def check_fit(model: Model, settings: WorkerSettings) -> None:
    """A mismatch here would silently lose every pair within a source."""
    if model.link and not settings.links_sources:
        raise BlockBoostError(f"the model {model.id} pairs only across sources: pass --link or --across")
    if settings.links_sources and not model.link:
        raise BlockBoostError(f"the model {model.id} pairs within sources too: train it with --link")


def remade(topic: str) -> BlockBoostError:
    return BlockBoostError(
        f"the topic {topic} was deleted and made again, so what it held is lost: "
        "start a new application with another --name"
    )
