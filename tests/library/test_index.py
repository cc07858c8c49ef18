"""The index against a plain scan, over random histories of inserts, updates and deletes."""

import random

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from blockboost import BlockBoostError, Index, Model, Outcome, Records
from blockboost.hashing.encoder import bit_keys
from blockboost.kernels import arrow
from blockboost.kernels.code_layout import GROUP, PRESENT, SOURCE
from blockboost.model import planners
from blockboost.model_file.parts import Block, Field, Parts, Plan, Substring, Symbol, View, Vocabulary, Word

VIEWS = [View(tokeniser="bigrams", first=field, last=field) for field in range(3)]
BASE = Model(
    Parts(
        vocabulary=Vocabulary(fields=[Field(name=name, kind="text") for name in "abc"], rare_weight=20),
        words=[
            Word(block=Block(view=view, seed=seed), weight=weight, missing=0.3)
            for view, weight in zip(VIEWS, (5, 3, 2), strict=True)
            for seed in range(3)
        ],
        top=4,
        expect=10**7,
    )
)
LEARNT = Plan(
    planner="learnt",
    cap=3,
    substrings=[
        Substring(symbols=[Symbol(view=view, number=number)]) for view in VIEWS for number in (0, 17)
    ],
)
seeded = settings(max_examples=12, deadline=None, derandomize=True, database=None)


def history(model, seed, count=400):
    """Few ids and few values, so that updates, resends, ties and hot buckets are all common."""
    rng = random.Random(seed)
    stems = ["".join(rng.choices("abcdefgh", k=24)) for _ in range(4)]

    def value():
        return rng.choice(stems)[: rng.choice([0, 22, 23, 24, 24, 24, 24])]

    pool = [{name: value() for name in "abc"} for _ in range(25)]
    rows = [
        rng.choice(pool) | {"id": (id := rng.randrange(90)), "source": id % 2, "tenant": id % 5 == 0}
        for _ in range(count)
    ]
    records = Records.from_table(rows, link="source", scope="tenant")
    deletes = np.array([rng.random() < 0.2 for _ in rows])
    return (
        records.identities(),
        model.encode(records),
        deletes,
        np.array([row + rng.randrange(60) for row in range(count)]),
    )


def bit_distance(model, left, right):
    """Equation 4, bit by bit."""
    present, total = int(left[model.metric.stored + PRESENT] & right[model.metric.stored + PRESENT]), 0
    for number, word in enumerate(model.parts.words):
        differing = int(left[number] ^ right[number]).bit_count()
        total += word.weight * differing if present >> number & 1 else round(word.weight * 64 * word.missing)
    return 2 * total / sum(64 * word.weight for word in model.parts.words)


def visited(model, code, live):
    """Under a learnt plan, the newest few with each of the code's keys."""
    found = set()
    for table, key in enumerate(code[model.metric.stored :].view(np.uint32)):
        sharing = [
            name
            for name, (_, other) in live.items()
            if key and other[model.metric.stored :].view(np.uint32)[table] == key
        ]
        found.update(sharing[-model.parts.plan.cap :])
    return found


def scan(model, identities, codes, deletes, times, window=0):
    live, outcomes, pairs, stored = {}, [], [], model.metric.stored
    for row, (name, code) in enumerate(zip(identities.to_pylist(), codes, strict=True)):
        old = live.pop(name, None)
        same = old is not None and np.array_equal(old[1][:stored], code[:stored])
        outcomes.append(
            Outcome.DELETED
            if deletes[row]
            else Outcome.UNCHANGED
            if same
            else Outcome.UPDATED
            if old
            else Outcome.NEW
        )
        if outcomes[-1] in (Outcome.NEW, Outcome.UPDATED):
            names = visited(model, code, live) if model.parts.plan.planner == "learnt" else live
            near = sorted(
                (distance, -then, other)
                for other, (then, theirs) in ((other, live[other]) for other in names)
                if code[stored + PRESENT]
                and theirs[stored + PRESENT]
                and code[stored + GROUP] == theirs[stored + GROUP]
                and not (model.link and code[stored + SOURCE] == theirs[stored + SOURCE])
                and not (window and abs(times[row] - times[then]) > window)
                and (distance := bit_distance(model, code, theirs)) <= model.delta
            )
            pairs += [
                (row, other, np.float32(distance))
                for distance, _, other in near[: None if old else model.top]
            ]
        if not deletes[row]:
            live[name] = row, code
    return outcomes, pairs


def replay(index, identities, codes, deletes, times, size, start=0, stop=None):
    outcomes, pairs, stop = [], [], stop or len(codes)
    for first in range(start, stop, size):
        some = slice(first, min(stop, first + size))
        changes = index.apply(
            identities[some], codes[some], np.arange(stop)[some], deletes=deletes[some], times=times[some]
        )
        outcomes += changes.outcomes.tolist()
        pairs += zip((first + changes.rows).tolist(), changes.left.to_pylist(), changes.distance, strict=True)
    return outcomes, pairs


