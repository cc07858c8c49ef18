"""Notices when a model is activated. Kafka is asked on a thread of its own, so that batches never wait."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from blockboost import BlockBoostError, Model
from blockboost_worker.kafka.application import Application
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.runtime import metrics
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.stored.models import Activation
from blockboost_worker.stream.startup import check_link_mode

_LOOK_SECONDS = 0.5
_CLOSE_SECONDS = 2.0


@dataclass(frozen=True)
class ActiveModel:
    activation: Activation
    model: Model | str
    """The model, or why this worker cannot use it."""


class ModelWatcher:
    def __init__(
        self, app: Application, settings: WorkerSettings, after_look: Callable[[Activation], None]
    ) -> None:
        """`after_look` runs on the watcher's thread, so it too may wait for Kafka."""
        self._app, self._settings, self._after_look = app, settings, after_look
        self._closed = threading.Event()
        self._failure: BaseException | None = None
        self._active: ActiveModel | None = None
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def active(self) -> ActiveModel | None:
        """The same object until another activation. Raises what the thread has raised."""
        if self._failure:
            raise self._failure
        return self._active

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        try:
            with ModelTopic(self._app) as models:
                while not self._closed.is_set():
                    if activation := models.active():
                        if not self._active or self._active.activation != activation:
                            self._active = ActiveModel(activation, self._load(models, activation.model))
                        self._after_look(activation)
                    self._closed.wait(_LOOK_SECONDS)
        except BaseException as failure:
            self._failure = failure

    def _load(self, models: ModelTopic, model_id: str) -> Model | str:
        metrics.note_publications({id: each.time for id, each in models.publications().items()})
        try:
            return check_link_mode(models.load(model_id), self._settings)
        except BlockBoostError as error:
            return str(error)
