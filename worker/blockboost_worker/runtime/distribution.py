"""A Prometheus histogram that takes a batch of values at once."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString


class Distribution(Collector):
    """The client's own histogram costs a microsecond a value, which is a good part of a record's budget."""

    def __init__(
        self, name: str, description: str, bounds: Sequence[float], registry: CollectorRegistry = REGISTRY
    ) -> None:
        self._name, self._description = name, description
        self._bounds = np.array([*bounds, np.inf])
        self._counts, self._sum = np.zeros(len(self._bounds), np.int64), 0.0
        self._lock = threading.Lock()
        registry.register(self)

    def observe(self, values: np.ndarray) -> None:
        counts = np.bincount(np.searchsorted(self._bounds, values), minlength=len(self._bounds))
        with self._lock:
            self._counts += counts
            self._sum += float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        with self._lock:
            counts, total = self._counts.cumsum().tolist(), self._sum
        buckets = list(zip(map(floatToGoString, self._bounds), counts, strict=True))
        yield HistogramMetricFamily(self._name, self._description, buckets, total)
