import random

import pytest

import blockboost
from blockboost import BlockBoostError, Resolver
from blockboost_worker.demo import contacts
from tests.entities.oracle import batch_groups, partition


@pytest.fixture(scope="module")
def rows():
    return contacts.generate(2000, seed=1)[0].to_pylist()


@pytest.fixture(scope="module")
def model(rows):
    return blockboost.train(rows, expect=2000)


@pytest.fixture(scope="module")
def person(rows):
    return max(rows, key=lambda row: sum(map(len, row.values())))


def test_entities_follow_inserts_updates_and_deletes(model, rows):
    rng, resolver, arrivals, pairs = random.Random(0), Resolver(model), {}, {}
    for start in range(0, len(rows), 100):
        updates = [rng.choice(rows) | {"id": id} for id in rng.sample(sorted(arrivals), min(start, 10))]
        for batch in (rows[start : start + 100], *([row] for row in updates)):
            found = resolver.add(batch).pairs
            pairs = {pair: p for pair, p in pairs.items() if pair.isdisjoint(found.withdrawn)}
            pairs |= {frozenset((pair.left, pair.right)): pair.probability for pair in found}
            arrivals |= {row["id"]: int(row["id"]) for row in batch}
        gone = rng.sample(sorted(arrivals), 10)
        resolver.delete(gone)
        arrivals = {id: arrival for id, arrival in arrivals.items() if id not in gone}
    entity_of = {row["id"]: row["entity"] for row in resolver.to_arrow().to_pylist()}
    assert partition(entity_of) == batch_groups(arrivals, pairs)
    assert len(set(entity_of.values())) < 0.9 * len(resolver)
    assert all(resolver.entity(id) == entity_of.get(id) for id in map(str, range(200)))


def test_a_change_that_the_model_cannot_see_is_not_a_resend(model, person):
    batch = [person, person, person | {"status": "paid"}, person | {"id": "near copy"}]
    resolver = Resolver(model, unique_probability=0.9)
    assert resolver.add([row | {"status": row.get("status", "")} for row in batch]).unique.tolist() == [
        True,
        False,
        True,
        False,
    ]


def test_a_verdict_splits_an_entity_and_a_look_up_keeps_nothing(model, person):
    resolver = Resolver(model)
    resolver.add([person | {"id": 1}, person | {"id": 2}])
    assert {pair.left for pair in resolver.lookup([person])} == {"1", "2"}
    assert (resolver.entity(1), resolver.entity(2), resolver.entity(person["id"])) == ("e1", "e1", None)
    resolver.judge(1, 2, False)
    assert (resolver.entity(1), resolver.entity(2)) == ("e1", "e2")


def test_mistakes_get_one_clear_line(model):
    with pytest.raises(BlockBoostError, match="unique_probability"):
        Resolver(model, unique_probability=2)
    with pytest.raises(BlockBoostError, match="two different records"):
        Resolver(model).judge(1, "1", True)
