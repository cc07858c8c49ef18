"""Signs that a model has aged: the index's recall against an exact scan, bit balance and missing fields."""

import time

import numpy as np

from blockboost.kernels.arrow import as_list, as_numpy
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.timers import Every
from blockboost_worker.stream.engine import Applied, Engine

_SAMPLE_CODES = 2_000
_CODES_PER_BATCH = 200
_RECENT_PAIRS = 1_000
_MIN_REST_SECONDS = 0.02


class DriftMonitor:
    """Runs between batches. Scans take `time_share` of the time, so they thin out as the index grows."""

    def __init__(self, engine: Engine, time_share: float) -> None:
        self._engine = engine
        self._time_share = time_share
        self._random = np.random.default_rng()
        self._next_scan = 0.0
        self._within_delta = self._found = 0.0
        self._sample = np.empty((0, engine.model.width), np.uint64)
        self._unsampled: list[np.ndarray] = []
        self._every_second = Every(1)
        metrics.TRAINED_BIT_BALANCE.set(engine.model.summary.bit_balance)
        metrics.MISSING_SHARE.clear()
        metrics.TRAINED_MISSING_SHARE.clear()
        for field, share in engine.model.summary.missing_share.items():
            metrics.TRAINED_MISSING_SHARE.labels(field).set(share)

    def observe(self, applied: Applied) -> None:
        live = np.flatnonzero(~as_numpy(applied.stored.rows["delete"]))
        if not len(live):
            return
        codes = applied.stored.codes_of(self._engine.model)
        self._unsampled.append(codes[live[:: 1 + len(live) // _CODES_PER_BATCH]])
        if self._every_second.due() or not len(self._sample):
            self._describe_sample()
        if self._time_share and time.monotonic() >= self._next_scan:
            row = int(self._random.choice(live))
            started = time.thread_time()
            rows = applied.stored.rows
            self._scan(rows["identity"][row].as_py(), codes[[row]], as_numpy(rows["time"])[[row]])
            rest = (time.thread_time() - started) / self._time_share
            self._next_scan = time.monotonic() + max(rest, _MIN_REST_SECONDS)

    def _describe_sample(self) -> None:
        self._sample = np.concatenate([self._sample, *self._unsampled])[-_SAMPLE_CODES:]
        self._unsampled.clear()
        metrics.BIT_BALANCE.set(self._engine.model.bit_balance(self._sample))
        for field, share in self._engine.model.missing_share(self._sample).items():
            metrics.MISSING_SHARE.labels(field).set(share)

    def _scan(self, identity: str, code: np.ndarray, event_time: np.ndarray) -> None:
        search = self._engine.index.search
        exact = set(as_list(search(code, times=event_time, exact=True).left)) - {identity}
        if not exact:
            return
        found = exact.intersection(as_list(search(code, times=event_time).left))
        metrics.SCANNED_PAIRS.inc(len(exact))
        metrics.SCANNED_PAIRS_FOUND.inc(len(found))
        kept = (1 - 1 / _RECENT_PAIRS) ** len(exact)
        self._within_delta = self._within_delta * kept + len(exact)
        self._found = self._found * kept + len(found)
        metrics.INDEX_RECALL.set(self._found / self._within_delta)
