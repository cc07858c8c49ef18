"""How far the input has been read, in offsets and in event time. It is part of a checkpoint and a layout."""

from collections.abc import Collection, Mapping, Sequence

import msgspec
from confluent_kafka import OFFSET_BEGINNING

Place = tuple[str, int]
"""A topic and one of its partitions."""

# Each move of the watermark costs a pass over the index, so it moves this many times per window.
_STEPS_PER_WINDOW = 16


class Span(msgspec.Struct, frozen=True, array_like=True):
    """Offsets `start` up to `end` of one input partition, which are all accounted for."""

    topic: str
    partition: int
    start: int
    end: int
    time: int | None = None
    """The newest event time in it, leaving out those in the future."""
    idle: bool = False

    @property
    def place(self) -> Place:
        return self.topic, self.partition


class PartitionPosition(msgspec.Struct, frozen=True, array_like=True):
    offset: int = OFFSET_BEGINNING
    time: int | None = None
    idle: bool = False


class Position(msgspec.Struct, frozen=True):
    partitions: dict[Place, PartitionPosition] = {}
    topic_ids: dict[str, str] = {}
    watermark: int | None = None
    memory: bytes = b""
    """A packed `InputMemory`: counts of ids, and the recent share of bad messages."""
    journal_offset: int = OFFSET_BEGINNING

    def offset(self, place: Place) -> int:
        return self.partitions.get(place, PartitionPosition()).offset

    def offsets(self) -> dict[Place, int]:
        return {place: progress.offset for place, progress in self.partitions.items()}

    def with_topic_ids(self, topic_ids: Mapping[str, str]) -> "Position":
        """A topic with a new id was made again, so it starts afresh."""
        if topic_ids.items() <= self.topic_ids.items():
            return self
        recreated = {topic for topic, id in topic_ids.items() if self.topic_ids.get(topic, id) != id}
        kept = {place: progress for place, progress in self.partitions.items() if place[0] not in recreated}
        return msgspec.structs.replace(self, partitions=kept, topic_ids={**self.topic_ids, **topic_ids})

    def advanced(self, spans: Sequence[Span], topics: Collection[str], window: int) -> "Position":
        """Past spans that each reach from this position or before. Only `topics` bear on the watermark."""
        partitions = dict(self.partitions)
        for span in spans:
            times = (partitions.get(span.place, PartitionPosition()).time, span.time)
            newest = max((time for time in times if time is not None), default=None)
            partitions[span.place] = PartitionPosition(span.end, newest, span.idle)
        watermark = self.watermark
        if window:
            reached = _reached([progress for place, progress in partitions.items() if place[0] in topics])
            step = max(1, window // _STEPS_PER_WINDOW)
            if reached is not None and (watermark is None or reached >= watermark + step):
                watermark = reached
        return msgspec.structs.replace(self, partitions=partitions, watermark=watermark)


def _reached(partitions: list[PartitionPosition]) -> int | None:
    """The event time of the slowest partition that is not idle, or the newest of all if every one is."""
    active = [progress.time for progress in partitions if not progress.idle]
    if not active:
        return max((progress.time for progress in partitions if progress.time is not None), default=None)
    known = [time for time in active if time is not None]
    return min(known) if len(known) == len(active) else None
