"""Made-up event streams of many shapes. An event that is no retry is real, however like an earlier one."""

import random
import string
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from blockboost import Deduplicator
from blockboost.records.batch import identities_of
from blockboost.retries.advice import Advisor
from blockboost.unique.values import Values

_START = datetime(2026, 5, 11, 7, tzinfo=UTC)
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]


def _word(rng):
    return "".join(rng.choices(_SYLLABLES, k=3)).title()


def page_views(rng, size):
    """Visitors reload and come back, and each event carries the visitor's sign-up time."""
    visitors = [
        {
            "visitor": f"v{rng.getrandbits(40):x}",
            "joined": str(_START - timedelta(seconds=rng.randrange(10**7))),
        }
        for _ in range(2 + size // 15)
    ]
    while True:
        view = {"who": rng.choice(visitors), "path": f"/help/{int(rng.paretovariate(1))}"}
        yield from [view] * rng.choice([1, 1, 1, 2])


def payments(rng, size):
    """Named customers who seldom come back, and refunds that differ only in their sign."""
    customers = [(_word(rng), _word(rng), rng.randrange(999)) for _ in range(2 + size // 2)]
    for number in range(size):
        first, last, tag = rng.choice(customers)
        payment = {"payer": f"{first} {last}", "email": f"{first}{tag}@{last}.example".lower()}
        payment |= {"invoice": f"INV-{70_000 + number}", "amount": rng.choice([5, 12.5, 49.9, 120])}
        yield payment
        if rng.random() < 0.08:
            yield payment | {"amount": -payment["amount"]}


def parcels(rng, size):
    """A parcel's steps differ only in their status."""
    for number in range(size):
        parcel = {"parcel": 4_000_000 + number, "to": _word(rng), "items": [{"grams": rng.randrange(9) * 50}]}
        for step in ("booked", "collected", "sorted", "delivered"):
            yield parcel | {"step": step}


def readings(rng, size):
    """Meters whose readings hardly move."""
    while True:
        for meter in range(3 + size // 400):
            yield {"meter": meter, "volts": 230 + rng.randrange(3) / 10}


def logins(rng, size):
    """Nothing but a user, and most users come only once."""
    users = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(3 * size)]
    while True:
        yield {"user": rng.choice(users), "result": "ok"}


BODIES = {body.__name__: body for body in (page_views, payments, parcels, readings, logins)}


@dataclass(frozen=True)
class Shape:
    body: str
    ids: str | None = "uuid"  # or serial, or cased: pairs of ids that differ only in letter case
    clock: str | None = "iso"  # or epoch
    changes: tuple[str, ...] = ()  # of a retry: any of ref, logged, attempt and gateway

    def __str__(self):
        changes = "+".join(self.changes) or "copies"
        return f"{self.body}, {self.ids or 'no'} ids, {self.clock or 'no'} times, {changes}"


def generate(shape, size, seed=0, retries=0.04):
    """Events in the order sent, each with whether it is a retry."""
    rng, now, recent, ref = random.Random(seed), _START, [], ""
    bodies = BODIES[shape.body](rng, size)

    def stamps(count):
        nonlocal ref
        if shape.ids == "cased":
            ref = ref.swapcase() if count % 2 and ref else "".join(rng.choices(string.ascii_letters, k=12))
        else:
            ref = count + 1 if shape.ids == "serial" else str(uuid.UUID(int=rng.getrandbits(128)))
        time = (
            round(now.timestamp() * 1000)
            if shape.clock == "epoch"
            else now.isoformat(timespec="milliseconds")
        )
        return (
            ({"ref": ref} if shape.ids else {})
            | ({"at": time, "logged": time} if shape.clock else {})
            | ({"attempt": 1} if "attempt" in shape.changes else {})
            | ({"gateway": f"gw-{rng.randrange(4)}"} if "gateway" in shape.changes else {})
        )

    for count in range(size):
        now += timedelta(milliseconds=rng.randrange(2, 900))
        if recent and rng.random() < retries:
            ref = ""
            fresh = stamps(count) | {"attempt": 2}
            yield rng.choice(recent) | {name: fresh[name] for name in shape.changes}, True
        else:
            recent = [*recent[-11:], stamps(count) | next(bodies)]
            yield recent[-1], False


def likely_retries(model, events):
    """Whether each event gets a pair at probability 0.5."""
    pairs = Deduplicator(model).add(events).to_arrow()
    later = pairs["right"].cast("int64").to_numpy()[pairs["probability"].to_numpy() >= 0.5]
    return np.isin(np.arange(len(events)), later)


def advice_for(events):
    advisor = Advisor()
    advisor.add(Values.of(events), identities_of(range(len(events))))
    return [line for line in advisor.advice() if "--unique" in line]


def options_in(advice):
    """The setting that a line of advice ends with, as Python takes it."""
    return {flag[2:].replace("-", "_"): names.split(",") for *_, flag, names in map(str.split, advice)}
