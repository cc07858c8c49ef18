"""`dedupe --unique` on orders whose retries also change letter case and lose fields, without labels."""

import argparse
import csv
import heapq
import random
import uuid
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from faker import Faker

from benchmarks import data, processes
from benchmarks.tables import print_table

RETRY_SHARE = 0.05
REORDER_SHARE = 0.3
RECASED_SHARE = BLANKED_SHARE = 0.15
# A retry keeps its order number: without that, nothing would tell it from a second purchase.
_MAY_BE_BLANK = ("customer", "email", "address", "product", "quantity", "amount", "payment")
_SETTINGS = ("--unique-ignore", "event_id,sent_at", "--unique-probability", "0.999")
_ORDER_NUMBERS = {
    "counted": lambda count, rng: f"ORD-{1_000_000 + count}",
    "random": lambda count, rng: "".join(rng.choices("ABCDEFGHJKLMNPQRSTUVWXYZ23456789", k=10)),
}


def generate(size, seed, numbers="counted"):
    """Events in the order sent, each with whether it is a retry.

    Every event has its own UUID and send time. A customer who orders again often repeats the last order in
    every field but its number, and a third of those come within a few orders of the first.
    """
    rng, fake = random.Random(seed), Faker()
    fake.seed_instance(seed)
    customers = [_customer(fake) for _ in range(max(1, size // 5))]
    products = [(fake.catch_phrase(), rng.randrange(199, 20_000)) for _ in range(2000)]
    popularity = list(accumulate(1 / (rank + 5) for rank in range(len(products))))
    now, last_order, due, recent = datetime(2025, 3, 1, tzinfo=UTC), {}, [], []
    for count in range(size):
        now += timedelta(milliseconds=rng.expovariate(1 / 400))
        is_retry = bool(due) and due[0][0] <= count
        if is_retry:
            order = _retry(heapq.heappop(due)[2], rng)
        else:
            again = bool(recent) and rng.random() < REORDER_SHARE
            buyer = rng.choice(recent[-20:] if rng.random() < 1 / 3 else recent) if again else None
            if buyer is None:
                buyer, quantity = rng.randrange(len(customers)), rng.choice([1, 1, 1, 2, 3])
                product, cents = rng.choices(products, cum_weights=popularity)[0]
                basket = {"product": product, "quantity": quantity, "amount": f"{quantity * cents / 100:.2f}"}
                last_order[buyer] = customers[buyer] | basket
            recent.append(buyer)
            order = {"order_number": _ORDER_NUMBERS[numbers](len(recent), rng)} | last_order[buyer]
            if rng.random() < RETRY_SHARE / (1 - RETRY_SHARE):
                heapq.heappush(due, (count + rng.expovariate(1 / 100), count, order))
        event_id = uuid.UUID(int=rng.getrandbits(128), version=4)
        yield {"event_id": str(event_id), "sent_at": now.isoformat(timespec="milliseconds")} | order, is_retry


def _customer(fake):
    first, last = fake.first_name(), fake.last_name()
    return {
        "customer": f"{first} {last}",
        "email": f"{first}.{last}{fake.random_int(1, 999)}@example.com".lower(),
        "address": f"{fake.street_address()}, {fake.city()}",
        "payment": fake.random_element(["card", "card", "wallet", "invoice"]),
    }


def _retry(order, rng):
    order = dict(order)
    if rng.random() < RECASED_SHARE:
        recase = rng.choice([str.upper, str.lower])
        order |= {name: recase(str(order[name])) for name in rng.sample(sorted(order), 3)}
    if rng.random() < BLANKED_SHARE:
        order[rng.choice(_MAY_BE_BLANK)] = ""
    return order


def write(path, events):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(events[0][0]))
        writer.writeheader()
        writer.writerows(event for event, _ in events)


def measure(events, folder):
    records, unique = folder / "orders.csv", folder / "unique.csv"
    write(records, events)
    usage = processes.blockboost("dedupe", records, "--unique", unique, *_SETTINGS)
    with unique.open(newline="") as file:
        kept = {row["event_id"] for row in csv.DictReader(file)}
    cells = []
    for wanted in (True, False):
        dropped = [event["event_id"] not in kept for event, is_retry in events if is_retry == wanted]
        cells.append(f"{sum(dropped):,} of {len(dropped):,} ({sum(dropped) / len(dropped):.3%})")
    return [*cells, f"{usage.seconds:.0f}"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks orders", description=__doc__)
    parser.add_argument("--size", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=data.SEED)
    parser.add_argument("--numbers", nargs="+", choices=_ORDER_NUMBERS, default=list(_ORDER_NUMBERS))
    parser.add_argument("--keep", type=Path, help="leave the last run's files in this folder")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        rows = [
            [numbers, *measure(list(generate(arguments.size, arguments.seed, numbers)), folder)]
            for numbers in arguments.numbers
        ]
    header = ["Order numbers", "Retries dropped", "Real orders dropped", "Seconds"]
    print_table(f"{arguments.size:,} orders", header, rows)


if __name__ == "__main__":
    main()
