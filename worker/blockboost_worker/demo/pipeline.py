"""A broker, a feed, the worker, the resolver and a reader of their topics, all in this process."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from confluent_kafka import Message, Producer

from blockboost import BlockBoostError, Model
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.feeder import Feeder
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.kafka.topics import TopicSpec, ensure_topics
from blockboost_worker.resolver.loop import ResolverLoop
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.settings.resolver import ResolverSettings
from blockboost_worker.stored.events import PairEvent, decode_events
from blockboost_worker.stream.worker import Worker

_INPUT, _OUTPUT, _ENTITIES, _UNIQUE = "contacts", "duplicates", "entities", "unique"
# The embedded broker keeps only 5 MB of each partition, so the feed must not run far ahead.
_MAX_IN_FLIGHT = 20_000
_FEED_STEP = 2_000
_POLL_SECONDS = 0.005
_TIMEOUT_SECONDS = 10


class Pipeline:
    """`entities` and `unique` hold what the resolver had committed at the last call of `new_pairs`."""

    def __init__(
        self, resolver: ResolverLoop, running: "list[Future[None]]", readers: dict[str, TopicReader]
    ) -> None:
        self._resolver, self._running, self._readers = resolver, running, readers
        self._feeder = Feeder(resolver.settings, _INPUT)
        self._unread: dict[str, list[Message]] = defaultdict(list)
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
            self._wait_for(lambda: self._feeder.sent - self._resolver.committed < _MAX_IN_FLIGHT)
            if on_progress:
                on_progress(self._resolver.committed)
        self._feeder.flush()
        self._wait_for(lambda: self._resolver.committed >= self._feeder.sent)

    def new_pairs(self) -> list[PairEvent]:
        """The pairs committed since the last call."""
        by_topic, self._unread = self._unread, defaultdict(list)
        for topic, reader in self._readers.items():
            by_topic[topic] += chain.from_iterable(reader.read_to_end())
        self.unique.update(map(_key, by_topic[_UNIQUE]))
        self.entities |= {
            _key(each): msgspec.json.decode(each.value() or b"")["entity"] for each in by_topic[_ENTITIES]
        }
        return [event for event in decode_events(by_topic[_OUTPUT]) if isinstance(event, PairEvent)]

    def _wait_for(self, done: Callable[[], bool]) -> None:
        while True:
            for topic, reader in self._readers.items():
                self._unread[topic] += reader.poll(_MAX_IN_FLIGHT, timeout=0)
            if done():
                return
            for stage in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
                stage.result()
                raise BlockBoostError("the demo's pipeline stopped early")


def _key(message: Message) -> str:
    return (message.key() or b"").decode()


@contextmanager
def embedded_pipeline(model: Model) -> Iterator[Pipeline]:
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    (node,) = broker.list_topics(_INPUT, _TIMEOUT_SECONDS).brokers.values()
    connection = {"bootstrap": f"{node.host}:{node.port}", "input": [_INPUT], "output": _OUTPUT}
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory())) / "demo.model"
        model.save(path)
        settings = WorkerSettings.from_layers(connection, {"model": path})
        app, topics = Application(settings, embedded=True), (_OUTPUT, _ENTITIES, _UNIQUE)
        ensure_topics(app, list(map(TopicSpec, topics)))
        readers = {topic: stack.enter_context(TopicReader(app, topic)) for topic in topics}
        stop, threads = threading.Event(), stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(stop.set)
        answers = ResolverSettings.from_layers(connection, {"entities": _ENTITIES, "unique": _UNIQUE})
        worker, resolver = Worker(settings, stop, embedded=True), ResolverLoop(answers, stop, embedded=True)
        yield Pipeline(resolver, [threads.submit(worker.run), threads.submit(resolver.run)], readers)
