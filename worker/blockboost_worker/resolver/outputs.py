"""The resolver's three topics, and the messages that it writes to them."""

from dataclasses import astuple
from itertools import repeat

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from confluent_kafka import Message, murmur2

from blockboost.entities.entities import Entities, Regrouped, entity_ids
from blockboost.entities.storing import to_values
from blockboost.errors import BlockBoostError
from blockboost.records import SEPARATOR
from blockboost_worker.resolver.settings import ResolverSettings
from blockboost_worker.stream.application import Application
from blockboost_worker.stream.columns import as_list, as_numpy
from blockboost_worker.stream.topics import TopicSpec, create_topics, ensure_topics, owned_topics
from blockboost_worker.stream.writes import Write

# A broker measures an input batch as it was compressed, so a copy can be larger than the input's limit.
_LEAST_UNIQUE_MESSAGE_BYTES = 4 << 20
_MIRRORED = ("cleanup.policy", "retention.ms", "segment.ms", "max.compaction.lag.ms", "delete.retention.ms")
_PLAIN = SEPARATOR * 2


class Outputs:
    """Making it creates the topics that are missing. `facts` also covers those that the resolver reads."""

    def __init__(self, app: Application, settings: ResolverSettings) -> None:
        self._entities, self._state, self._unique = (
            settings.entities_topic,
            settings.state_topic,
            settings.unique,
        )
        taken = [*settings.input, *astuple(app.topics), self._state, self._entities, self._unique]
        for flag, topic in (("--entities", self._entities), ("--unique", self._unique)):
            if topic and taken.count(topic) > 1:
                raise BlockBoostError(f"{flag} needs a topic of its own, and {topic} already has another use")
        self.facts = app.describe(settings.input)
        partitions = max(facts.partitions for facts in self.facts.values())
        own = [
            TopicSpec(self._state, compacted=True),
            TopicSpec(self._entities, compacted=True, partitions=partitions, any_partitions=True),
        ]
        if self._unique and app.embedded:
            own.append(TopicSpec(self._unique))
        self.facts |= ensure_topics(app, [*owned_topics(app), *own])
        if self._unique:
            if not app.existing([self._unique]):
                spec = TopicSpec(self._unique, partitions=partitions, config=_like_the_input(app))
                app.patiently("creating topics", lambda: create_topics(app, [spec]))
            self.facts |= app.describe([self._unique])

    def regrouped(self, entities: Entities, slots: Regrouped) -> list[Write]:
        gone = entities.names.take(slots.gone)
        values = as_list(to_values(entities, slots.changed))
        return [
            Write(self._state, values, as_list(entities.names.take(slots.changed).cast(pa.large_binary()))),
            Write(self._state, [None] * len(gone), as_list(gone)),
            self.entities_of(entities, slots.moved),
            self._entity_write(gone, [None] * len(gone)),
        ]

    def entities_of(self, entities: Entities, slots: np.ndarray) -> Write:
        values = pc.binary_join_element_wise('{"entity":"', entity_ids(entities.numbers(slots)), '"}', "")
        return self._entity_write(entities.names.take(slots), as_list(values.cast(pa.binary())))

    def unique(self, messages: list[Message]) -> Write:
        """Each keeps its partition, and so its order among the messages with its key."""
        assert self._unique
        partitions = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        return Write(
            self._unique,
            list(map(Message.value, messages)),
            list(map(Message.key, messages)),
            (partitions % self.facts[self._unique].partitions).tolist(),
            list(map(Message.headers, messages)),
            [max(0, time) for _, time in map(Message.timestamp, messages)],
        )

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
    configs = list(app.configs(app.settings.input).values())
    largest = max(_LEAST_UNIQUE_MESSAGE_BYTES, *(int(config["max.message.bytes"]) for config in configs))
    mirrored = {key: configs[0][key] for key in _MIRRORED if key in configs[0]} if len(configs) == 1 else {}
    return mirrored | {"max.message.bytes": str(largest)}
