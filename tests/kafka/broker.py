"""Apache Kafka in KRaft mode on loopback, for tests and benchmarks.

with Cluster(folder) as kafka:
    kafka.create_topic("contacts", partitions=6)
    kafka.produce("contacts", [b'{"id": 1}'])
    kafka.brokers[0].kill()
    kafka.brokers[0].start()
    kafka.wait_until_ready()
"""

import contextlib
import json
import socket
import subprocess
import time
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tests.kafka import java

_CLUSTER_ID = "YmxvY2tib29zdC10ZXN0cw"
_TIMEOUT_SECONDS = 120


def free_ports(count):
    """Distinct ports that nothing listens on."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def wait_for(condition, what, timeout=_TIMEOUT_SECONDS):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


def write_properties(path, settings):
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


class Broker:
    """One node's process. Its folder keeps the data, so `start` brings a killed broker back."""

    def __init__(self, folder, settings, format_arguments):
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "broker.log"
        self.process = None
        self._data = folder / "data"
        self._properties = write_properties(
            folder / "server.properties", {**settings, "log.dirs": self._data}
        )
        self._format_arguments = format_arguments

    def start(self):
        """Returns before the broker is ready: see `Cluster.wait_until_ready`."""
        command = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN"]
        command += ["-cp", java.classpath(*java.KAFKA)]
        with self.log.open("a") as log:
            output = {"stdout": log, "stderr": subprocess.STDOUT}
            if not self._data.is_dir():
                storage = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", self._properties]
                subprocess.run([*command, *storage, *self._format_arguments], check=True, **output)
            self.process = subprocess.Popen([*command, "kafka.Kafka", self._properties], **output)

    def kill(self):
        """As `kill -9` does."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None


class Cluster:
    """`size` brokers. `settings` override theirs; `listener` = "SASL_SSL" adds one to each."""

    def __init__(self, folder, size=1, settings=None, listener=None, format_arguments=()):
        ports = free_ports(3 * size)
        plain, controllers, extra = ports[:size], ports[size : 2 * size], ports[2 * size :]
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port in plain)
        self.listener_bootstrap = ",".join(f"127.0.0.1:{port}" for port in extra)
        self.brokers = []
        for node in range(size):
            listeners = f"PLAINTEXT://127.0.0.1:{plain[node]},CONTROLLER://127.0.0.1:{controllers[node]}"
            if listener:
                listeners += f",{listener}://127.0.0.1:{extra[node]}"
            own = {"node.id": node, "listeners": listeners}
            properties = {**_common_settings(controllers), **own, **(settings or {})}
            self.brokers.append(Broker(Path(folder) / f"node-{node}", properties, format_arguments))
        self.admin = AdminClient(self.client_config())

    def __enter__(self):
        try:
            for broker in self.brokers:
                broker.start()
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for broker in self.brokers:
            broker.kill()

    def restart(self, node=0):
        """Kill a broker without warning, and return once it is back."""
        self.brokers[node].kill()
        self.brokers[node].start()
        self.wait_until_ready()

    def client_config(self, **settings):
        return {
            "bootstrap.servers": self.bootstrap,
            "log_level": 0,
            "reconnect.backoff.max.ms": 200,
            **settings,
        }

    def wait_until_ready(self):
        """Until every started broker serves clients."""
        started = [broker for broker in self.brokers if broker.process is not None]

        def ready():
            for broker in started:
                if broker.process.poll() is not None:
                    raise RuntimeError(f"Kafka exited:\n{broker.log.read_text()[-3000:]}")
            with contextlib.suppress(KafkaException):
                return len(self.admin.list_topics(timeout=1).brokers) >= len(started)

        wait_for(ready, "Kafka to start")

    def create_topic(self, name, partitions=1, config=None):
        """Returns the name, once every partition has a leader that answers."""
        topic = NewTopic(name, partitions, len(self.brokers), config=config or {})
        self.admin.create_topics([topic])[name].result()

        def led():
            with contextlib.suppress(KafkaException):
                return len(self.end_offsets(name)) == partitions

        wait_for(led, f"the leaders of {name}")
        return name

    def topics(self):
        return set(self.admin.list_topics(timeout=_TIMEOUT_SECONDS).topics)

    def end_offsets(self, topic):
        """The next offset of each partition; empty if there is no such topic."""
        partitions = self.admin.list_topics(topic, timeout=_TIMEOUT_SECONDS).topics[topic].partitions
        wanted = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in partitions}
        futures = self.admin.list_offsets(wanted) if wanted else {}
        return {place.partition: future.result().offset for place, future in futures.items()}

    def produce(self, topic, values, keys=None, **options):
        """Values and keys are bytes, text, None, or dicts to send as JSON. `options` go to each `produce`.

        Messages without a key or a `partition` go round the partitions in turn.
        """
        failures = []
        reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
        limits = {"enable.idempotence": True, "message.max.bytes": 100_000_000}
        producer = Producer(self.client_config(**reports, **limits))
        partitions = len(producer.list_topics(topic, timeout=_TIMEOUT_SECONDS).topics[topic].partitions)
        keyed = zip(values, keys, strict=True) if keys is not None else ((value, None) for value in values)
        for number, (value, key) in enumerate(keyed):
            place = {"partition": number % partitions} if key is None else {}
            while True:
                try:
                    producer.produce(topic, _serialised(value), _serialised(key), **(place | options))
                    break
                except BufferError:
                    producer.poll(0.01)
        if producer.flush(_TIMEOUT_SECONDS) or failures:
            raise RuntimeError(f"not all messages reached {topic}: {failures[:1]}")

    def read(self, topic):
        """Every committed message now in the topic, in each partition's order; [] without the topic."""
        unfinished = set(self.admin.list_topics(topic, timeout=_TIMEOUT_SECONDS).topics[topic].partitions)
        settings = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        pace = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        messages = []
        with contextlib.closing(Consumer(self.client_config(**settings, **pace))) as consumer:
            consumer.assign([TopicPartition(topic, partition, -2) for partition in unfinished])
            progress = time.monotonic()
            while unfinished:
                for message in consumer.consume(10_000, 0.01):
                    if message.error() is None:
                        messages.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    progress = time.monotonic()
                if time.monotonic() - progress > _TIMEOUT_SECONDS:
                    raise TimeoutError(f"could not read {topic} to its end")
        return messages

    def read_json(self, topic):
        return [json.loads(message.value()) for message in self.read(topic)]


def _serialised(value):
    return json.dumps(value) if isinstance(value, dict) else value


def _common_settings(controller_ports):
    size = len(controller_ports)
    voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in enumerate(controller_ports))
    return {
        "process.roles": "broker,controller",
        "controller.quorum.voters": voters,
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
        "auto.create.topics.enable": "false",
        "default.replication.factor": size,
        "min.insync.replicas": size // 2 + 1,
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": size,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": size,
        "transaction.state.log.min.isr": size // 2 + 1,
        # A killed broker cannot register again until its old session has run out.
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 4000,
    }
