from blockboost_worker.retraining.history import ROLLBACK, lineage, rolled_back
from blockboost_worker.stored.models import Activation


def history(*steps):
    """A capital is a rollback to that model."""
    return [Activation(step.lower(), 0, ROLLBACK if step.isupper() else "") for step in steps]


def test_each_rollback_goes_one_model_further_back():
    assert lineage(history(*"abbcB")) == ["a", "b"]
    assert lineage(history(*"abcBA")) == ["a"]
    assert lineage(history(*"abcBd")) == ["a", "b", "d"]


def test_a_model_is_rolled_back_until_it_is_activated_again():
    assert rolled_back(history(*"abA")) == {"b"}
    assert rolled_back(history(*"abAb")) == set()
