"""Shards must all change model at one place in the journal. Shard 0 marks that place."""

import time

from blockboost_worker.kafka.application import Application
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.own_topics.layouts import write_marker
from blockboost_worker.stored.journal import Switch
from blockboost_worker.stored.layout import Layout
from blockboost_worker.stored.models import Activation

_REPEAT_SECONDS = 30.0


class SwitchMarker:
    def __init__(self, app: Application, layout: Layout, checkpoints: CheckpointReader) -> None:
        self._app, self._layout, self._checkpoints = app, layout, checkpoints
        self._marked: tuple[Activation | None, float] = None, 0

    def write_when_ready(self, active: Activation) -> None:
        """Once every shard's checkpoint says that it has built the active model's index."""
        shards, (marked, when) = self._layout.checkpoints_in(self._checkpoints.read()), self._marked
        if all(checkpoint and checkpoint.ready == active.model for checkpoint in shards) and (
            marked != active or time.monotonic() - when > _REPEAT_SECONDS
        ):
            write_marker(self._app, Switch(active.model))
            self._marked = active, time.monotonic()
