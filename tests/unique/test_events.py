"""Event streams of many shapes: what is dropped, what is paired, and what is advised."""

import random
import uuid
from datetime import datetime, timedelta

import numpy as np
import pytest

from benchmarks import orders
from benchmarks.event_streams import BODIES, Shape, advice_for, generate, likely_retries, options_in
from blockboost import Records, Resolver, UniqueFilter, train
from blockboost.retries.advice import Advisor
from blockboost_worker.demo import contacts

STAMPS = [
    ("uuid", "iso", ()),
    ("uuid", "epoch", ("logged",)),
    ("serial", "iso", ("ref", "logged")),
    (None, "iso", ("logged",)),
    ("cased", None, ()),
    ("uuid", "iso", ("logged", "attempt")),
]
SHAPES = [Shape(body, *stamps) for body in BODIES for stamps in STAMPS]
START = datetime(2026, 2, 3)


def split(stream):
    events, retries = zip(*stream, strict=True)
    return list(events), np.array(retries)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_only_retries_pair_even_if_training_saw_none(shape):
    events, retries = split(generate(shape, 1500))
    for seen in (events, split(generate(shape, 1000, seed=1, retries=0))[0]):
        model = train(seen)
        assert model.summary.treated_as == "events"
        assert np.array_equal(likely_retries(model, events), retries)


@pytest.mark.parametrize("shape", [*SHAPES, Shape("parcels", changes=("logged", "gateway"))], ids=str)
def test_defaults_lose_no_event_and_the_advice_drops_just_the_retries(shape):
    events, retries = split(generate(shape, 1500))
    assert np.array_equal(UniqueFilter().add(events).unique, ~retries | bool(shape.changes))
    advice = advice_for(events)
    assert bool(advice) == bool(shape.changes)
    assert all(line.startswith(f"{retries.sum()} records") for line in advice)
    assert np.array_equal(UniqueFilter(**options_in(advice)).add(events).unique, ~retries)
    assert not advice_for(split(generate(shape, 1500, retries=0))[0])


def double_clicks(rng, seconds_apart):
    now = 0
    while True:
        now += rng.expovariate(1 / seconds_apart)
        click = {"user": f"u{rng.randrange(200)}", "page": f"/{rng.randrange(9)}"}
        for _ in range(rng.choice([1, 1, 1, 2])):
            now += rng.random() / 2
            yield {"ref": uuid.uuid4().hex, "at": str(START + timedelta(seconds=int(now)))} | click


def short_sessions(rng):
    for second in range(10**6):
        session = {"session": uuid.uuid4().hex, "began": str(START + timedelta(seconds=5 * second))}
        for step in range(rng.choice([1, 1, 1, 3])):
            at = str(START + timedelta(seconds=5 * second + step + rng.random()))
            yield {"ref": uuid.uuid4().hex, "at": at, "page": rng.choice(["/", "/", "/a"])} | session


def order_lines(rng):
    for second in range(10**6):
        order = {"order": uuid.uuid4().hex, "at": str(START + timedelta(seconds=second + rng.random()))}
        for line in range(1 + (rng.random() < 0.1)):
            yield order | {"line": line + 1, "sku": f"S{rng.randrange(9)}"}


def second_payments(rng):
    for second in range(10**6):
        order = {"order": uuid.uuid4().hex, "cents": rng.randrange(5000)}
        for tries in range(1 + (rng.random() < 0.1)):
            yield {
                "ref": uuid.uuid4().hex,
                "at": str(START + timedelta(seconds=second + tries / 3 + 0.01)),
            } | order


def tickets(rng):
    for second in range(10**6):
        purchase = {"at": str(START + timedelta(seconds=second + rng.random())), "show": rng.randrange(9)}
        for _ in range(1 + (rng.random() < 0.1)):
            yield {"ticket": uuid.uuid4().hex} | purchase


def wide_ledger(rng):
    for second in range(10**6):
        entry = {"at": str(START + timedelta(seconds=second + 0.5))} | {
            f"n{n}": rng.randrange(50) for n in range(70)
        }
        yield from (entry | {"side": side} for side in ("debit", "credit"))


