"""A broker, a feed, the worker, the resolver and a reader of their topics, all in this process."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition

from blockboost import Model
from blockboost.errors import BlockBoostError
from blockboost_worker.kafka.connection import client_config
from blockboost_worker.kafka.feeder import Feeder
from blockboost_worker.resolver.loop import ResolverLoop
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.settings.resolver import ResolverSettings
from blockboost_worker.stored.events import PairEvent, decode_events
from blockboost_worker.stream.worker import Worker

_INPUT, _OUTPUT, _ENTITIES, _UNIQUE = "contacts", "duplicates", "entities", "unique"
# The embedded broker keeps only 5 MB of each partition, so the feed must not run far ahead.
_MOST_IN_FLIGHT = 20_000
_FEED_STEP = 2_000
_POLL_SECONDS = 0.005
_TIMEOUT_SECONDS = 10


class Pipeline:
    """`entities` and `unique` hold what the resolver had committed at the last call of `new_pairs`."""

    def __init__(self, resolver: ResolverLoop, running: "list[Future[None]]", events: Consumer) -> None:
        self._resolver, self._running, self._events = resolver, running, events
        self._feeder = Feeder(resolver.settings, _INPUT)
        self._unread: list[Message] = []
        self.entities: dict[str, str] = {}
        self.unique: set[str] = set()
        self._wait_for(resolver.ready.is_set)

    def send(
        self, messages: Sequence[tuple[str, bytes]], on_progress: Callable[[int], None] | None = None
    ) -> None:
        """Blocks until the resolver has committed them all."""
        for start in range(0, len(messages), _FEED_STEP):
            for key, value in messages[start : start + _FEED_STEP]:
                self._feeder.send(key, value)
            self._wait_for(lambda: self._feeder.sent - self._resolver.committed < _MOST_IN_FLIGHT)
            if on_progress:
                on_progress(self._resolver.committed)
        self._feeder.flush()
        self._wait_for(lambda: self._resolver.committed >= self._feeder.sent)

    def new_pairs(self) -> list[PairEvent]:
        """The pairs committed since the last call."""
        partitions = self._events.assignment()
        ends = [self._events.get_watermark_offsets(each, _TIMEOUT_SECONDS)[1] for each in partitions]

        def caught_up() -> bool:
            positions = self._events.position(partitions)
            return all(max(0, at.offset) >= end for at, end in zip(positions, ends, strict=True))

        self._wait_for(caught_up)
        messages, self._unread = self._unread, []
        by_topic: dict[str | None, list[Message]] = defaultdict(list)
        for message in messages:
            by_topic[message.topic()].append(message)
        self.unique.update(map(_key, by_topic[_UNIQUE]))
        self.entities |= {
            _key(each): msgspec.json.decode(each.value() or b"")["entity"] for each in by_topic[_ENTITIES]
        }
        return [event for event in decode_events(by_topic[_OUTPUT]) if isinstance(event, PairEvent)]

    def _wait_for(self, done: Callable[[], bool]) -> None:
        self._read_events(0)
        while not done():
            for stage in filter(Future.done, self._running):
                stage.result()
                raise BlockBoostError("the demo's pipeline stopped early")
            self._read_events(_POLL_SECONDS)

    def _read_events(self, seconds: float) -> None:
        for message in self._events.consume(_MOST_IN_FLIGHT, seconds):
            if error := message.error():
                raise BlockBoostError(f"the demo could not read its pairs: {error.str()}")
            self._unread.append(message)


def _key(message: Message) -> str:
    return (message.key() or b"").decode()


@contextmanager
def embedded_pipeline(model: Model) -> Iterator[Pipeline]:
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    (node,) = broker.list_topics(_INPUT, _TIMEOUT_SECONDS).brokers.values()
    partitions = [
        TopicPartition(topic, partition, OFFSET_BEGINNING)
        for topic in (_OUTPUT, _ENTITIES, _UNIQUE)
        for partition in broker.list_topics(topic, _TIMEOUT_SECONDS).topics[topic].partitions
    ]
    place = {"bootstrap": f"{node.host}:{node.port}", "input": [_INPUT], "output": _OUTPUT}
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory())) / "demo.model"
        model.save(path)
        settings = WorkerSettings.from_layers(place, {"model": path})
        config = client_config(
            settings,
            group_id="demo",
            enable_auto_commit=False,
            auto_offset_reset="error",
            fetch_wait_max_ms=10,
        )
        events = stack.enter_context(closing(Consumer(config)))
        events.assign(partitions)
        stop, threads = threading.Event(), stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(stop.set)
        answers = ResolverSettings.from_layers(place, {"entities": _ENTITIES, "unique": _UNIQUE})
        worker, resolver = Worker(settings, stop, embedded=True), ResolverLoop(answers, stop, embedded=True)
        yield Pipeline(resolver, [threads.submit(worker.run), threads.submit(resolver.run)], events)
