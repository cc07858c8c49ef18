"""The records that the input topics hold now, for training."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from confluent_kafka import Message

from blockboost import BlockBoostError, Records
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.messages.causes import Cause
from blockboost_worker.messages.decoder import Decoder
from blockboost_worker.settings.application import ApplicationSettings
from blockboost_worker.settings.messages import MessageSettings

# An input up to this size is read once and kept. A larger one is read again for each pass.
_KEPT_BYTES = 256 << 20
_BATCH_MESSAGES = 20_000
_OFFSET_BITS = 44


class TopicRecords:
    """Each call gives the same live records in batches: no deleted ones, and only the latest of each.

    An old version beside the new one would look like a duplicate, and teach the model the wrong noise.
    """

    def __init__(self, app: Application) -> None:
        self._app = app
        self._ends = dict(
            sorted(app.cluster.ends(app.cluster.places(app.settings.input), committed=True).items())
        )
        self._kept: list[tuple[Records, np.ndarray]] = []
        self.dead: Counter[Cause] = Counter()
        self._live = self._find_live()

    def __len__(self) -> int:
        return len(self._live)

    def __call__(self) -> Iterator[Records]:
        if not len(self):
            return
        for records, places in self._kept or self._read(Counter()):
            nearest = np.minimum(np.searchsorted(self._live, places), len(self) - 1)
            if (live := self._live[nearest] == places).any():
                yield records.take(live)

    def refuse_if_mostly_dead(self) -> None:
        if self.dead.total() > len(self):
            cause, count = self.dead.most_common(1)[0]
            raise BlockBoostError(
                f"most of the input cannot be used: each of {count:,} messages {cause.explanation}"
            )

    def _find_live(self) -> np.ndarray:
        """The sorted places of the messages that hold a live record."""
        hashes, all_places, size = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
        for records, places in self._read(self.dead):
            hashes.append(np.fromiter(map(hash, records.identities().to_pylist()), np.int64))
            all_places.append(places)
            size += sum(column.nbytes for column in records.fields.values())
            self._kept.append((records, places))
            if size > _KEPT_BYTES:
                self._kept.clear()
        _, from_end = np.unique(np.concatenate(hashes)[::-1], return_index=True)
        latest = np.concatenate(all_places)[::-1][from_end]
        return np.sort(latest[latest >= 0])

    def _read(self, dead: Counter[Cause]) -> Iterator[tuple[Records, np.ndarray]]:
        """All but the dead letters, each with a number for its message's place, or -1 for a delete."""
        decoder = Decoder(
            self._app.settings, self._app.cluster.compacted(self._app.settings.input), self._app.pause
        )
        # One partition after another, because training needs the same order in every pass.
        for number, (topic, partition) in enumerate(self._ends):
            for messages in self._batches(topic, partition):
                decoded = decoder.decode(messages)
                dead.update(decoded.dead.values())
                places = np.where(decoded.deletes, -1, number << _OFFSET_BITS | decoded.offsets)
                usable = np.ones(len(messages), bool)
                usable[list(decoded.dead)] = False
                yield decoded.records.take(usable), places[usable]

    def _batches(self, topic: str, partition: int) -> Iterator[list[Message]]:
        batch: list[Message] = []
        with TopicReader(self._app, topic, [partition]) as reader:
            for messages in reader.read_to_end({partition: self._ends[topic, partition]}):
                batch += messages
                if len(batch) >= _BATCH_MESSAGES:
                    yield batch
                    batch = []
        if batch:
            yield batch


def topic_batches(settings: MessageSettings) -> TopicRecords:
    """For a command that has no application. It writes nothing, so the output is only a name."""
    given = {name: getattr(settings, name) for name in MessageSettings.model_fields}
    records = TopicRecords(Application(ApplicationSettings(**given, output="blockboost.training")))
    records.refuse_if_mostly_dead()
    return records
