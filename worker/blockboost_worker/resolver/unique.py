"""Sends each input message either to the unique topic or, with the reason, to the dropped topic."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost.entities.entities import Entities, ScoredPairs
from blockboost.kernels import arrow
from blockboost.kernels.arrow import as_list, as_numpy
from blockboost.kernels.hashes import hash_spans
from blockboost.records.batch import split_identities
from blockboost.unique.digests import RULE_NAMES
from blockboost.unique.filtering import DuplicateFilter
from blockboost.unique.kept import SAVED
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.kafka.writes import Write
from blockboost_worker.messages.decoder import Decoder
from blockboost_worker.resolver.input_messages import InputMessages
from blockboost_worker.resolver.outputs import Outputs
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.timers import Every
from blockboost_worker.settings.resolver import ResolverSettings
from blockboost_worker.stored import ledger

log = logging.getLogger(__name__)

LOG_SECONDS = 60.0


class UniqueStage:
    def __init__(
        self, app: Application, settings: ResolverSettings, duplicates: DuplicateFilter, outputs: Outputs
    ) -> None:
        self._app, self._topic, self._duplicates, self._outputs = (
            app,
            settings.unique or "",
            duplicates,
            outputs,
        )
        self._decoder = (
            Decoder(settings, app.cluster.compacted(settings.input), app.pause) if settings.unique else None
        )
        self._input_messages = InputMessages(app, settings.accept_input_loss)
        self._dropped_topic = settings.dropped_topic
        self._counts: Counter[str] = Counter()
        self._every_log = Every(LOG_SECONDS)

    def close(self) -> None:
        self._log()
        self._input_messages.close()

    @property
    def max_batch(self) -> int:
        """How many messages one `apply` should be given."""
        return self._input_messages.max_batch

    def apply(self, rows: pa.RecordBatch, pairs: ScoredPairs, window: int) -> list[Write]:
        """`rows` are the ledger's. A dead letter is kept, since nothing is known of it."""
        assert self._decoder
        messages, outcomes = self._input_messages.fetch(rows), as_numpy(rows["outcome"])
        found = np.fromiter((message is not None for message in messages), bool, len(messages))
        deletes = outcomes == ledger.DELETED
        judged = deletes | (found & (outcomes != ledger.DEAD))
        records, contents = rows.filter(judged), messages[judged]
        contents[deletes[judged]] = None
        ids = as_list(split_identities(records["identity"])[2])
        values = self._decoder.values(contents.tolist(), as_list(records["topic"]), ids)
        if values.names:
            self._duplicates.digester.refuse_unseen(values.names)
        filtered = self._duplicates.apply(
            records["identity"],
            values,
            pairs.among(judged),
            deletes=deletes[judged],
            times=as_numpy(records["time"]),
            messages=_hashes(contents.tolist(), Message.value) + 2 * _hashes(contents.tolist(), Message.key),
            window=window,
        )
        rules = np.zeros(len(rows), np.uint8)
        rules[judged] = filtered.rules
        self._count(rules[found])
        return [
            self._outputs.unique(messages[found & (rules == 0)].tolist()),
            self._outputs.dropped(messages[rules > 0].tolist(), filtered.dropped),
        ]

    def load(self, entities: Entities, saved: np.ndarray) -> None:
        """`saved` is what the state holds, by the slots of `entities`."""
        slots, times = entities.live_slots(), entities.graph.records["time"]
        for some in arrow.in_parts(slots[np.argsort(times[slots], stable=True)]):
            self._duplicates.kept.load(entities.identities.take(some), saved[some], times[some])

    def recover(self, entities: Entities, saved: np.ndarray) -> None:
        """Work out the digests again from the unique topic, which holds just the messages that were kept.

        The state has a hash of each record's last kept message, which tells the record of each message.
        """
        assert self._decoder
        slots = np.flatnonzero(saved["message"])
        if not len(slots):
            return
        slots = slots[np.lexsort((entities.graph.records["arrival"][slots], saved["message"][slots]))]
        times, inputs = entities.graph.records["time"][slots], self._app.settings.input
        owners = _Owners(saved["message"][slots], times, split_identities(entities.identities.take(slots))[2])
        with TopicReader(self._app, self._topic) as reader:
            for messages in reader.read_to_end(doing=f"Reading {self._topic} to see what was kept"):
                rows, places = owners.find(messages)
                identities = entities.identities.take(slots[places]).cast(pa.string())
                _, sources, ids = map(as_list, split_identities(identities))
                topics = [source if source in inputs else inputs[0] for source in sources]
                values = self._decoder.values([messages[row] for row in rows], topics, ids)
                fresh = np.zeros(len(rows), SAVED)
                fresh["digest"] = self._duplicates.digester.digests(values, identities)[0]
                fresh["message"] = saved["message"][slots[places]]
                self._duplicates.kept.load(identities, fresh, times[places])

    def log_counts(self) -> None:
        if self._every_log.due():
            self._log()

    def _log(self) -> None:
        counts, self._counts = self._counts, Counter()
        kept = counts.pop("kept", 0)
        if kept or counts:
            rules = ", ".join(f"{count:,} by the rule {rule}" for rule, count in counts.items())
            where = f": {rules}. They are in {self._dropped_topic}" if counts else ""
            log.info("Kept %s messages and dropped %s%s", f"{kept:,}", f"{counts.total():,}", where)

    def _count(self, rules: np.ndarray) -> None:
        for rule, count in zip(RULE_NAMES, np.bincount(rules).tolist(), strict=False):
            if count:
                self._counts[rule or "kept"] += count
                metrics.UNIQUE.labels(rule or "kept").inc(count)
        metrics.DROPPED.inc(int(np.count_nonzero(rules)))


class _Owners:
    """Finds the record of each message, from the records' sorted hashes. No record is given two."""

    def __init__(self, hashes: np.ndarray, times: np.ndarray, ids: pa.Array) -> None:
        self._hashes, self._times, self._ids = np.append(hashes, 0), times, ids
        self._taken = np.zeros(len(self._hashes), np.int32)

    def find(self, messages: list[Message]) -> tuple[list[int], np.ndarray]:
        """The rows of the messages that have an owner, and the owners' places."""
        of_value, rows, places = _hashes(messages, Message.value), [], []
        for wanted, is_whole in ((of_value + 2 * _hashes(messages, Message.key), True), (of_value, False)):
            for row, first in enumerate(np.searchsorted(self._hashes[:-1], wanted).tolist()):
                place, message = first + self._taken[first], messages[row]
                if self._hashes[place] == wanted[row] and (is_whole or self._has_its_key(place, message)):
                    self._taken[first] += 1
                    rows.append(row)
                    places.append(place)
        return rows, np.array(places, int)

    def _has_its_key(self, place: int, message: Message) -> bool:
        """Version 1 of the state hashed only the value, so the id or the time must rule out another key."""
        id = self._ids[place].as_py().encode()
        return message.key() in (None, b"", id) or self._times[place] == message.timestamp()[1]


def _hashes(messages: list, part: Callable[[Message], Any]) -> np.ndarray:
    parts = [None if message is None else part(message) for message in messages]
    return hash_spans(*arrow.bytes_of(pa.array(parts, pa.large_binary())))
