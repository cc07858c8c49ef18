"""Publishes, loads and activates models."""

import time
import uuid

from blockboost import BlockBoostError, Model
from blockboost.kernels.arrow import in_parts
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import LatestValues
from blockboost_worker.kafka.writes import Write, publish
from blockboost_worker.own_topics.checkpoints import read_checkpoints
from blockboost_worker.stored.models import ACTIVATION, PUBLICATION, Activation, Publication
from blockboost_worker.stored.versioned import MAX_MESSAGE_BYTES

KEPT_MODELS = 20


class ModelTopic(LatestValues):
    """For one thread. Every method reads the topic to its end first; `ensure_topics` creates it."""

    def __init__(self, app: Application) -> None:
        super().__init__(app, app.topics.models)

    def publications(self) -> dict[str, Publication]:
        """The models that can be loaded, by id, oldest first."""
        found = (PUBLICATION.unpack(value) for value in self._under("model/"))
        return {publication.model: publication for publication in found}

    def history(self) -> list[Activation]:
        """Oldest first, so the last is the active model."""
        found = (ACTIVATION.unpack(value) for value in self._under("activation/"))
        return [activation for at, activation in enumerate(found) if not (at and activation.only_if_first)]

    def active(self) -> Activation | None:
        history = self.history()
        return history[-1] if history else None

    def load(self, model_id: str) -> Model:
        publication = self._publication(model_id)
        chunks = [self.values.get(key, b"") for key in _chunk_keys(publication)]
        model = Model.from_bytes(b"".join(chunks))
        if model.id != model_id:
            raise BlockBoostError(f"the model {model_id} is damaged: publish it again")
        return model

    def publish(self, model: Model, note: str = "") -> None:
        """Store a model without activating it. Only the newest `KEPT_MODELS` and those in use are kept."""
        chunks = list(in_parts(model.to_bytes(), MAX_MESSAGE_BYTES))
        publication = Publication(model.id, time.time(), len(chunks), note)
        stale = [key for old in self._stale() if old.model != model.id for key in _keys(old)]
        # The publication goes last, so whoever sees it has all its chunks.
        values = [*[None] * len(stale), *chunks, PUBLICATION.pack(publication)]
        publish(self._app, Write(self._topic, values, [*stale, *_keys(publication)]))

    def activate(self, model_id: str, note: str = "", only_if_first: bool = False) -> None:
        """Running workers notice and switch. With `only_if_first` it is void if any model came before."""
        self._publication(model_id)
        activation = Activation(model_id, time.time(), note, only_if_first)
        publish(
            self._app, Write(self._topic, [ACTIVATION.pack(activation)], [f"activation/{uuid.uuid4().hex}"])
        )

    def _publication(self, model_id: str) -> Publication:
        publication = self.publications().get(model_id)
        if publication is None:
            raise BlockBoostError(f"{self._app.name} has no model {model_id}: see `blockboost model list`")
        return publication

    def _under(self, prefix: str) -> list[bytes]:
        return [value for key, value in self.refresh().items() if key.startswith(prefix)]

    def _stale(self) -> list[Publication]:
        older = list(self.publications().values())[: 1 - KEPT_MODELS]
        if not older:
            return []
        in_use = {activation.model for activation in self.history()[-KEPT_MODELS:]}
        in_use |= {checkpoint.model for checkpoint in read_checkpoints(self._app)}
        return [publication for publication in older if publication.model not in in_use]


def _chunk_keys(publication: Publication) -> list[str]:
    return [f"chunk/{publication.model}/{number}" for number in range(publication.chunks)]


def _keys(publication: Publication) -> list[str]:
    return [*_chunk_keys(publication), f"model/{publication.model}"]


def load_model(app: Application, model_id: str) -> Model:
    with ModelTopic(app) as models:
        return models.load(model_id)
