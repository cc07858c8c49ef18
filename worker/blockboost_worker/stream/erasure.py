"""The part of erasure that needs no transaction, since any process may repeat it without harm."""

import logging
import threading
import time
from collections.abc import Iterator

from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader, place_of
from blockboost_worker.kafka.writes import Write, publish
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.own_topics.state import partitions_of
from blockboost_worker.runtime.timers import Every
from blockboost_worker.stored.layout import Layout
from blockboost_worker.stored.state import generation_of

log = logging.getLogger(__name__)

_NUDGES_PER_ERASURE_DELAY = 16
_NUDGE_KEY = b"barrier"
_STEP_SECONDS = 0.2


class Eraser:
    """`step` waits for Kafka, so it is not for the worker's own thread."""

    def __init__(self, app: Application, layout: Layout, shard: int, has_older_state: bool) -> None:
        self._app, self._layout = app, layout
        self._partitions = partitions_of(app, layout.homes(shard))
        self._nudges = Every(app.settings.erasure_delay.total_seconds() / _NUDGES_PER_ERASURE_DELAY)
        self._has_nudged = False
        self._erasing = self._erase_older() if has_older_state and shard == 0 else iter(())
        self.older_is_erased = threading.Event()

    def step(self) -> None:
        if self._nudges.due() or not self._has_nudged:
            # A broker compacts what a partition holds only after a later write.
            self._send_tombstones([(_NUDGE_KEY, partition) for partition in self._partitions])
            self._has_nudged = True
        if not next(self._erasing, False):
            self.older_is_erased.set()

    def _erase_older(self) -> Iterator[bool]:
        """Version 1's messages and earlier layouts' logs, once every worker has copied its records."""
        with CheckpointReader(self._app) as checkpoints:
            while not all(
                each and each.state.complete for each in self._layout.checkpoints_in(checkpoints.read())
            ):
                yield True
        with TopicReader(self._app, self._app.topics.state) as reader:
            older, count, started = list[tuple[bytes, int]](), 0, time.monotonic()
            for messages in reader.read_to_end():
                stored = ((each.key() or b"", place_of(each)[1]) for each in messages if each.value())
                older += [each for each in stored if generation_of(each[0]) < self._layout.generation]
                if time.monotonic() - started > _STEP_SECONDS:
                    count += self._send_tombstones(older)
                    yield True
                    older, started = [], time.monotonic()
            if count := count + self._send_tombstones(older):
                log.info("Erased %s messages of older state, which every worker has copied", f"{count:,}")

    def _send_tombstones(self, places: list[tuple[bytes, int]]) -> int:
        """Each is a key and its partition. Returns their number."""
        if places:
            keys, partitions = zip(*places, strict=True)
            publish(self._app, Write(self._app.topics.state, [None] * len(keys), keys, partitions))
        return len(places)
