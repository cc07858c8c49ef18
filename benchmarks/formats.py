"""The worker's rate on a backlog in each message format, on Apache Kafka.

python -m benchmarks formats [--records N] [--rounds N] [FORMAT ...]

The rate is taken from the ledger, from the first transaction to the last, so it leaves out start-up.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import blockboost
from benchmarks.tables import print_table
from blockboost_worker import contacts
from blockboost_worker.stream.ledger import decode_entry
from tests.kafka.broker import Cluster
from tests.kafka.registry import SchemaRegistry
from tests.messages.formats import with_iso_dates, writers
from tests.messages.running import place, wait_until_applied, worker_process

NEED_REGISTRY = ("avro", "json-schema", "debezium-avro")


def worker_rate(kafka, flags, name, records, folder):
    with worker_process(flags, folder) as worker:
        wait_until_applied(kafka, name, records, worker, seconds_between=1)
    entries = [
        (decode_entry(message.value()).header.last_sequence, message.timestamp()[1] / 1000)
        for message in kafka.read(f"{name}.ledger")
    ]
    first_sequence, start = next(entry for entry in entries if entry[0] > 0)
    last_sequence, end = next(entry for entry in entries if entry[0] >= records - 1)
    return (last_sequence - first_sequence) / (end - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help="by default, all")
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    records = with_iso_dates(contacts.generate(arguments.records, seed=7)[0].to_pylist(), "birth_date")
    with (
        tempfile.TemporaryDirectory() as temporary,
        Cluster(temporary) as kafka,
        SchemaRegistry() as registry,
    ):
        folder = Path(temporary)
        blockboost.train(records).save(folder / "model")
        every = writers([name for name in records[0] if name != "id"], registry, date="birth_date")
        rates, sizes = {name: [] for name in ["json", *(arguments.formats or every)]}, {}
        for name in rates:
            keys, values = zip(*map(every[name], records), strict=True)
            sizes[name] = sum(map(len, values)) / len(values)
            kafka.produce(kafka.create_topic(name, 6), values, keys)
        # The formats take turns, so that a warmer broker or a busier machine favours none.
        for round in range(arguments.rounds):
            for name, measured in rates.items():
                output = f"{name}-{round}"
                flags = [*place(kafka.bootstrap, name, output), "--model", folder / "model"]
                flags += ["--registry", registry.url] if name in NEED_REGISTRY else []
                measured.append(worker_rate(kafka, flags, output, len(records), folder))
    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    rows = [
        (name, f"{sizes[name]:,.0f}", f"{rate:,.0f}", f"{rate / medians['json']:.2f}", _spread(rates[name]))
        for name, rate in medians.items()
    ]
    header = ("Format", "Bytes", "Records/s", "Of JSON's", "Range")
    print_table(f"{len(records):,} contacts, the median of {arguments.rounds} rounds", header, rows)


def _spread(rates):
    return f"{min(rates):,.0f}–{max(rates):,.0f}"


if __name__ == "__main__":
    main()
