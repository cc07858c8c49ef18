"""The resolver's topics, and the messages that it writes to them."""

from dataclasses import astuple
from itertools import repeat

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message, murmur2

from blockboost import BlockBoostError
from blockboost.entities.entities import Entities, Regrouped, entity_ids
from blockboost.kernels.arrow import as_list, as_numpy
from blockboost.records.batch import SEPARATOR
from blockboost.unique.kept import KeptRecords
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import place_of
from blockboost_worker.kafka.topics import TopicSpec, create_topics, ensure_topics, owned_topics
from blockboost_worker.kafka.writes import Write
from blockboost_worker.settings.resolver import ResolverSettings
from blockboost_worker.stored.dead_letters import headers_of, own_headers
from blockboost_worker.stored.resolver_state import to_values

# A broker measures an input batch as it was compressed, so a copy can be larger than the input's limit.
_MIN_UNIQUE_MESSAGE_BYTES = 4 << 20
_ADDED_HEADER_BYTES = 10_000
_MIRRORED = ("cleanup.policy", "retention.ms", "segment.ms", "max.compaction.lag.ms", "delete.retention.ms")
_PLAIN = SEPARATOR * 2


class Outputs:
    """Making it creates the topics that are missing. `facts` also covers those that the resolver reads."""

    def __init__(self, app: Application, settings: ResolverSettings) -> None:
        self._entities = settings.entities_topic
        self._state = settings.state_topic
        self._unique = settings.unique
        self._dropped = settings.dropped_topic
        taken = [*settings.input, *astuple(app.topics)]
        taken += filter(None, (self._state, self._dropped, self._entities, self._unique))
        for flag, topic in (("--entities", self._entities), ("--unique", self._unique)):
            if topic and taken.count(topic) > 1:
                raise BlockBoostError(f"{flag} needs a topic of its own, and {topic} already has another use")
        self.facts = app.cluster.describe(settings.input)
        partitions = max(facts.partitions for facts in self.facts.values())
        own = [
            TopicSpec(self._state, compacted=True),
            TopicSpec(self._entities, compacted=True, partitions=partitions, any_partitions=True),
        ]
        if self._unique:
            # It also holds the headers that are added to each message.
            size = {"max.message.bytes": str(_largest_message(app) + _ADDED_HEADER_BYTES)}
            own.append(TopicSpec(self._dropped, any_partitions=True, holds_values=True, config=size))
        if self._unique and app.embedded:
            own.append(TopicSpec(self._unique))
        self.facts |= ensure_topics(app, [*owned_topics(app), *own])
        if self._unique:
            if not app.cluster.existing([self._unique]):
                spec = TopicSpec(self._unique, partitions=partitions, config=_like_the_input(app))
                app.cluster.retry_until_answered("creating topics", lambda: create_topics(app, [spec]))
            self.facts |= app.cluster.describe([self._unique])

    def regrouped(self, entities: Entities, kept: KeptRecords, slots: Regrouped) -> list[Write]:
        gone = entities.identities.take(slots.gone)
        return [
            self.state_of(entities, kept, slots.changed),
            Write(self._state, [None] * len(gone), as_list(gone)),
            self.entities_of(entities, slots.moved),
            self._entity_write(gone, [None] * len(gone)),
        ]

    def state_of(self, entities: Entities, kept: KeptRecords, slots: np.ndarray) -> Write:
        identities = entities.identities.take(slots)
        values = to_values(entities, slots, kept.saved_of(identities))
        return Write(self._state, as_list(values), as_list(identities.cast(pa.large_binary())))

    def entities_of(self, entities: Entities, slots: np.ndarray) -> Write:
        values = pc.binary_join_element_wise('{"entity":"', entity_ids(entities.numbers(slots)), '"}', "")
        return self._entity_write(entities.identities.take(slots), as_list(values.cast(pa.binary())))

    def unique(self, messages: list[Message]) -> Write:
        """Each keeps its partition, and so its order among the messages with its key."""
        assert self._unique
        partitions = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        return Write(
            self._unique,
            list(map(Message.value, messages)),
            list(map(Message.key, messages)),
            (partitions % self.facts[self._unique].partitions).tolist(),
            list(map(headers_of, messages)),
            [max(0, time) for _, time in map(Message.timestamp, messages)],
        )

    def dropped(self, messages: list[Message], reasons: pa.Table) -> Write:
        """`reasons` is `Filtered.dropped`. The messages get the present time, from which erasure counts."""
        headers = []
        for message, reason in zip(messages, reasons.drop_columns("row").to_pylist(), strict=True):
            topic, partition = place_of(message)
            facts = reason | {"topic": topic, "partition": partition, "offset": message.offset()}
            headers.append([*(headers_of(message) or ()), *own_headers(facts)])
        values, keys = (list(map(part, messages)) for part in (Message.value, Message.key))
        return Write(self._dropped, values, keys, headers=headers)

    def _entity_write(self, identities: pa.Array, values: list[bytes | None]) -> Write:
        """Keys are partitioned as Java's clients do it, so that the topic can be joined with their topics."""
        keys = as_list(pc.binary_slice(identities.cast(pa.large_binary()), len(_PLAIN), 2**31))
        qualified = np.flatnonzero(~as_numpy(pc.starts_with(identities, _PLAIN)))
        for row, identity in zip(qualified.tolist(), as_list(identities.take(qualified)), strict=True):
            scope, source, id = identity.split(SEPARATOR, 2)
            parts = {"id": id, "source": source, "scope": scope}
            keys[row] = msgspec.json.encode({name: part for name, part in parts.items() if part})
        partitions = list(map(murmur2, keys, repeat(self.facts[self._entities].partitions)))
        return Write(self._entities, values, keys, partitions)


def _like_the_input(app: Application) -> dict[str, str]:
    """A copy is kept as long as its original, but several inputs' keys must not compact each other."""
    configs = list(app.cluster.configs(app.settings.input).values())
    mirrored = {key: configs[0][key] for key in _MIRRORED if key in configs[0]} if len(configs) == 1 else {}
    return mirrored | {"max.message.bytes": str(_largest_message(app))}


def _largest_message(app: Application) -> int:
    limits = [int(config["max.message.bytes"]) for config in app.cluster.configs(app.settings.input).values()]
    return max([_MIN_UNIQUE_MESSAGE_BYTES, *limits])
