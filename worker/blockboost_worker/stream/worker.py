"""The worker's loop. A single worker and a shard differ only in where their batches come from.

Three threads overlap: one reads, decodes and hashes, this one probes, and one commits.
"""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import numpy as np

from blockboost import BlockBoostError, Index, Model
from blockboost.kernels.arrow import as_numpy
from blockboost_worker.input.batches import Batch, InputBatches, JournalBatches
from blockboost_worker.input.prefetcher import Prefetcher
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.topics import ensure_topics, owned_topics, recreated_error
from blockboost_worker.kafka.transactions import Committer
from blockboost_worker.kafka.writes import Write
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.own_topics.layouts import join_layout
from blockboost_worker.own_topics.models import load_model
from blockboost_worker.own_topics.state import read_older_state
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.memory import MemoryBudget, OverBudget
from blockboost_worker.runtime.service import HEARTBEAT_SECONDS, Service, Stopped
from blockboost_worker.runtime.timers import Every
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.settings.durations import milliseconds
from blockboost_worker.stored.checkpoint import CHECKPOINT, checkpoint_key
from blockboost_worker.stored.journal import Reshard, Switch
from blockboost_worker.stored.models import Activation
from blockboost_worker.stored.state import StateRows
from blockboost_worker.stream.applier import Applier
from blockboost_worker.stream.batch_writes import BatchWrites
from blockboost_worker.stream.drift import DriftMonitor
from blockboost_worker.stream.engine import Engine
from blockboost_worker.stream.erasure import Eraser
from blockboost_worker.stream.model_watcher import ModelWatcher
from blockboost_worker.stream.restore import restore
from blockboost_worker.stream.startup import FirstModel, check_link_mode, offer_model, starting_checkpoint
from blockboost_worker.stream.state_log import LogWriter
from blockboost_worker.stream.switch import Build, Switcher
from blockboost_worker.stream.switch_marker import SwitchMarker

log = logging.getLogger(__name__)

T = TypeVar("T")

_WAIT_SECONDS = 0.005
_UPKEEP_SECONDS = 0.05
_TOPIC_CHECK_SECONDS = 5.0


