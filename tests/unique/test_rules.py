import random

import numpy as np
import pyarrow as pa
import pytest

from blockboost.entities.entities import ScoredPairs
from blockboost.options import UniqueOptions
from blockboost.records.batch import identities_of
from blockboost.unique.filtering import DuplicateFilter
from blockboost.unique.values import Values
from tests.unique.oracle import Oracle


def scored(pairs):
    rows, left, probability = zip(*pairs, strict=True) if pairs else [()] * 3
    return ScoredPairs(np.array(rows, int), identities_of(left), np.array(probability, "f4"))


@pytest.mark.parametrize("rule", [{}, {"by": ["a"]}, {"ignore": ["b"]}, {"by": ["a", "c"], "ignore": ["b"]}])
@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_changes_restarts_and_expiries_follows_the_rule(rule, seed):
    named = {f"unique_{name}": fields for name, fields in rule.items()}
    options = UniqueOptions(**named, unique_probability=0.9 if seed % 2 else None)
    rng, duplicates, oracle = random.Random(seed), DuplicateFilter(options), Oracle(**rule)
    latest, times, now, dropped = {}, {}, 0, 0
    for _ in range(150):
        ids, records, pairs, expected = [], [], [], []
        for row in range(rng.randrange(60)):
            now += 1
            id, draw = str(now // 2 - rng.randrange(30)), rng.random()
            record = {
                "a": rng.choice([None, now // 9, now // 9 + 1]),
                "b": rng.randrange(2),
                "c": rng.choice(["", "x"]),
            }
            record = None if draw < 0.1 else latest.get(id) or record if draw < 0.4 else record
            near = [other for other in [str(now // 2 - rng.randrange(30))] if other != id and draw > 0.8]
            pairs += [(row, other, 0.9) for other in near] + [(row, str(now // 2), 0.89)]
            expected.append(oracle.judge(id, record, near * (seed % 2)) if record else oracle.forget(id))
            ids.append(id)
            records.append(record)
            latest[id], times[id] = record, now
        filtered = duplicates.apply(
            identities_of(ids),
            Values.of([record or {} for record in records]),
            scored(pairs),
            deletes=np.array([record is None for record in records], bool),
            times=np.arange(now - len(ids), now) + 1,
        )
        assert filtered.unique.tolist() == [outcome is None for outcome in expected]
        for drop in filtered.dropped.to_pylist():
            assert drop["rule"] == expected[drop["row"]][0]
            assert drop["duplicate_of"] in expected[drop["row"]][1]
        dropped += len(filtered.dropped)
        if rng.random() < 0.2:
            duplicates.kept.expire(now - 40)
            for id in [id for id in times if times[id] < now - 40]:
                oracle.forget(id)
                del times[id]
        if rng.random() < 0.02:
            known, old, duplicates = identities_of(times), duplicates, DuplicateFilter(options)
            duplicates.kept.load(known, old.kept.saved_of(known), np.array(list(times.values())))
    assert dropped > 300


def test_memory_follows_the_live_records():
    duplicates = DuplicateFilter(UniqueOptions())
    for start in range(0, 50_000, 500):
        numbers = np.arange(start, start + 500)
        values = Values.of(pa.table({"n": numbers}))
        assert duplicates.apply(identities_of(numbers.tolist()), values, times=numbers).unique.all()
        duplicates.kept.expire(start)
    assert len(duplicates.kept._identities) < 3000
    assert not duplicates.apply(identities_of(["new"]), Values.of([{"n": 49_999}])).unique.any()


@pytest.mark.parametrize(
    ("probability", "unique"), [(0.9, [True, True, False, False]), (None, [True] * 3 + [False])]
)
def test_verdicts_stand_in_for_a_probability_but_never_save_a_copy(probability, unique):
    duplicates = DuplicateFilter(UniqueOptions(unique_probability=probability))
    a, b, c, d = identities_of(list("abcd")).to_pylist()
    duplicates.apply_verdicts({(a, b): False, (a, c): True, (a, d): False})
    values = Values.of([{"n": n} for n in (1, 2, 3, 1)])
    assert (
        duplicates.apply(identities_of(list("abcd")), values, scored([(1, "a", 1)])).unique.tolist() == unique
    )


@pytest.mark.parametrize("ids", [list("abcde"), list("aaaaa")])
def test_under_a_window_only_a_record_that_is_near_in_time_is_an_original(ids):
    times, values = np.array([0, 500, 590, 1200, 1100]), Values.of([{"job": "backup"}] * 5)
    filtered = DuplicateFilter(UniqueOptions()).apply(identities_of(ids), values, times=times, window=100)
    assert filtered.unique.tolist() == [True, True, False, True, False]
