"""Reads the state topic."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from confluent_kafka import Message

from blockboost import BlockBoostError, Records
from blockboost.kernels.arrow import in_parts
from blockboost.kernels.identities import Identities
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.own_topics.layouts import read_layouts
from blockboost_worker.settings.application import STATE_PARTITIONS
from blockboost_worker.stored.checkpoint import Checkpoints, StateLog
from blockboost_worker.stored.frame import records_from_payloads
from blockboost_worker.stored.layout import Layout
from blockboost_worker.stored.state import (
    StateRows,
    generation_of,
    homes_of,
    segment_key,
    unpack_segments,
    unpack_version_1,
)

_PART_ROWS = 20_000


class MissingSegment(BlockBoostError):
    pass


def partitions_of(app: Application, homes: Collection[int]) -> list[int]:
    """The state's partitions with these numbers. Only the embedded broker lacks some."""
    return [partition for _, partition in app.cluster.places([app.topics.state]) if partition in homes]


class SegmentReader(TopicReader):
    """Reads one worker's log from its oldest segment on."""

    def __init__(self, app: Application, generation: int, shard: int, log: StateLog) -> None:
        place = (app.topics.state, shard)
        # Some brokers move a partition's beginning past what they have compacted away.
        start = max(log.offset, app.cluster.beginnings([place])[place])
        super().__init__(app, app.topics.state, [shard], {shard: start})
        self._prefix, self.next_number = segment_key(generation, shard), log.first

    def segments_among(self, messages: list[Message], before: int) -> list[bytes]:
        """The log's next segments, up to a number. Its partition also has tombstones and older logs."""
        segments = []
        for message in messages:
            if self.next_number >= before:
                break
            key, value = message.key() or b"", message.value()
            if value is not None and key.startswith(self._prefix) and generation_of(key) >= 0:
                number = int(key[len(self._prefix) :])
                if number > self.next_number:
                    raise self.missing()
                if number == self.next_number:
                    segments.append(value)
                    self.next_number += 1
        return segments

    def missing(self) -> MissingSegment:
        return MissingSegment(
            f"the topic {self._topic} has lost records, so it cannot be relied on: check that its "
            "cleanup.policy has always been compact, and start a new application with another --name"
        )


def read_log(
    app: Application, generation: int, shard: int, log: StateLog, doing: str = ""
) -> Iterator[StateRows]:
    if log.first == log.end:
        return
    with SegmentReader(app, generation, shard, log) as reader:
        for messages in reader.read_to_end(doing=doing):
            yield from in_parts(unpack_segments(reader.segments_among(messages, log.end)), _PART_ROWS)
            if reader.next_number == log.end:
                return
        raise reader.missing()


def read_state(
    app: Application,
    layouts: Sequence[Layout],
    checkpoints: Checkpoints,
    homes: Collection[int],
    doing: str = "",
) -> Iterator[StateRows]:
    """The rows of the identities with these homes, as the last of `layouts` has them.

    Until a worker has copied its records into a log of its own, they are still where the layout before kept
    them. Before the first layout's logs, there is only version 1, which had a partition for each home.
    """
    if not layouts:
        with TopicReader(app, app.topics.state, partitions_of(app, homes)) as reader:
            yield from map(unpack_version_1, reader.read_to_end(doing=doing))
        return
    *earlier, layout = layouts
    not_copied: set[int] = set()
    for shard, checkpoint in enumerate(layout.checkpoints_in(checkpoints)):
        wanted = set(layout.homes(shard)).intersection(homes)
        if not (checkpoint and checkpoint.state.complete):
            not_copied |= wanted
        elif wanted:
            for rows in read_log(app, layout.generation, shard, checkpoint.state, doing):
                has_others = len(wanted) < len(layout.homes(shard))
                yield rows.filter(np.isin(homes_of(rows.identities), [*wanted])) if has_others else rows
    if not_copied:
        yield from read_state(app, earlier, checkpoints, not_copied, doing)


def read_older_state(app: Application, layout: Layout, shard: int, doing: str) -> Iterator[StateRows]:
    """A worker's records, as the layout before its own or an earlier release left them."""
    with CheckpointReader(app) as reader:
        earlier, checkpoints = read_layouts(app)[: layout.generation], reader.read()
    yield from read_state(app, earlier, checkpoints, layout.homes(shard), doing)


def read_live_records(app: Application) -> list[Records]:
    """Every live record once, as of the workers' last checkpoints."""
    with CheckpointReader(app) as reader:
        while True:
            layouts, checkpoints = read_layouts(app), reader.read()
            # Meanwhile a worker may clean its log, or copy older state and erase it. Then this starts again.
            try:
                records = _latest(read_state(app, layouts, checkpoints, range(STATE_PARTITIONS)))
                if _copied(reader.read()) == _copied(checkpoints):
                    return records
            except MissingSegment:
                if _first_segments(reader.read()) == _first_segments(checkpoints):
                    raise


def _copied(checkpoints: Checkpoints) -> list[tuple[int, int]]:
    return [worker for worker, checkpoint in checkpoints.items() if checkpoint.state.complete]


def _first_segments(checkpoints: Checkpoints) -> list[int]:
    return [checkpoint.state.first for checkpoint in checkpoints.values()]


def _latest(state: Iterator[StateRows]) -> list[Records]:
    identities, batches, slots, stored = Identities(), [], [np.empty(0, int)], [np.empty(0, bool)]
    for rows in state:
        slots.append(identities.add(rows.identities))
        stored.append(~rows.deletes)
        records = rows.filter(stored[-1])
        batches.append(records_from_payloads(records.identities, records.payloads))
    every, last = np.concatenate(slots), np.zeros(len(identities), int)
    np.maximum.at(last, every, np.arange(len(every)))
    is_last = (last[every] == np.arange(len(every)))[np.concatenate(stored)]
    for at, chosen in enumerate(np.split(is_last, np.cumsum([*map(len, batches)]))[:-1]):
        batches[at] = batches[at].take(np.flatnonzero(chosen))
    return [batch for batch in batches if len(batch)]
