"""A broker, a feed, the worker and a reader of its events, all in this process."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition

from blockboost import Model
from blockboost.errors import BlockBoostError
from blockboost_worker.connection import client_config
from blockboost_worker.feeding import Feeder
from blockboost_worker.stream.events import PairEvent, decode_events
from blockboost_worker.stream.settings import WorkerSettings
from blockboost_worker.stream.worker import Worker

_INPUT, _OUTPUT = "contacts", "duplicates"
# The embedded broker keeps only 5 MB of each partition, so the feed must not run far ahead.
_MOST_IN_FLIGHT = 20_000
_FEED_STEP = 2_000
_POLL_SECONDS = 0.005
_TIMEOUT_SECONDS = 10


class Pipeline:
    def __init__(self, worker: Worker, running: "Future[None]", events: Consumer) -> None:
        self._worker, self._running, self._events = worker, running, events
        self._feeder = Feeder(worker.settings, _INPUT)
        self._unread: list[Message] = []
        self._wait_for(worker.ready.is_set)

    def send(
        self, messages: Sequence[tuple[str, bytes]], on_progress: Callable[[int], None] | None = None
    ) -> None:
        """Blocks until the worker has committed them all."""
        for start in range(0, len(messages), _FEED_STEP):
            for key, value in messages[start : start + _FEED_STEP]:
                self._feeder.send(key, value)
            self._wait_for(lambda: self._feeder.sent - self._worker.committed < _MOST_IN_FLIGHT)
            if on_progress:
                on_progress(self._worker.committed)
        self._feeder.flush()
        self._wait_for(lambda: self._worker.committed >= self._feeder.sent)

    def new_pairs(self) -> list[PairEvent]:
        """The pairs committed since the last call."""
        partitions = self._events.assignment()
        ends = [self._events.get_watermark_offsets(each, _TIMEOUT_SECONDS)[1] for each in partitions]

        def caught_up() -> bool:
            positions = self._events.position(partitions)
            return all(max(0, at.offset) >= end for at, end in zip(positions, ends, strict=True))

        self._wait_for(caught_up)
        messages, self._unread = self._unread, []
        return [event for event in decode_events(messages) if isinstance(event, PairEvent)]

    def _wait_for(self, done: Callable[[], bool]) -> None:
        self._read_events(0)
        while not done():
            if self._running.done():
                self._running.result()
                raise BlockBoostError("the demo's worker stopped early")
            self._read_events(_POLL_SECONDS)

    def _read_events(self, seconds: float) -> None:
        for message in self._events.consume(_MOST_IN_FLIGHT, seconds):
            if error := message.error():
                raise BlockBoostError(f"the demo could not read its pairs: {error.str()}")
            self._unread.append(message)


@contextmanager
def embedded_pipeline(model: Model) -> Iterator[Pipeline]:
    broker = Producer({"test.mock.num.brokers": 1, "log_level": 2})
    (node,) = broker.list_topics(_INPUT, _TIMEOUT_SECONDS).brokers.values()
    partitions = broker.list_topics(_OUTPUT, _TIMEOUT_SECONDS).topics[_OUTPUT].partitions
    with ExitStack() as stack:
        path = Path(stack.enter_context(TemporaryDirectory())) / "demo.model"
        model.save(path)
        settings = WorkerSettings.from_layers(
            {"bootstrap": f"{node.host}:{node.port}", "input": [_INPUT], "output": _OUTPUT, "model": path}
        )
        config = client_config(
            settings,
            group_id="demo",
            enable_auto_commit=False,
            auto_offset_reset="error",
            fetch_wait_max_ms=10,
        )
        events = stack.enter_context(closing(Consumer(config)))
        events.assign([TopicPartition(_OUTPUT, each, OFFSET_BEGINNING) for each in partitions])
        worker = Worker(settings, threading.Event(), embedded=True)
        running = stack.enter_context(ThreadPoolExecutor(1)).submit(worker.run)
        stack.callback(worker.stop.set)
        yield Pipeline(worker, running, events)
