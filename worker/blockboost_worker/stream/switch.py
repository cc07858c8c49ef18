"""A new model without a gap: its index is built in the background and takes over between two batches."""

import logging
import queue
import threading
from collections.abc import Callable, Iterable

from blockboost import BlockBoostError, Index, Model
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.memory import MemoryBudget
from blockboost_worker.stored.state import StateRows
from blockboost_worker.stream.engine import Applied, Engine
from blockboost_worker.stream.model_watcher import ActiveModel
from blockboost_worker.stream.restore import restore

log = logging.getLogger(__name__)

_MIN_EVIDENCE = 0.5
_MIN_SAMPLE = 50
_CANCEL_SECONDS = 2.0


class _Cancelled(Exception):
    pass


class Build:
    """Reads the state as it was at one moment, then follows the live batches from there, inserting only."""

    def __init__(self, index: Index, state: Iterable[StateRows], expected: int, budget: MemoryBudget) -> None:
        self.model, self._engine = index.model, Engine(index.model, index)
        self.failure: BaseException | None = None
        self.caught_up = threading.Event()
        self.records = self.with_evidence = 0
        self._budget = budget
        self._waiting: queue.SimpleQueue[Applied | None] = queue.SimpleQueue()
        self._cancelled = False
        self._thread = threading.Thread(target=self._run, args=(state, expected), name="builder", daemon=True)
        self._thread.start()

    def follow(self, applied: Applied) -> None:
        self._waiting.put(applied)

    def finish(self) -> Engine:
        """Wait for the batches given so far."""
        self._waiting.put(None)
        self._thread.join()
        if self.failure:
            raise self.failure
        return self._engine

    def cancel(self) -> None:
        """Returns once the index can be freed, unless the thread is waiting for Kafka."""
        self._cancelled = True
        self._waiting.put(None)
        self._thread.join(_CANCEL_SECONDS)

    def _run(self, state: Iterable[StateRows], expected: int) -> None:
        try:
            restore(self._engine.index, state, expected, self._count, hashing_threads=1)
            while not self._cancelled:
                if self._waiting.empty():
                    self.caught_up.set()
                if (applied := self._waiting.get()) is None:
                    return
                self._replay(applied)
        except _Cancelled:
            pass
        except BaseException as failure:
            # A traceback would keep the half-built index alive.
            self.failure = failure.with_traceback(None) if isinstance(failure, BlockBoostError) else failure

    def _count(self, records: int, with_evidence: int) -> None:
        if self._cancelled:
            raise _Cancelled
        self._budget.check()
        self.records += records
        self.with_evidence += with_evidence

    def _replay(self, applied: Applied) -> None:
        if len(applied.stored):
            self._engine.apply(applied.stored, applied.sequences, owned=None, probe=False)
        if applied.expired_before is not None:
            self._engine.index.expire(applied.expired_before)


class Switcher:
    """Keeps a build going for the active model. It is used on the worker's own thread."""

    def __init__(self, start_build: Callable[[Model], Build]) -> None:
        self._start_build = start_build
        self._active: ActiveModel | None = None
        self._build: Build | None = None
        self.refused: tuple[str, str] | None = None

    @property
    def ready(self) -> str | None:
        """The model that can be switched to with no wait."""
        build = self._build
        return build.model.id if build and build.caught_up.is_set() and not _unfitness(build) else None

    def consider(self, active: ActiveModel | None, current: Model) -> None:
        if active is not None and active is not self._active:
            self.cancel()
            self._active, self.refused = active, None
            if isinstance(active.model, str):
                self.refuse(active.model)
            elif active.model.id != current.id:
                log.info("Building the index of model %s in the background", active.model.id)
                self._build = self._start_build(active.model)
        build = self._build
        if build and isinstance(build.failure, BlockBoostError):
            self.refuse(str(build.failure))
        elif build and build.failure:
            raise build.failure
        elif build and build.caught_up.is_set() and (reason := _unfitness(build)):
            self.refuse(reason)

    def follow(self, applied: Applied) -> None:
        if self._build:
            self._build.follow(applied)

    def take(self, model_id: str, load: Callable[[str], Model]) -> Engine:
        """The engine of a model. If none is ready, as in a shard that has just restarted, it is built now."""
        if self._build is None or self._build.model.id != model_id:
            self.cancel()
            # The active model is looked at again, in case it is not this model.
            self._active = None
            self._build = self._start_build(load(model_id))
        build, self._build = self._build, None
        return build.finish()

    def refuse(self, reason: str) -> None:
        assert self._active is not None
        self.cancel()
        self.refused = (self._active.activation.model, reason)
        metrics.MODELS_REFUSED.inc()
        log.error("Refusing model %s, and going on with the old one: %s", *self.refused)

    @property
    def building(self) -> bool:
        return self._build is not None

    @property
    def reads_state(self) -> bool:
        return self._build is not None and not self._build.caught_up.is_set()

    def cancel(self) -> None:
        if self._build:
            self._build.cancel()
            self._build = None


def _unfitness(build: Build) -> str | None:
    if build.records >= _MIN_SAMPLE and build.with_evidence < _MIN_EVIDENCE * build.records:
        return f"only {build.with_evidence / build.records:.0%} of the live records have enough values for it"
    return None
