import pytest

from tests.kafka.registry import SchemaRegistry


@pytest.fixture
def registry():
    with SchemaRegistry() as server:
        yield server
