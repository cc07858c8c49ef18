"""How an input topic's first messages decode. It shows the fields' names and never their values."""

import time
from collections import Counter
from collections.abc import Iterator

import pyarrow.compute as pc
from confluent_kafka import Message, TopicPartition

from blockboost.retries.advice import Advisor
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader, place_of
from blockboost_worker.messages.causes import StopReading
from blockboost_worker.messages.decoder import Decoded, Decoder
from blockboost_worker.messages.reader import MessageReader
from blockboost_worker.preflight.findings import Finding, Level

# The first pause is a fiftieth of a second, and each is twice the last.
_MAX_REGISTRY_PAUSE = 0.5


def check_sample(app: Application, topic: str, size: int) -> Iterator[Finding]:
    messages = _first_messages(app, topic, size)
    if not messages:
        yield Finding(Level.WARN, f"{topic} is empty, so its messages could not be checked")
        return
    decoder = Decoder(app.settings, app.cluster.compacted([topic]), _pause_or_give_up)
    decoded, reader = decoder.decode(messages), decoder.readers[topic]
    usable = len(messages) - len(decoded.dead)
    for cause, count in Counter(decoded.dead.values()).most_common():
        level = Level.FAIL if 2 * usable < len(messages) else Level.WARN
        yield Finding(level, f"{topic}: each of {count:,} messages in {len(messages):,} {cause.explanation}")
    if usable:
        kind = f"Debezium events in {reader.parser.format}" if reader.is_debezium else reader.parser.format
        deletes = int(decoded.deletes.sum())
        yield Finding(Level.OK, f"{topic}: {usable - deletes:,} records and {deletes:,} deletes, as {kind}")
        yield _identity(topic, reader)
        yield from _fields(decoded)
        yield from _retries(topic, messages, decoded, decoder)


def _first_messages(app: Application, topic: str, size: int) -> list[Message]:
    """As many from each partition, since a retry may be on another one than its event."""
    places, messages = app.cluster.places([topic]), []
    ends = app.cluster.ends(places, committed=True)
    filled = [place[1] for place, start in app.cluster.beginnings(places).items() if start < ends[place]]
    with TopicReader(app, topic, filled) as reader:
        wanted = dict.fromkeys(filled, -(-size // max(1, len(filled))))
        unfinished = {partition: ends[topic, partition] for partition in filled}
        for batch in reader.read_to_end(unfinished):
            for message in batch:
                _, partition = place_of(message)
                wanted[partition] -= 1
                if wanted[partition] >= 0:
                    messages.append(message)
                elif unfinished.pop(partition, None):
                    reader.consumer.pause([TopicPartition(topic, partition)])
    return messages[:size]


def _pause_or_give_up(seconds: float) -> None:
    if seconds > _MAX_REGISTRY_PAUSE:
        raise StopReading("the Schema Registry does not answer; check --registry")
    time.sleep(seconds)


def _identity(topic: str, reader: MessageReader) -> Finding:
    counts = reader.counts
    if counts.key_is_id and (reader.is_debezium or counts.without_id > counts.with_id):
        return Finding(Level.OK, f"{topic}: a record's id is its message's key")
    if counts.with_id >= counts.without_id:
        deletes = (
            "deletes its key's record" if reader.keys_are_ids else "is a dead letter, as keys are not ids"
        )
        return Finding(Level.OK, f"{topic}: a record's id is its id field, and a null value {deletes}")
    return Finding(
        Level.WARN,
        f"{topic}: no id field, so each message is a new record; for updates and deletes, give --id",
    )


def _fields(decoded: Decoded) -> Iterator[Finding]:
    records = len(decoded.records) - len(decoded.dead) - int(decoded.deletes.sum())
    width = max(map(len, decoded.records.fields), default=0)
    for name, column in decoded.records.fields.items():
        values = column.filter(pc.not_equal(column, ""))
        filled, distinct = len(values) / max(records, 1), len(values.unique())
        yield Finding(Level.DETAIL, f"{name:<{width}}  {filled:>4.0%} filled  {distinct:>7,} distinct")


def _retries(topic: str, messages: list[Message], decoded: Decoded, decoder: Decoder) -> Iterator[Finding]:
    rows = [row for row in range(len(messages)) if row not in decoded.dead and not decoded.deletes[row]]
    records, advisor = decoded.records.take(rows), Advisor()
    values = decoder.values([messages[row] for row in rows], [topic] * len(rows), records.ids.to_pylist())
    advisor.add(values, records.identities())
    for advice in advisor.advice():
        yield Finding(Level.WARN, f"{topic}: of these, {advice}")
