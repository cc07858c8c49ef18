"""The resolver's loop. Entities, unique messages, its state and its place commit in one transaction."""

import contextlib
import logging
import threading
import time

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from blockboost import BlockBoostError
from blockboost.entities.entities import Entities, ScoredPairs
from blockboost.kernels.arrow import as_numpy, in_parts
from blockboost.unique.filtering import DuplicateFilter
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.kafka.topics import recreated_error
from blockboost_worker.kafka.transactions import Committer
from blockboost_worker.kafka.writes import Write
from blockboost_worker.resolver.input_messages import LOSS_REMEDY
from blockboost_worker.resolver.ledger_merger import LedgerBatch, LedgerMerger
from blockboost_worker.resolver.outputs import Outputs
from blockboost_worker.resolver.unique import UniqueStage
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.memory import MemoryBudget
from blockboost_worker.runtime.service import HEARTBEAT_SECONDS, Service
from blockboost_worker.runtime.timers import Every
from blockboost_worker.settings.resolver import ResolverSettings
from blockboost_worker.stored import ledger
from blockboost_worker.stored.feedback import LatestVerdicts
from blockboost_worker.stored.resolver_checkpoint import RESOLVER_CHECKPOINT, RESOLVER_KEY, ResolverCheckpoint
from blockboost_worker.stored.resolver_state import Loader

log = logging.getLogger(__name__)


_RECORDS_PER_REFILL = 50_000
_USUAL_MESSAGES, _MAX_MESSAGES = 30_000, 400_000
# The client's own limit must not refuse a message that the input held.
_CLIENT = {"message.max.bytes": str(64 << 20)}


