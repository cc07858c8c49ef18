import pytest

from blockboost import train
from blockboost_worker.demo import contacts as generator


@pytest.fixture(scope="session")
def contacts():
    """3,000 made-up contacts and their true pairs."""
    return generator.generate(3000, seed=3)


@pytest.fixture(scope="session")
def model(contacts):
    return train(contacts[0], expect=100_000)