@pytest.mark.parametrize(("delta", "has_tables"), [(0.05, True), (0.12, True), (0.7, False)])
@seeded
@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([1, 7, 400]),
    link=st.booleans(),
    window=st.sampled_from([0, 90]),
)
def test_the_pigeonhole_plan_finds_exactly_what_a_scan_does(delta, has_tables, seed, size, link, window):
    model = BASE.with_parts(delta=delta, link=link)
    assert bool(model.parts.plan.substrings) == has_tables
    events = history(model, seed)
    assert replay(Index(model, window), *events, size) == scan(model, *events, window)


@pytest.mark.parametrize("radius", [0, 1, 2])
def test_every_radius_finds_codes_with_any_bits_flipped_up_to_delta(radius):
    metric, limit, rng = BASE.metric, 100 * (radius + 1), np.random.default_rng(radius)
    plan = Plan(substrings=planners._disjoint_substrings(metric, limit, 16, radius))
    assert plan.substrings
    delta = float(metric.distance(np.array(limit + 0.5)))
    model = Model(BASE.parts.model_copy(update={"plan": plan, "delta": delta, "top": 400}))
    codes = np.repeat(model.encode(Records.from_table([dict.fromkeys("abc", "text")])), 120, axis=0)
    keys = codes[:, metric.stored :].view(np.uint32)
    for row in range(120):
        for bit in rng.choice(model.bits, rng.integers(25 * (radius + 1)), replace=False).tolist():
            codes[row, bit // 64] ^= np.uint64(1 << bit % 64)
            for table, substring in enumerate(plan.substrings):
                if bit in substring.bits:
                    keys[row, table] ^= np.uint32(bit_keys(substring)[substring.bits.index(bit)])
    events = arrow.numerals(np.arange(120)), codes, np.zeros(120, bool), np.zeros(120, int)
    expected = scan(model, *events)
    assert len({distance for _, _, distance in expected[1]}) > 5
    assert replay(Index(model), *events, 50) == expected


@seeded
@given(seed=st.integers(0, 10**6), size=st.sampled_from([1, 7, 400]))
def test_a_probe_visits_only_the_newest_live_entries_of_a_hot_bucket(seed, size):
    model = BASE.with_parts(delta=0.7, plan=LEARNT)
    events = history(model, seed)
    assert replay(Index(model), *events, size) == scan(model, *events)


@pytest.mark.parametrize(
    "changes", [{"delta": 0.1}, {"delta": 0.7, "plan": LEARNT}], ids=["pigeonhole", "learnt"]
)
@seeded
@given(seed=st.integers(0, 10**6))
def test_a_restored_index_gives_the_pairs_of_one_that_lived_through_it_all(changes, seed):
    model = BASE.with_parts(**changes)
    identities, codes, deletes, _ = events = history(model, seed, 900)
    lived, restored = Index(model), Index(model)
    replay(lived, *events, 13, stop=700)
    last = {name: row for row, name in enumerate(identities[:700].to_pylist())}
    rows = np.random.default_rng(seed).permutation([row for row in last.values() if not deletes[row]])
    restored.load(identities.take(rows), codes[rows], rows)
    assert len(restored) == len(lived)
    assert replay(restored, *events, 50, start=700) == replay(lived, *events, 9, start=700)


def test_slots_of_replaced_records_are_used_again():
    model = BASE.with_parts(delta=0.1, plan=LEARNT)
    records = Records.from_table([{"a": f"{row * 7919:x}", "b": f"{row * 104729:o}"} for row in range(2000)])
    index, codes, sizes = Index(model), model.encode(records), []
    for turn in range(40):
        for rows in np.arange(2000).reshape(10, -1):
            index.apply(
                records.identities().take(rows), np.roll(codes, turn, axis=0)[rows], 2000 * turn + rows
            )
        sizes.append(index.nbytes)
    assert len(index) == 2000
    assert max(sizes[20:]) < 1.2 * max(sizes[:5])


def test_expiry_removes_the_records_before_a_time_once():
    model = BASE.with_parts(delta=0.1)
    records = Records.from_table([{"id": name, "a": "same", "b": "same", "c": "same"} for name in "wxyz"])
    index, codes = Index(model, window=100), model.encode(records)
    index.apply(records.identities(), codes, np.arange(4), times=[30, 10, 20, 40])
    assert [name[-1] for name in index.expire(30).to_pylist()] == ["x", "y"]
    assert len(index.expire(30)) == 0
    assert [name[-1] for name in index.search(codes[:1]).left.to_pylist()] == ["z", "w"]


def test_input_that_would_corrupt_the_index_is_refused():
    index, names, codes = Index(BASE), arrow.from_texts(["a", "b"]), np.zeros((2, BASE.width), np.uint64)
    with pytest.raises(BlockBoostError, match="must rise"):
        index.apply(names, codes, [5, 5])
    with pytest.raises(BlockBoostError, match="64-bit words"):
        index.apply(names, codes[:, 1:], [1, 2])
    with pytest.raises(BlockBoostError, match="1 identities for 2 codes"):
        index.apply(names[:1], codes, [1, 2])