class Worker(Service):
    """The single worker or a shard, until stopped or resharded. With no model, it calls `first_model`."""

    def __init__(
        self,
        settings: WorkerSettings,
        stop: threading.Event | None = None,
        embedded: bool = False,
        first_model: FirstModel | None = None,
    ) -> None:
        super().__init__(stop)
        self.settings, self._embedded, self._first_model = settings, embedded, first_model
        self._upkeep, self._topic_check = Every(_UPKEEP_SECONDS), Every(_TOPIC_CHECK_SECONDS)
        self._window = milliseconds(settings.window)
        self._budget = MemoryBudget(settings.memory_budget)
        self._calls: queue.SimpleQueue[tuple[Callable[[Engine], Any], Future]] = queue.SimpleQueue()
        self._switcher = Switcher(self._start_build)

    def between_batches(self, call: Callable[[Engine], T]) -> "Future[T]":
        """From any thread: have the worker's own thread run a short call that only reads the index."""
        answer: Future[T] = Future()
        self._calls.put((call, answer))
        if self.ready.is_set():
            self._batches.interrupt()
        return answer

    def _start(self, stack: contextlib.ExitStack) -> None:
        settings = self.settings
        given = Model.load(settings.model) if settings.model else None
        app = self._app = Application(settings, self.stop, self._embedded)
        app.cluster.describe(settings.input)
        facts = ensure_topics(app, owned_topics(app, journal=bool(settings.shards)))
        self._layout, inherited = join_layout(app, settings)
        if given and settings.shard == 0:
            offer_model(app, settings, given)

        self._committer = Committer(app, checkpoint_key(self._layout.generation, settings.shard))
        stack.callback(self._committer.close)
        claimed = self._committer.claim()
        self._checkpoint = starting_checkpoint(
            app, settings, self._layout, claimed, inherited, self._first_model
        )
        if self._checkpoint.retired:
            raise BlockBoostError(f"{app.name} has been resharded: run it with the new count")
        self._checkpoint.ready = self._checkpoint.refused = None
        self.committed = self._checkpoint.next_sequence
        position = self._checkpoint.position
        model = check_link_mode(load_model(app, self._checkpoint.model), settings)
        if settings.shards:
            self._source: InputBatches | JournalBatches = JournalBatches(app, settings, position)
        else:
            self._source = InputBatches(app, settings, self._layout, model, position)
        self._batches = Prefetcher(self._source)
        stack.callback(self._batches.close)

        self._state = LogWriter(app, self._layout.generation, settings.shard, self._checkpoint.state)
        stack.callback(self._state.close)
        self._heartbeat = Every(HEARTBEAT_SECONDS)
        # The first checkpoint goes alone, so that state without one can only mean that it was lost.
        self._submit([])
        self._committer.drain()
        self._restore(model)
        self._applier = Applier(settings, self._layout, BatchWrites(app.topics, facts), self._state)
        self._eraser = Eraser(app, self._layout, settings.shard, self._checkpoint.state.has_older_state)
        self._topic_ids = {topic: each.id for topic, each in facts.items()}
        self._marker = None
        if settings.shards and settings.shard == 0:
            self._marker = SwitchMarker(app, self._layout, stack.enter_context(CheckpointReader(app)))
        self._watcher = ModelWatcher(app, settings, self._slow_upkeep)
        stack.callback(self._watcher.close)
        stack.callback(self._switcher.cancel)

    def _restore(self, model: Model) -> None:
        checkpoint, started = self._checkpoint, time.monotonic()
        index, doing = Index(model, self._window), f"Building the index of model {model.id}"
        older = partial(read_older_state, self._app, self._layout, self.settings.shard)
        state = self._state.read(doing) if checkpoint.state.complete else older(doing)
        restore(index, state, checkpoint.live_records, self._while_starting)
        if not checkpoint.state.complete:
            self._fill_log(index, older("Copying the live records") if len(index) else ())
        self._use(Engine(model, index))
        seconds = time.monotonic() - started
        log.info("At work with model %s and %d records, restored in %.1f s", model.id, len(index), seconds)

    def _fill_log(self, index: Index, older: Iterable[StateRows]) -> None:
        """The older state is left as it is until the log is complete, so a successor just begins again."""
        self._submit([self._state.start_afresh()])
        for rows in older:
            self._submit([self._state.append(rows.live_in(index))], backlog=True)
            self._while_starting()
        self._checkpoint.state.complete = True
        self._submit([])

    def _while_starting(self, *_: int) -> None:
        self.last_turn = time.monotonic()
        self._budget.check()
        self._committer.check()

    def _turn(self) -> None:
        if self._checkpoint.retired:
            raise Stopped
        self._answer_calls()
        if self._upkeep.due():
            self._committer.check()
            self._check_memory()
            self._follow_models()
            if self._eraser.older_is_erased.is_set():
                self._checkpoint.state.has_older_state = False
            if self._heartbeat.due():
                self._submit([])
        if batch := self._batches.next(_WAIT_SECONDS):
            self._apply(batch)
        elif self._committer.has_rested and (writes := self._clean()):
            self._submit(writes)

    def _finish(self) -> None:
        self._committer.drain()

    def _slow_upkeep(self, active: Activation) -> None:
        """On the watcher's thread."""
        if self._marker:
            self._marker.write_when_ready(active)
        if self._topic_check.due() and (topics := self._app.cluster.recreated(self._topic_ids)):
            raise recreated_error(topics[0])
        self._eraser.step()

    def _clean(self) -> list[Write]:
        return [] if self._switcher.reads_state else self._state.clean(self._engine.index)

    def _apply(self, batch: Batch) -> None:
        checkpoint, frame = self._checkpoint, batch.frame
        before, watermark = checkpoint.position.watermark, batch.position.watermark
        expired_before = watermark - self._window if watermark is not None and watermark != before else None
        writes: list[Write] = []
        if len(frame) or expired_before is not None:
            applied, writes = self._applier.apply(
                self._engine, frame, checkpoint.next_sequence, expired_before
            )
            self._switcher.follow(applied)
            if self._window and before is not None:
                metrics.LATE.inc(int((as_numpy(applied.stored.rows["time"]) < before - self._window).sum()))
        if isinstance(batch.marker, Switch):
            self._switch(batch.marker.model)
        elif isinstance(batch.marker, Reshard) and batch.marker.generation > self._layout.generation:
            log.info("Stopping at the reshard marker; start the new shards")
            checkpoint.retired = True
        checkpoint.position = batch.position
        checkpoint.next_sequence += len(frame)
        backlog = 2 * len(frame) > self.settings.batch_size
        self._submit(writes + self._clean(), as_numpy(frame.rows["time"]), backlog)
        if writes:
            self._drift.observe(applied)

    def _submit(
        self, writes: list[Write], event_times: np.ndarray | None = None, backlog: bool = False
    ) -> None:
        position, sequence = self._checkpoint.position, self._checkpoint.next_sequence

        def on_commit() -> None:
            self.committed = sequence
            self._batches.committed(position)
            if event_times is not None:
                metrics.observe_latency(event_times)

        if self.ready.is_set():
            self._checkpoint.live_records = len(self._engine.index)
        self._committer.submit(writes, CHECKPOINT.pack(self._checkpoint), on_commit, backlog)
        self._heartbeat = Every(HEARTBEAT_SECONDS)

    def _follow_models(self) -> None:
        switcher, checkpoint = self._switcher, self._checkpoint
        switcher.consider(self._watcher.active(), self._engine.model)
        if switcher.ready and not self.settings.shards:
            self._switch(switcher.ready)
            self._submit([])
        elif (switcher.ready, switcher.refused) != (checkpoint.ready, checkpoint.refused):
            checkpoint.ready, checkpoint.refused = switcher.ready, switcher.refused
            self._submit([])

    def _start_build(self, model: Model) -> Build:
        self._committer.drain()
        state = self._state.read(f"Building the index of model {model.id}")
        return Build(Index(model, self._window), state, len(self._engine.index), self._budget)

    def _switch(self, model_id: str) -> None:
        if model_id != self._checkpoint.model:
            self._use(self._switcher.take(model_id, lambda id: load_model(self._app, id)))
            self._checkpoint.model, self._checkpoint.ready, self._checkpoint.refused = model_id, None, None
            log.info("Switched to model %s at sequence %d", model_id, self._checkpoint.next_sequence)

    def _use(self, engine: Engine) -> None:
        self._engine = engine
        self._drift = DriftMonitor(engine, self.settings.recall_time_share)
        metrics.use_model(engine.model.id)
        if isinstance(self._source, InputBatches):
            self._source.decode_for(engine.model)

    def _check_memory(self) -> None:
        metrics.LIVE_RECORDS.set(len(self._engine.index))
        metrics.INDEX_BYTES.set(self._engine.index.nbytes)
        try:
            self._budget.check()
        except OverBudget as error:
            if not self._switcher.building:
                raise
            self._switcher.refuse(str(error))

    def _answer_calls(self) -> None:
        for _ in range(self._calls.qsize()):
            call, answer = self._calls.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(call(self._engine))
                except Exception as error:
                    answer.set_exception(error)