class ResolverLoop(Service):
    def __init__(
        self, settings: ResolverSettings, stop: threading.Event | None = None, embedded: bool = False
    ) -> None:
        super().__init__(stop)
        self.settings = settings.model_copy(update={"kafka": _CLIENT | settings.kafka})
        self._heartbeat = Every(HEARTBEAT_SECONDS)
        self._embedded = embedded
        self._visited = 0
        self._entities, self._duplicates = Entities(settings), DuplicateFilter(settings)
        self._verdicts = LatestVerdicts()
        self._budget = MemoryBudget(
            settings.memory_budget, "give the resolver more memory, or start the shard that it is waiting for"
        )

    def _start(self, stack: contextlib.ExitStack) -> None:
        settings, started = self.settings, time.monotonic()
        app = self._app = Application(settings, self.stop, self._embedded)
        self._outputs = Outputs(app, settings)
        self._committer = Committer(app, RESOLVER_KEY)
        stack.callback(self._committer.close)
        self._checkpoint = self._take_over(self._committer.claim())
        self.committed = self._checkpoint.cursor.sequence + 1
        self._unique = UniqueStage(app, settings, self._duplicates, self._outputs)
        stack.callback(self._unique.close)
        saved = self._restore()
        self._fill_entities_topic()
        self._remember_kept_records(saved)

        self._feedback = stack.enter_context(TopicReader(app, app.topics.feedback))
        self._apply_verdicts([message for messages in self._feedback.read_to_end() for message in messages])
        least = min(settings.entity_probability, settings.unique_probability or 1)
        self._merger = LedgerMerger(app, self._checkpoint.cursor, least)
        stack.callback(self._merger.close)
        seconds = time.monotonic() - started
        log.info("At work with %s records, restored in %.1f s", f"{len(self._entities):,}", seconds)

    def _take_over(self, claimed: bytes | None) -> ResolverCheckpoint:
        settings, app = self.settings, self._app
        checkpoint = RESOLVER_CHECKPOINT.unpack(claimed) if claimed else ResolverCheckpoint()
        if not claimed and any(app.cluster.ends([(settings.state_topic, 0)]).values()):
            raise recreated_error(app.topics.checkpoints)
        if checkpoint.unique and settings.unique is None:
            raise BlockBoostError(
                f"running without --unique would leave a gap in {checkpoint.unique}: "
                "name that topic again, or pass --unique '' to stop writing it"
            )
        copied = settings.input if settings.unique else []
        relied_on = [settings.state_topic, app.topics.ledger, app.topics.output, *copied]
        known = {topic: checkpoint.topic_ids.get(topic) for topic in relied_on}
        if settings.accept_input_loss:
            known |= dict.fromkeys(copied)
        checkpoint.topic_ids = {topic: id or self._outputs.facts[topic].id for topic, id in known.items()}
        checkpoint.unique = settings.unique or None
        self._check_topics(checkpoint)
        return checkpoint

    def _check_topics(self, checkpoint: ResolverCheckpoint) -> None:
        for topic in self._app.cluster.recreated(checkpoint.topic_ids):
            lost = f"{topic} was made again, so messages that were not yet copied are gone: {LOSS_REMEDY}"
            raise BlockBoostError(lost) if topic in self.settings.input else recreated_error(topic)

    def _restore(self) -> np.ndarray:
        """Returns what `unique` remembered of each record."""
        loader = Loader(self._entities)
        with TopicReader(self._app, self.settings.state_topic, [0]) as reader:
            for messages in reader.read_to_end(doing="Restoring the entities"):
                identities = pa.array(list(map(Message.key, messages)), pa.binary())
                loader.add(identities, pa.array(list(map(Message.value, messages)), pa.large_binary()))
                self._budget.check()
        loader.finish(self._checkpoint.next_number)
        return loader.saved

    def _remember_kept_records(self, saved: np.ndarray) -> None:
        """Digests that were made under other settings are of no use, and are made again."""
        checkpoint, topic, duplicates = self._checkpoint, self.settings.unique, self._duplicates
        wanted = (self._outputs.facts[topic].id, duplicates.digester.fingerprint) if topic else None
        if wanted and checkpoint.digests == wanted:
            self._unique.load(self._entities, saved)
        else:
            # Cleared first, so that after a crash the next start does all this again.
            checkpoint.digests, checkpoint.names_seen = None, False
            if wanted:
                self._unique.recover(self._entities, saved)
                for some in in_parts(
                    np.flatnonzero(saved["message"] | saved["digest"][:, 0]), _RECORDS_PER_REFILL
                ):
                    self._app.pause(0)
                    self._submit([self._outputs.state_of(self._entities, duplicates.kept, some)])
            checkpoint.digests = wanted
        if checkpoint.names_seen:
            duplicates.digester.trust_names()

    def _fill_entities_topic(self) -> None:
        """A topic that is new to the checkpoint gets every record. That is safe to repeat after a crash."""
        topic = self.settings.entities_topic, self._outputs.facts[self.settings.entities_topic].id
        if self._checkpoint.entities != topic:
            for some in in_parts(self._entities.live_slots(), _RECORDS_PER_REFILL):
                self._app.pause(0)
                self._submit([self._outputs.entities_of(self._entities, some)])
            self._checkpoint.entities = topic
        # The first checkpoint goes alone, so that state without one can only mean that it was lost.
        self._submit([])
        self._committer.drain()

    def _turn(self) -> None:
        if self._heartbeat.due():
            self._check_topics(self._checkpoint)
            self._budget.check()
            metrics.LAG.set(self._merger.lag())
            self._unique.log_counts()
            self._submit([])
        if verdicts := self._feedback.poll(timeout=0):
            self._apply_verdicts(verdicts)
        if batch := self._merger.next(self._batch_size()):
            self._apply(batch)

    def _finish(self) -> None:
        self._committer.drain()

    def _batch_size(self) -> int:
        """A change to a huge entity costs a walk over all of it, so then many messages share each walk."""
        wanted = min(max(_USUAL_MESSAGES, self._visited // 2), _MAX_MESSAGES)
        return min(wanted, self._unique.max_batch) if self.settings.unique else wanted

    def _apply_verdicts(self, messages: list[Message]) -> None:
        verdicts = self._verdicts.add(messages)
        self._entities.apply_verdicts(verdicts)
        self._duplicates.apply_verdicts(verdicts)
        self._submit(self._regroup())

    def _apply(self, batch: LedgerBatch) -> None:
        rows, writes = batch.rows, []
        pairs = ScoredPairs(
            np.searchsorted(as_numpy(rows["sequence"]), batch.pairs["sequence"].to_numpy()),
            batch.pairs["left"].combine_chunks(),
            batch.pairs["probability"].to_numpy(),
        )
        if self.settings.unique:
            writes = self._unique.apply(rows, pairs, self._merger.window)
            self._checkpoint.names_seen = self._duplicates.digester.names_seen
        good = as_numpy(rows["outcome"]) != ledger.DEAD
        records = rows if good.all() else rows.filter(good)
        outcomes, sequences, times = (as_numpy(records[name]) for name in ("outcome", "sequence", "time"))
        self._entities.apply(records["identity"], outcomes, sequences, pairs.among(good), times)
        if batch.expired_before is not None:
            self._entities.expire(batch.expired_before)
            self._duplicates.kept.expire(batch.expired_before)
        self._checkpoint.cursor = batch.cursor
        self._submit([*writes, *self._regroup()])
        metrics.RESOLVED.inc(len(rows))

    def _regroup(self) -> list[Write]:
        slots = self._entities.regroup()
        self._visited = slots.visited
        self._checkpoint.next_number = self._entities.next_number
        metrics.ENTITY_CHANGES.inc(len(slots.moved) + len(slots.gone))
        metrics.RESOLVER_RECORDS.set(len(self._entities))
        return self._outputs.regrouped(self._entities, self._duplicates.kept, slots)

    def _submit(self, writes: list[Write]) -> None:
        done = self._checkpoint.cursor.sequence + 1

        def on_commit() -> None:
            self.committed = done

        self._committer.submit(writes, RESOLVER_CHECKPOINT.pack(self._checkpoint), on_commit)
