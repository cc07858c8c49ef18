"""What the Kafka benchmarks share: contacts as JSON messages, a model, a broker, and gauges of processes."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import duckdb
import psutil
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

import blockboost
from benchmarks.data import add_arguments, contacts
from blockboost_worker.kafka.connection import fetch_metadata
from blockboost_worker.kafka.writes import Write, produce
from tests.kafka.broker import Cluster
from tests.stream.deployment import Deployment

PARTITIONS = 6
BY_KEY = -1
TRAINING_RECORDS = 1_000_000


def parser(description: str | None, size: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    add_arguments(options, size)
    options.add_argument("--model", type=Path, help="a model; by default one is trained, without labels")
    return options


class Rig(contextlib.ExitStack):
    def __init__(self, options: argparse.Namespace, records: int) -> None:
        super().__init__()
        self.data = options.data or contacts(records, options.seed)
        self._records = records
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.model = (
            blockboost.Model.load(options.model) if options.model else self.train(expect=options.size)
        )
        self.kafka = self.enter_context(Cluster(self.folder / "kafka"))

    def train(self, **options: object) -> blockboost.Model:
        table = self._table().limit(TRAINING_RECORDS).to_arrow_table()
        return blockboost.train(table, **options)

    def messages(self) -> Iterator[list[bytes]]:
        """The records as JSON, in batches."""
        for batch in self._table().set_alias("row").select("encode(to_json(row))").to_arrow_reader(100_000):
            yield batch[0].to_pylist()

    def all_messages(self) -> list[bytes]:
        return [message for batch in self.messages() for message in batch]

    def deploy(self, name: str) -> Deployment:
        return self.enter_context(Deployment(self.kafka, name, self.model, self.folder, PARTITIONS))

    def fill(self, app: Deployment, messages: list[tuple[bytes, bytes]]) -> None:
        producer = Producer(self.kafka.client_config(**{"enable.idempotence": True}))
        fetch_metadata(producer, app.input)
        keys, values = zip(*messages, strict=True)
        produce(producer, Write(app.input, values, keys, [BY_KEY] * len(keys)))
        producer.flush()
        app.sent += len(messages)

    def script(self, python: str | None, name: str, *arguments: str) -> subprocess.Popen:
        command = [python or sys.executable, Path(__file__).with_name(name), self.kafka.bootstrap, *arguments]
        process = subprocess.Popen(command, cwd=self.folder)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def wait_for_group(self, group: str, app: Deployment, process: subprocess.Popen) -> None:
        """Until the group has committed all that was sent to the application's input."""
        places = [TopicPartition(app.input, partition) for partition in range(PARTITIONS)]
        with contextlib.closing(Consumer(self.kafka.client_config(**{"group.id": group}))) as consumer:
            while _committed(consumer, places) < app.sent:
                if process.poll() is not None:
                    raise RuntimeError(f"{group} stopped early")
                time.sleep(0.25)

    def tail(self, topic: str) -> Consumer:
        """A `read_committed` reader of what comes from now on."""
        settings = {"group.id": "tail", "enable.auto.commit": False, "fetch.queue.backoff.ms": 1}
        consumer = Consumer(self.kafka.client_config(**settings))
        fetch_metadata(consumer, topic)
        consumer.assign([TopicPartition(topic, *end) for end in self.kafka.end_offsets(topic).items()])
        self.callback(consumer.close)
        return consumer

    def _table(self) -> duckdb.DuckDBPyRelation:
        table = duckdb.connect().read_csv(str(self.data / "records.csv.gz"), all_varchar=True)
        return table.select(*(name for name in table.columns if name != "source")).limit(self._records)


class SteadyFeed:
    """Sends the messages that are due whenever it is ticked, and notes when each went."""

    def __init__(self, rig: Rig, topic: str, messages: list[tuple[bytes, bytes | None]], rate: int) -> None:
        self._producer = Producer(rig.kafka.client_config(**{"linger.ms": 1}))
        self._producer.list_topics(topic)
        self._topic, self._messages, self._rate = topic, messages, rate
        self.started = time.perf_counter()
        self.times: list[float] = []

    def tick(self) -> bool:
        """Returns whether any are left."""
        now = time.perf_counter()
        due = self._messages[len(self.times) : int((now - self.started) * self._rate)]
        for key, value in due:
            self._producer.produce(self._topic, value, key)
        self._producer.poll(0)
        self.times += [now] * len(due)
        return len(self.times) < len(self._messages)


def _committed(consumer: Consumer, places: list[TopicPartition]) -> int:
    with contextlib.suppress(KafkaException):  # a new broker has no group coordinator yet
        return sum(max(0, at.offset) for at in consumer.committed(places))
    return 0


def keyed(messages: list[bytes]) -> list[tuple[bytes, bytes]]:
    """Each message with its id, which is its first field, as the key."""
    return [(message.split(b'"', 4)[3], message) for message in messages]


def cpu_seconds(process: subprocess.Popen) -> float:
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def resident_bytes(process: subprocess.Popen) -> int:
    return psutil.Process(process.pid).memory_info().rss


def metric(port: int, name: str) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)