def failed_jobs(rng):
    for second in range(10**6):
        job = {
            "job": uuid.uuid4().hex,
            "at": str(START + timedelta(seconds=second + 0.5)),
            "queue": rng.choice("ab"),
        }
        yield from [job, job | {"error": "late"}][: 1 + (rng.random() < 0.05)]


def log_lines(rng):
    for second in range(10**6):
        text = rng.choice([f"job {rng.randrange(9999)} has ended", "cache miss"])
        yield {
            "at": str(START + timedelta(seconds=second + rng.random())),
            "host": rng.choice("ab"),
            "text": text,
        }


@pytest.mark.parametrize(
    "stream",
    [
        lambda rng: double_clicks(rng, 0.1),
        lambda rng: double_clicks(rng, 30),
        short_sessions,
        order_lines,
        log_lines,
        second_payments,
        tickets,
        wide_ledger,
        failed_jobs,
    ],
    ids=lambda stream: stream.__name__,
)
def test_events_that_look_like_retries_get_no_pair_and_no_advice(stream):
    events = [event for event, _ in zip(stream(random.Random(0)), range(3000), strict=False)]
    assert not advice_for(events)
    assert not likely_retries(train(events), events).any()


def test_a_probability_drops_retries_that_change_case_and_lose_fields():
    events, retries = split(orders.generate(5000, seed=1))
    options = {"unique_ignore": ["event_id", "sent_at"]}
    assert UniqueFilter(**options).add(events).unique.sum() > (~retries).sum()
    assert np.array_equal(
        Resolver(train(events), **options, unique_probability=0.999).add(events).unique, ~retries
    )


def test_contacts_with_an_id_and_a_time_are_things_unless_the_user_says_otherwise():
    rows = [
        row | {"uid": str(uuid.uuid4()), "created": str(START + timedelta(seconds=7 * number))}
        for number, row in enumerate(contacts.generate(1000, seed=1)[0].to_pylist())
    ]
    assert train(rows).summary.treated_as == "things"
    assert not advice_for(rows)
    assert not likely_retries(train(rows, treat_as="events"), rows).any()


def test_an_override_or_labels_make_events_things():
    events = split(generate(Shape("parcels"), 400, retries=0))[0]
    assert train(events, treat_as="things").summary.treated_as == "things"
    assert train(events, matches=[(row, row + 1) for row in range(0, 200, 4)]).summary.treated_as == "things"


@pytest.mark.parametrize("seconds_apart", [3, 100_000])
@pytest.mark.parametrize(
    "fields",
    [
        ("first_name", "last_name", "street", "owner"),
        ("email", "list"),
        ("phone", "list"),
        ("street", "owner"),
    ],
)
def test_a_table_is_of_things_though_it_has_a_time_and_shares_a_contact(fields, seconds_apart):
    rows = [
        row | {"owner": f"owner{number % 9}@firm.example", "list": "news"}
        for number, row in enumerate(contacts.generate(600, seed=2)[0].to_pylist())
    ]
    times = (str(START + timedelta(seconds=seconds_apart * number)) for number in range(len(rows)))
    table = [{name: row[name] for name in fields} | {"created": next(times)} for row in rows]
    assert train(table, expect=600).summary.treated_as == "things"


def test_repeats_that_could_be_real_are_reported_without_a_setting():
    events = [event for event, _ in zip(second_payments(random.Random(0)), range(2000), strict=False)]
    advisor = Advisor()
    advisor.add_records(Records.from_table(events))
    (said,) = advisor.advice()
    assert "repeat an earlier order and differ in ref, at. No setting is advised" in said


def test_in_a_few_rows_a_devices_name_is_not_taken_for_an_events_id():
    rng = random.Random(0)
    readings = [
        {"ref": str(uuid.UUID(int=rng.getrandbits(128))), "device": f"meter-{row % 4:03}", "volts": 230}
        for row in range(6)
    ]
    assert not likely_retries(train(readings, treat_as="events"), readings).any()
