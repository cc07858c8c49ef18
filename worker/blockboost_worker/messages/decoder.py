"""A batch of Kafka messages as records. The result never depends on how messages fall into batches."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost import BlockBoostError, Records
from blockboost.records.flattening import Fields
from blockboost.records.payloads import EMPTY_PAYLOAD, columns_from_payloads
from blockboost.unique.values import Values
from blockboost_worker.messages.causes import UNREADABLE, BadMessage, Cause, StopReading
from blockboost_worker.messages.reader import MessageReader, Row
from blockboost_worker.messages.registry import Registry
from blockboost_worker.settings.messages import MessageSettings
from blockboost_worker.stored.input_memory import IdCounts

_BLANK: Row = ("", "", "", EMPTY_PAYLOAD, 0)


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
    payloads: list[bytes]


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
        self._topic_numbers = {topic: number for number, topic in enumerate(settings.input)}

    def decode(self, messages: Sequence[Message], fields: Iterable[str] | None = None) -> Decoded:
        """`fields` limits the records' columns, never the payloads. Without it, the commonest 256 are kept.

        Blocks while the Schema Registry is down.
        """
        count = len(messages)
        topics: list[Any] = list(map(Message.topic, messages))
        rows, dead = self._read(messages, topics)
        scopes, sources, ids, payloads, times = (list(map(itemgetter(part), rows)) for part in range(5))
        deletes = np.zeros(count, bool)
        if None in payloads:
            deletes[:] = [payload is None for payload in payloads]
            payloads = [payload or EMPTY_PAYLOAD for payload in payloads]
        if not self._settings.time_field:
            times = list(map(itemgetter(1), map(Message.timestamp, messages)))
        records = Records(
            pa.array(ids, pa.string()),
            columns_from_payloads(payloads, fields),
            sources=pa.array(sources, pa.string()) if any(sources) else None,
            scopes=pa.array(scopes, pa.string()) if any(scopes) else None,
        )
        return Decoded(
            records=records,
            deletes=deletes,
            dead=dead,
            times=np.maximum(np.fromiter(times, np.int64, count), 0),
            partitions=np.fromiter(map(Message.partition, messages), np.int32, count),
            offsets=np.fromiter(map(Message.offset, messages), np.int64, count),
            topics=np.fromiter(map(self._topic_numbers.__getitem__, topics), np.int32, count),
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

    def _read(self, messages: Sequence[Message], topics: list[str]) -> tuple[list[Row], dict[int, Cause]]:
        rows: list[Row] = []
        dead = {}
        for reader, message in zip(map(self.readers.__getitem__, topics), messages, strict=True):
            try:
                rows.append(reader.read(message))
                continue
            except BadMessage as bad:
                cause = bad.cause
            except RecursionError:
                cause = Cause.TOO_DEEP
            except UNREADABLE:
                cause = Cause.UNDECODABLE
            except StopReading as stop:
                raise BlockBoostError(str(stop)) from None
            dead[len(rows)] = cause
            rows.append(_BLANK)
        return rows, dead
