import numpy as np
import pytest
from prometheus_client import CollectorRegistry, Histogram

from blockboost_worker.runtime.distribution import Distribution


def test_it_counts_as_the_clients_own_histogram_does():
    bounds, ours, theirs = (0, 0.25, 0.5, 2), CollectorRegistry(), CollectorRegistry()
    distribution, histogram = (
        Distribution("d", "", bounds, ours),
        Histogram("d", "", buckets=bounds, registry=theirs),
    )
    values = np.append(np.random.default_rng(0).exponential(size=500), bounds)
    for batch in (values[:100], values[:0], values[100:]):
        distribution.observe(batch)
    for value in values:
        histogram.observe(value)
    (family,) = ours.collect()
    assert len(family.samples) == len(bounds) + 3
    for sample in family.samples:
        assert sample.value == pytest.approx(theirs.get_sample_value(sample.name, sample.labels))
