"""What the metrics cost: the worker's CPU time on one backlog, with them and without.

Without means that every metric's update does nothing, that drift is not sampled and that nobody scrapes.
With them, the port is scraped each second, which is fifteen times as often as usual.
"""

import argparse
import multiprocessing
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import prometheus_client

import blockboost
from benchmarks.tables import print_table
from blockboost_worker.demo import contacts
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.distribution import Distribution
from blockboost_worker.runtime.service import prepare_process
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.stream.drift import DriftMonitor
from blockboost_worker.stream.worker import Worker
from tests.kafka.broker import Cluster, free_ports

_UPDATES = (
    (prometheus_client.Counter, "inc"),
    (prometheus_client.Gauge, "set"),
    (prometheus_client.Histogram, "observe"),
    (Distribution, "observe"),
    (DriftMonitor, "observe"),
    (metrics, "observe_latency"),
)


def clocked(update, spent):
    """Adds each call's CPU time to `spent`, which a noisy machine disturbs less than it does a rate."""

    def call(*arguments):
        started = time.thread_time()
        update(*arguments)
        spent.append(time.thread_time() - started)

    return call


def work_off(values, records):
    """From the first commit to the last: the rate, CPU µs a record, and the updates' share of that."""
    settings = WorkerSettings(**values)
    spent = []
    for owner, name in _UPDATES:
        update = clocked(getattr(owner, name), spent) if settings.metrics_port else lambda *_: None
        setattr(owner, name, update)
    worker = Worker(settings, prepare_process(settings))
    thread = threading.Thread(target=worker.run)
    thread.start()
    while thread.is_alive() and not worker.committed:
        time.sleep(0.01)
    spent.clear()
    first, started, cpu_started, scrapes = worker.committed, time.perf_counter(), time.process_time(), 0
    while thread.is_alive() and worker.committed < records:
        time.sleep(0.01)
        if settings.metrics_port and time.perf_counter() - started > scrapes:
            urlopen(f"http://127.0.0.1:{settings.metrics_port}/metrics").read()
            scrapes += 1
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    worker.stop.set()
    thread.join()
    done = worker.committed - first
    return done / seconds, 1e6 * cpu_seconds / done, sum(spent) / cpu_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    table, _ = contacts.generate(arguments.size, seed=7)
    results = {"without": [], "with": []}
    with TemporaryDirectory() as folder, Cluster(folder) as kafka:
        blockboost.train(table.slice(0, 50_000)).save(Path(folder, "model"))
        kafka.produce(kafka.create_topic("contacts", 6), table.to_pylist())
        values = {"bootstrap": kafka.bootstrap, "input": ["contacts"], "model": Path(folder, "model")}
        # They take turns, each in a new process, after a round that warms the broker.
        for round in range(arguments.rounds + 1):
            for name in sorted(results, reverse=round % 2 == 1):
                own = {
                    "output": f"{name}-{round}",
                    "metrics_port": free_ports(1)[0] if name == "with" else None,
                }
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    result = process.submit(work_off, values | own, arguments.size).result()
                results[name] += [result] * (round > 0)
    rows = []
    for name, rounds in results.items():
        rates, costs, shares = zip(*rounds, strict=True)
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        rows.append(
            (
                name,
                f"{statistics.median(rates):,.0f}",
                spread,
                f"{statistics.median(costs):.2f}",
                f"{statistics.median(shares):.1%}",
            )
        )
    print_table(
        f"The worker, median of {arguments.rounds} rounds",
        ("Metrics", "Records/s", "Range", "CPU µs per record", "Of it, in updates"),
        rows,
    )


if __name__ == "__main__":
    main()
