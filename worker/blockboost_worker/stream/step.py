"""One batch through the index, and the messages that record what it did."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from blockboost import Index, Model, Outcome
from blockboost.errors import BlockBoostError
from blockboost_worker import metrics
from blockboost_worker.durations import milliseconds
from blockboost_worker.stream import ledger
from blockboost_worker.stream.application import TopicFacts, TopicNames
from blockboost_worker.stream.columns import as_list, as_numpy
from blockboost_worker.stream.dead_letters import dead_letter_write
from blockboost_worker.stream.events import Event, encode_event, pair_events, withdraw_events
from blockboost_worker.stream.frame import Frame
from blockboost_worker.stream.layout import Layout
from blockboost_worker.stream.settings import WorkerSettings
from blockboost_worker.stream.state import state_keys, state_values
from blockboost_worker.stream.writes import Write

_LEDGER_OUTCOMES = np.zeros(max(Outcome) + 1, np.uint8)
_LEDGER_OUTCOMES[list(Outcome)] = [ledger.OUTCOMES.index(outcome.name.lower()) for outcome in Outcome]
_FEWEST_TO_JUDGE = 20


@dataclass(frozen=True)
class Engine:
    model: Model
    index: Index


@dataclass(frozen=True)
class Step:
    writes: list[Write]
    stored: Frame
    """The rows that changed this worker's index, with their codes."""
    sequences: np.ndarray
    """Those of `stored`."""
    expired_before: int | None


class Stepper:
    def __init__(
        self, settings: WorkerSettings, layout: Layout, topics: TopicNames, facts: dict[str, TopicFacts]
    ) -> None:
        self._settings = settings
        self._layout = layout
        self._topics = topics
        self._facts = facts

    def apply(self, engine: Engine, frame: Frame, first_sequence: int, expired_before: int | None) -> Step:
        """The frame's messages in order, then the expiry. Never call it twice for the same messages."""
        rows = frame.rows
        sequences = np.arange(first_sequence, first_sequence + len(frame))
        keys, partitions = state_keys(rows["identity"])
        owned = partitions % self._layout.workers == self._settings.shard
        good = as_numpy(rows["cause"].is_null())
        with metrics.STAGE_SECONDS.labels("encode").time():
            codes = frame.codes_of(engine.model)
        if not first_sequence:
            _refuse_strange_fields(engine.model, codes[good & ~as_numpy(rows["delete"])])
        coded = Frame(rows, silent=frame.silent, model=engine.model.id, codes=codes)

        outcomes = np.full(len(frame), ledger.DEAD, np.uint8)
        outcomes[good], events = self._probe(engine, coded.filter(good), sequences[good], owned[good])

        changed = owned & good
        stored = coded.filter(changed)
        if not changed.all():
            keys = as_list(stored.rows["identity"])
        values = state_values(engine.model, stored.codes_of(engine.model), sequences[changed], stored.rows)
        writes = [self._event_write(events), self._state_write(values, keys, partitions[changed])]
        if expired_before is not None:
            writes.append(self._expire(engine.index, expired_before))
        if (dead := owned & ~good).any():
            writes.append(dead_letter_write(self._topics.dead_letters, rows.filter(dead)))
            for cause in as_list(rows["cause"].filter(dead)):
                metrics.DEAD_LETTERS.labels(cause).inc()

        header = ledger.LedgerHeader(
            self._layout.generation,
            self._settings.shard,
            self._layout.workers,
            first_sequence + len(frame) - 1,
            engine.model.id,
            milliseconds(self._settings.window),
            expired_before,
            frame.silent,
        )
        own_rows = rows if owned.all() else rows.filter(owned)
        entries = ledger.pack_entry(header, own_rows, sequences[owned], outcomes[owned])
        writes.append(Write(self._topics.ledger, list(entries)))
        for outcome, count in zip(ledger.OUTCOMES, np.bincount(outcomes[owned]).tolist(), strict=False):
            if count:
                metrics.RECORDS.labels(outcome).inc(count)
        return Step([write for write in writes if write.values], stored, sequences[changed], expired_before)

    def _probe(
        self, engine: Engine, frame: Frame, sequences: np.ndarray, owned: np.ndarray
    ) -> tuple[np.ndarray, list[Event]]:
        if not len(frame):
            return np.empty(0, np.uint8), []
        identities = frame.rows["identity"]
        with metrics.STAGE_SECONDS.labels("probe").time():
            changes = engine.index.apply(
                identities,
                frame.codes_of(engine.model),
                sequences,
                times=as_numpy(frame.rows["time"]),
                deletes=as_numpy(frame.rows["delete"]),
                owned=owned if self._layout.shards else None,
                probe=not frame.silent,
            )
        outcomes = _LEDGER_OUTCOMES[changes.outcomes]
        if frame.silent:
            return outcomes, []

        deleted = outcomes == ledger.DELETED
        gone = owned & (deleted | (outcomes == ledger.UPDATED))
        withdrawals = withdraw_events(identities.filter(gone), deleted[gone], sequences[gone])
        kept = changes.probability >= self._settings.min_probability
        right = changes.rows[kept]
        scores = (changes.distance[kept], changes.probability[kept], changes.evidence[kept])
        pairs = pair_events(
            engine.model, changes.left.filter(kept), identities.take(right), *scores, sequences[right]
        )

        metrics.PROBES.inc(len(frame))
        metrics.VISITED.inc(changes.visited)
        metrics.CAPPED.inc(changes.capped)
        metrics.WITHOUT_EVIDENCE.inc(changes.without_evidence)
        metrics.PAIRS.inc(len(pairs))
        metrics.DISTANCES.observe(scores[0])
        metrics.WITHDRAWALS.inc(len(withdrawals))
        # The sort is stable, so a record's withdrawal comes before its new pairs.
        return outcomes, sorted([*withdrawals, *pairs], key=attrgetter("sequence"))

    def _expire(self, index: Index, before: int) -> Write:
        keys, partitions = state_keys(index.expire(before))
        metrics.EXPIRED.inc(len(keys))
        return self._state_write([None] * len(keys), keys, partitions)

    def _event_write(self, events: list[Event]) -> Write:
        count = self._facts[self._topics.output].partitions
        partitions = [event.sequence % count for event in events] if count > 1 else None
        return Write(self._topics.output, list(map(encode_event, events)), partitions=partitions)

    def _state_write(self, values: list[bytes | None], keys: list[bytes], partitions: np.ndarray) -> Write:
        # Only the embedded broker has fewer partitions than were asked for.
        count = self._facts[self._topics.state].partitions
        return Write(self._topics.state, values, keys, (partitions % count).tolist())


def _refuse_strange_fields(model: Model, first_codes: np.ndarray) -> None:
    if len(first_codes) >= _FEWEST_TO_JUDGE and not model.has_evidence(first_codes).any():
        raise BlockBoostError(
            f"the first {len(first_codes)} records have none of the model's fields "
            f"({', '.join(model.field_names)}): pass another --model, or --rename the fields"
        )
