"""The state topic as a whole."""

from collections.abc import Iterable, Iterator

from confluent_kafka import Message

from blockboost import Records
from blockboost.kernels.arrow import in_parts
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.kafka.writes import Write
from blockboost_worker.stored.state import SEGMENT_ROLL_KEY, StateBatch


def segment_roll(topic: str, partitions: Iterable[int]) -> Write:
    """A dummy tombstone for each partition: a broker compacts an old segment only after a new write."""
    chosen = list(partitions)
    return Write(topic, [None] * len(chosen), [SEGMENT_ROLL_KEY] * len(chosen), chosen)


def read_live_records(app: Application) -> Iterator[Records]:
    """Every live record once. It holds one of the state's partitions in memory at a time."""
    for _, partition in app.cluster.places([app.topics.state]):
        latest: dict[bytes | None, Message] = {}
        with TopicReader(app, app.topics.state, [partition]) as reader:
            for messages in reader.read_to_end():
                latest.update(zip(map(Message.key, messages), messages, strict=True))
        live = [message for message in latest.values() if message.value() is not None]
        for some in in_parts(live, 50_000):
            yield from StateBatch.of(some).records()
