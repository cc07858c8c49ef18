import contextlib

import pytest

import blockboost
from blockboost_worker.demo import contacts
from tests.stream.deployment import Deployment


@pytest.fixture(scope="session")
def model():
    return blockboost.train(contacts.generate(3000, seed=1)[0])


@pytest.fixture(scope="session")
def other_model():
    """Its codes have another width, and it reads other fields."""
    fields = ["first_name", "last_name", "email", "phone", "street"]
    return blockboost.train(contacts.generate(3000, seed=2)[0], fields=fields, bits=512)


@pytest.fixture
def deploy(request, unique, model, tmp_path):
    """Makes an application, on the shared broker unless it is given another."""
    with contextlib.ExitStack() as stack:

        def make(kafka=None, model=model, name="app", **options):
            cluster = kafka or request.getfixturevalue("kafka")
            return stack.enter_context(Deployment(cluster, unique(name), model, tmp_path, **options))

        yield make
