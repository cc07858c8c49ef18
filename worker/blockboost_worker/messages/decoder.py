"""A batch of Kafka messages as records. The result never depends on how messages fall into batches."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost import BlockBoostError, Records
from blockboost.kernels.arrow import as_numpy, byte_lengths, take
from blockboost.records.flattening import Fields
from blockboost.records.payloads import EMPTY_PAYLOAD, columns_from_payloads
from blockboost.unique.values import Values
from blockboost_worker.messages.causes import UNREADABLE, BadMessage, Cause, StopReading
from blockboost_worker.messages.reader import MessageReader
from blockboost_worker.messages.registry import Registry
from blockboost_worker.messages.topic_batch import read_topic_batch
from blockboost_worker.settings.messages import MessageSettings
from blockboost_worker.stored.input_memory import IdCounts


@dataclass(frozen=True)
class Decoded:
    """One row for each message, in order. Deletes have no fields, and dead letters no identity either."""

    records: Records
    deletes: np.ndarray
    dead: dict[int, Cause]
    times: np.ndarray  # ms; under a time field, 0 for deletes and dead letters
    partitions: np.ndarray
    offsets: np.ndarray
    topics: np.ndarray  # places in `settings.input`
    payloads: pa.Array


class Decoder:
    def __init__(
        self,
        settings: MessageSettings,
        compacted: Collection[str],
        pause: Callable[[float], None] = time.sleep,
        counts: dict[str, IdCounts] | None = None,
    ) -> None:
        """`counts` is kept up to date, by topic. `pause` waits for the registry, and may raise to give up."""
        self._settings = settings
        counts = {} if counts is None else counts
        registry = Registry(settings, pause) if settings.registry else None
        # A remembered topic keeps its source, so that adding an input changes no record's identity.
        alone = len({*settings.input, *counts}) == 1
        self.readers = {}
        for topic in settings.input:
            own = counts.setdefault(topic, IdCounts(source="" if alone else topic))
            self.readers[topic] = MessageReader(topic, settings, topic in compacted, own, registry)
        self._topic_numbers: dict[str | None, int] = {
            topic: number for number, topic in enumerate(settings.input)
        }

    def decode(self, messages: Sequence[Message], fields: Iterable[str] | None = None) -> Decoded:
        """`fields` limits the records' columns, never the payloads. Without it, the commonest 256 are kept.

        Blocks while the Schema Registry is down.
        """
        count = len(messages)
        topics = np.zeros(count, np.int32)
        if len(self.readers) > 1:
            topics[:] = list(map(self._topic_numbers.__getitem__, map(Message.topic, messages)))
        rows, dead = self._read(messages, topics)
        times = as_numpy(rows["time"])
        if not self._settings.time_field:
            times = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, count)
        payloads = rows["payload"].fill_null(EMPTY_PAYLOAD)
        sources, scopes = (
            rows[name] if byte_lengths(rows[name]).any() else None for name in ("source", "scope")
        )
        return Decoded(
            records=Records(rows["id"], columns_from_payloads(payloads, fields), sources, scopes),
            deletes=as_numpy(rows["payload"].is_null()),
            dead=dead,
            times=np.maximum(times, 0),
            partitions=np.fromiter(map(Message.partition, messages), np.int32, count),
            offsets=np.fromiter(map(Message.offset, messages), np.int64, count),
            topics=topics,
            payloads=payloads,
        )

    def values(self, messages: Sequence[Message | None], topics: Sequence[str], ids: Sequence[str]) -> Values:
        """The exact values of records that were decoded before, to these ids. None stands for a delete."""
        found: list[tuple[Fields, str | None]] = []
        try:
            for message, topic, id in zip(messages, topics, ids, strict=True):
                found.append(({}, None) if message is None else self.readers[topic].read_exactly(message, id))
        except StopReading as stop:
            raise BlockBoostError(str(stop)) from None
        except (BadMessage, *UNREADABLE):
            raise BlockBoostError(
                f"a message of {topics[len(found)]} that the worker read cannot be read here: "
                "give the resolver the worker's --registry and --key-format"
            ) from None
        return Values.from_fields([fields for fields, _ in found], [name for _, name in found])

    def _read(
        self, messages: Sequence[Message], topics: np.ndarray
    ) -> tuple[pa.RecordBatch, dict[int, Cause]]:
        readers = [self.readers[topic] for topic in self._settings.input]
        if not topics.any():
            return read_topic_batch(readers[0], messages)
        parts, dead = [], dict[int, Cause]()
        for topic in np.unique(topics):
            places = np.flatnonzero(topics == topic).tolist()
            rows, causes = read_topic_batch(readers[topic], [messages[place] for place in places])
            parts.append(rows)
            dead |= {places[row]: cause for row, cause in causes.items()}
        return take(pa.concat_batches(parts), np.argsort(np.argsort(topics, stable=True))), dead
