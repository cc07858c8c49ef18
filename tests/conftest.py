"""Fixtures for what lives outside the process: Apache Kafka and the labelled data sets."""

import contextlib
import uuid
from pathlib import Path

import pytest

from tests.kafka import java
from tests.kafka.broker import Cluster
from tests.requirements import skip_if


@pytest.fixture(scope="session")
def shared_data():
    """The folder of labelled data sets beside the checkout."""
    folder = Path(__file__).absolute().parents[2] / "shared" / "data"
    skip_if(not folder.is_dir() and "the labelled data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """One broker for all tests. Name topics with `unique`, and never kill it: use `start_kafka` for that."""
    skip_if(java.missing_tool())
    with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture
def start_kafka(tmp_path_factory):
    """Starts a cluster of this test's own, given `Cluster`'s options."""
    skip_if(java.missing_tool())
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Cluster(tmp_path_factory.mktemp("kafka"), **options))


@pytest.fixture
def unique():
    """Makes a name that no other test uses: `unique("contacts")`."""
    suffix = uuid.uuid4().hex[:8]
    return lambda name: f"{name}-{suffix}"
