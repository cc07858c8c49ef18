import random
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa
import pytest

from blockboost import BlockBoostError, Outcome
from blockboost.entities.entities import Entities, ScoredPairs
from blockboost.unique.kept import SAVED
from blockboost_worker.stored.resolver_state import Loader, to_values
from tests.entities.oracle import batch_groups, partition


class Driver:
    """Feeds hand-made pairs to the engine, and keeps what a reader of its reports would know."""

    def __init__(self):
        self.entities = Entities()
        self.reported, self.log = {}, []
        self.arrivals, self.times, self.pairs, self.verdicts = {}, {}, {}, {}
        self._sequence, self._waiting = 0, []

    def put(self, record, **pairs):
        outcome = Outcome.UPDATED if record in self.arrivals else Outcome.NEW
        self._withdraw(record)
        self.arrivals.setdefault(record, self._sequence)
        self.pairs |= {frozenset((record, other)): probability for other, probability in pairs.items()}
        return self._send(record, outcome, pairs)

    def resend(self, record):
        return self._send(record, Outcome.UNCHANGED, {})

    def delete(self, record):
        self._forget(record)
        return self._send(record, Outcome.DELETED, {})

    def expire(self, before):
        self.flush()
        self.entities.expire(before)
        for record in [record for record in self.arrivals if self.times[record] < before]:
            self._forget(record)

    def judge(self, left, right, match):
        self.flush()
        self.verdicts[frozenset((left, right))] = match
        self.entities.apply_verdicts({(left, right): match})
        return self

    def flush(self):
        waiting, self._waiting = self._waiting, []
        records, outcomes, sequences, found = zip(*waiting, strict=True) if waiting else [()] * 4
        pairs = [(row, *pair) for row, some in enumerate(found) for pair in some.items()]
        rows, left, probability = zip(*pairs, strict=True) if pairs else [()] * 3
        scored = ScoredPairs(np.array(rows, int), pa.array(left, pa.string()), np.array(probability, "f4"))
        identities = pa.array(records, pa.string())
        self.entities.apply(identities, outcomes, sequences, scored, sequences)

    def report(self):
        self.flush()
        entities = self.entities
        slots = entities.regroup()
        gone, moved, changed = (
            entities.identities.take(s).to_pylist() for s in (slots.gone, slots.moved, slots.changed)
        )
        for record in gone:
            del self.reported[record]
        self.reported.update(zip(moved, entities.numbers(slots.moved).tolist(), strict=True))
        self.log += [(record, None) for record in gone]
        self.log += zip(
            changed,
            to_values(entities, slots.changed, np.zeros(len(changed), SAVED)).to_pylist(),
            strict=True,
        )
        return dict(self.reported)

    def groups(self):
        return sorted("".join(sorted(group)) for group in partition(self.report()))

    def restart(self, compacted):
        self.report()
        next_number, self.entities = self.entities.next_number, Entities()
        loader, log = Loader(self.entities), list(dict(self.log).items()) if compacted else self.log
        for start in range(0, len(log), 50):
            records, values = zip(*log[start : start + 50], strict=True)
            loader.add(pa.array(records), pa.array(values, pa.large_binary()))
        loader.finish(next_number)
        self.entities.apply_verdicts({tuple(pair): match for pair, match in self.verdicts.items()})

    def _send(self, record, outcome, pairs):
        self.times[record] = self._sequence
        self._waiting.append((record, outcome, self._sequence, pairs))
        self._sequence += 1
        return self

    def _withdraw(self, record):
        self.pairs = {pair: probability for pair, probability in self.pairs.items() if record not in pair}

    def _forget(self, record):
        self._withdraw(record)
        self.arrivals.pop(record, None)


