"""The worker's rate on a backlog in each message format, on Apache Kafka.

python -m benchmarks formats [--records N] [--rounds N] [FORMAT ...]

Both figures leave out start-up: the rate runs from the first transaction to the last, and the CPU time is
less that of a worker given a hundred records.
"""

import argparse
import resource
import tempfile
from pathlib import Path
from statistics import median

import blockboost
from benchmarks.tables import print_table
from blockboost_worker.demo import contacts
from blockboost_worker.stored.ledger import decode_entry
from tests.kafka.broker import Cluster
from tests.kafka.registry import SchemaRegistry
from tests.messages.formats import HEADERS, compact, with_iso_dates, writers
from tests.messages.running import place, wait_until_applied, worker_process

NEED_REGISTRY = ("avro", "json-schema", "debezium-avro")


def nested(contact):
    """The same fields to match on, beside objects, a list and floats."""
    number = int(contact["id"])
    visit = {"device": {"os": "android", "battery": number % 100 / 100}, "seconds": number % 977 / 7}
    items = [{"sku": f"A-{number % 50}", "price": 9.5}, {"sku": "B-7", "price": 20.0}]
    return contact["id"].encode(), compact(contact | {"visit": visit, "items": items})


def run_worker(kafka, topic, name, records, folder, flags=()):
    """The CPU seconds of a worker's whole life."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    flags = [*place(kafka.bootstrap, topic, name), "--model", folder / "model", *flags]
    with worker_process(flags, folder) as worker:
        wait_until_applied(kafka, name, records, worker, seconds_between=0.5)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def ledger_rate(kafka, name, records):
    entries = [
        (decode_entry(message.value()).header.last_sequence, message.timestamp()[1] / 1000)
        for message in kafka.read(f"{name}.ledger")
    ]
    first_sequence, start = next(entry for entry in entries if entry[0] > 0)
    last_sequence, end = next(entry for entry in entries if entry[0] >= records - 1)
    return (last_sequence - first_sequence) / (end - start)


def measure(kafka, registry, folder, records, formats, rounds):
    """By format: the mean size of a value, and each round's rate and CPU seconds per record."""
    every = writers([name for name in records[0] if name != "id"], registry, date="birth_date")
    every = {"json": every["json"], "nested-json": nested} | every
    results = {}
    for name in dict.fromkeys(["json", *(formats or every)]):
        keys, values = zip(*map(every[name], records), strict=True)
        kafka.produce(
            kafka.create_topic(name, 6), values, keys, headers=HEADERS if "debezium" in name else None
        )
        results[name] = sum(map(len, values)) / len(values), [], []
    kafka.produce(kafka.create_topic("few"), records[:100])
    # The first start may compile.
    start_up = min(run_worker(kafka, "few", f"few-{round}", 100, folder) for round in range(2))
    # The formats take turns, so that a warmer broker or a busier machine favours none.
    for round in range(rounds):
        for name, (_, rates, costs) in results.items():
            flags = ["--registry", registry.url] if name in NEED_REGISTRY else []
            seconds = run_worker(kafka, name, f"{name}-{round}", len(records), folder, flags)
            costs.append((seconds - start_up) / len(records))
            rates.append(ledger_rate(kafka, f"{name}-{round}", len(records)))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help="by default, all")
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    records = with_iso_dates(contacts.generate(arguments.records, seed=7)[0].to_pylist(), "birth_date")
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as kafka, SchemaRegistry() as registry:
        blockboost.train(records[:50_000]).save(Path(folder, "model"))
        results = measure(kafka, registry, Path(folder), records, arguments.formats, arguments.rounds)
    of_json = median(results["json"][1])
    rows = [
        (
            name,
            f"{size:,.0f}",
            f"{median(rates):,.0f}",
            f"{median(rates) / of_json:.2f}",
            f"{median(costs) * 1e6:.1f}",
        )
        for name, (size, rates, costs) in results.items()
    ]
    header = ("Format", "Bytes", "Records/s", "Of JSON's rate", "Worker's CPU, µs per record")
    print_table(f"{len(records):,} contacts, the median of {arguments.rounds} rounds", header, rows)


if __name__ == "__main__":
    main()
