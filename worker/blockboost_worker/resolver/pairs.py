"""The output topic's pairs in sequence order, however shards and partitions interleave them."""

from collections.abc import Mapping
from operator import attrgetter

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message

from blockboost.kernels.arrow import as_numpy
from blockboost.records.batch import SEPARATOR
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.settings.application import STATE_PARTITIONS
from blockboost_worker.stored.state import homes_of
from blockboost_worker.stored.versioned import unreadable

REMEDY = "give it a longer retention, and start the worker and the resolver again under another --name"

_PAIRS = pa.schema(
    [
        ("sequence", pa.int64()),
        ("left", pa.string()),
        ("probability", pa.float64()),
        ("partition", pa.int32()),
        ("offset", pa.int64()),
    ]
)
_SAMPLE_STEP = 64


class _Event(msgspec.Struct, gc=False):
    """The parts of a pair or a withdrawal that matter here. The evidence would triple the time."""

    sequence: int
    probability: float = 0
    left: str = ""
    left_source: str = ""
    id: str = ""
    source: str = ""
    scope: str = ""

    def stored_record(self) -> str:
        """The identity of the record that the writing shard holds."""
        return SEPARATOR.join((self.scope, self.left_source or self.source, self.left or self.id))


_decode = msgspec.json.Decoder(_Event).decode


class PairReader:
    """Withdrawals are passed over, since the ledger has every update and delete."""

    def __init__(self, app: Application, offsets: Mapping[int, int], done: int, least: float) -> None:
        """It goes on after the sequence `done`, and keeps pairs of at least the probability `least`."""
        self._app, self._done, self._least = app, done, least
        self._complete = done
        self._waiting = [pa.RecordBatch.from_pylist([], _PAIRS)]
        self._open(offsets, len(app.cluster.places([app.topics.output])))

    def close(self) -> None:
        self._reader.close()

    def follow_partitions(self) -> None:
        if (count := len(self._app.cluster.places([self._app.topics.output]))) > len(self._reader.offsets):
            self.close()
            self._open(self._reader.offsets, count)
            self._complete = self._done

    def take(self, through: int, committed: int, shards: int) -> pa.Table:
        """The pairs up to a sequence. The ledger has shown that all up to `committed` are in the topic."""
        if through > self._complete and not self._has_passed(through, shards):
            for messages in self._reader.read_to_end():
                self._keep(messages)
                if self._has_passed(through, shards):
                    break
            else:
                self._complete = committed
        pairs = pa.Table.from_batches(self._waiting, _PAIRS)
        due = pc.less_equal(pairs["sequence"], through)
        self._waiting, self._done = pairs.filter(pc.invert(due)).to_batches(), through
        return pairs.filter(due).sort_by("sequence")

    def offsets(self) -> dict[int, int]:
        """Where a successor must begin, to see all that has not been taken."""
        offsets = dict(self._reader.offsets)
        for pairs in reversed(self._waiting):
            partitions, firsts = np.unique(as_numpy(pairs["partition"]), return_index=True)
            offsets.update(zip(partitions.tolist(), as_numpy(pairs["offset"])[firsts].tolist(), strict=True))
        return offsets

    def _open(self, offsets: Mapping[int, int], count: int) -> None:
        # Offset 0 and not the oldest that is left, so that a deleted beginning is an error.
        start = {partition: offsets.get(partition, 0) for partition in range(count)}
        self._reader = TopicReader(self._app, self._app.topics.output, start, start, remedy=REMEDY)
        self._newest = np.full((count, STATE_PARTITIONS), -1)

    def _keep(self, messages: list[Message]) -> None:
        try:
            events = list(map(_decode, map(Message.value, messages)))  # type: ignore[arg-type]
        except (msgspec.DecodeError, TypeError):
            raise unreadable("an event in the output topic") from None
        done, least = self._done, self._least
        self._note_progress(messages[::-_SAMPLE_STEP], events[::-_SAMPLE_STEP])
        rows = [
            row for row, event in enumerate(events) if event.probability >= least and event.sequence > done
        ]
        pairs, origins = [events[row] for row in rows], [messages[row] for row in rows]
        columns = (
            map(attrgetter("sequence"), pairs),
            map(_Event.stored_record, pairs),
            map(attrgetter("probability"), pairs),
            map(Message.partition, origins),
            map(Message.offset, origins),
        )
        self._waiting.append(pa.record_batch(list(map(list, columns)), schema=_PAIRS))

    def _note_progress(self, messages: list[Message], events: list[_Event]) -> None:
        """Each shard writes in sequence order, so a sample shows how far it has come."""
        homes = homes_of(pa.array(map(_Event.stored_record, events), pa.string()))
        partitions = np.fromiter(map(Message.partition, messages), int)
        np.maximum.at(self._newest, (partitions, homes), [event.sequence for event in events])

    def _has_passed(self, sequence: int, shards: int) -> bool:
        """Whether every shard has written a later event to every partition. So a backlog is read in parts."""
        return all((self._newest[:, shard::shards].max(axis=1) > sequence).all() for shard in range(shards))