@pytest.mark.parametrize("with_verdicts", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_changes_gives_the_groups_of_a_batch_computation(seed, with_verdicts):
    rng, driver = random.Random(seed), Driver()
    size = rng.choice([12, 60, 200])
    for step in range(1200):
        number, draw = rng.randrange(size), rng.random()
        record, near = f"r{number}", [f"r{(number + gap) % size}" for gap in (-3, -2, -1, 1, 2, 3)]
        if draw < 0.65:
            others = [other for other in near if other in driver.arrivals and rng.random() < 0.6]
            driver.put(record, **{other: rng.choice([0.3, 0.5, 0.6, 0.6, 0.8, 0.9, 1]) for other in others})
        elif draw < 0.8:
            driver.delete(record)
        elif draw < 0.9 and record in driver.arrivals:
            driver.resend(record)
        elif draw > 0.995:
            driver.expire(step - 150)
        elif draw > 0.985:
            driver.restart(compacted=rng.random() < 0.5)
        elif draw > 0.93 and with_verdicts:
            driver.judge(record, rng.choice(near), rng.choice([True, False, None]))
        if rng.random() < 0.1:
            assert partition(driver.report()) == batch_groups(driver.arrivals, driver.pairs, driver.verdicts)
            assert len(driver.entities) == len(driver.arrivals)


def test_the_oldest_id_survives_a_merge():
    driver = Driver().put("a").put("b").put("c", b=1).put("d", b=1)
    assert driver.report() == {"a": 1, "b": 2, "c": 2, "d": 2}
    assert set(driver.put("e", d=1, a=1).report().values()) == {1}


def test_the_largest_part_of_a_split_keeps_the_id_and_no_id_is_used_again():
    driver = Driver().put("a").put("b", a=1).put("c", b=1).put("d", c=1)
    driver.report()
    assert driver.delete("b").report() == {"a": 2, "c": 1, "d": 1}
    assert driver.put("c").report() == {"a": 2, "c": 1, "d": 3}
    assert driver.delete("a").put("a").report()["a"] == 4


def test_an_update_that_keeps_its_pairs_moves_nothing():
    driver = Driver().put("a").put("b", a=1)
    driver.report()
    driver.put("a", b=0.95).flush()
    assert not len(driver.entities.regroup().moved)


def test_weak_links_chain_no_strangers():
    chain, hub = Driver().put("0"), Driver()
    for left, right in pairwise(map(str, range(300))):
        chain.put(right, **{left: 0.85})
        hub.put(left)
    hub.put("vague", **dict.fromkeys(hub.arrivals, 0.85))
    assert max(map(len, partition(chain.report()) | partition(hub.report()))) == 2


def test_one_weak_link_joins_no_two_entities_but_many_do():
    driver = Driver().put("a").put("b", a=1).put("c", a=0.8).put("d", c=1)
    assert driver.groups() == ["ab", "cd"]
    assert driver.put("d", c=1, a=0.6, b=0.6).groups() == ["abcd"]


def test_verdicts_outlast_updates_and_deletes_until_they_are_taken_back():
    driver = Driver().put("a").put("b", a=1).put("c", a=0.95, b=0.95).put("z")
    assert driver.judge("a", "b", False).judge("b", "z", True).groups() == ["ac", "bz"]
    assert driver.delete("b").groups() == ["ac", "z"]
    assert driver.put("b", a=1, c=0.9).put("z").groups() == ["ac", "bz"]
    assert driver.judge("b", "a", None).groups() == ["abcz"]


def test_a_non_match_outranks_a_chain_of_matches():
    driver = Driver().put("a").put("b").put("c")
    for left, right in combinations("abc", 2):
        driver.judge(left, right, (left, right) != ("a", "c"))
    assert driver.groups() == ["ab", "c"]


def test_memory_follows_the_live_records():
    driver = Driver()
    for number in range(2000):
        driver.put(f"r{number}", **({f"r{number - 1}": 1} if number else {}))
        if number % 20 == 0:
            driver.expire(number - 40)
            driver.report()
    assert len(driver.entities.identities) < 150
    assert set(driver.report().values()) == {1}


@pytest.mark.parametrize("value", [b"\x01short", b"\x03" + bytes(72), b"\x01" + bytes(43)])
def test_a_damaged_value_is_refused(value):
    with pytest.raises(BlockBoostError, match="damaged"):
        Loader(Entities()).add(pa.array(["a"]), pa.array([value], pa.large_binary()))
