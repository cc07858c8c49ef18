"""Commits messages and a checkpoint together, exactly once, on a thread of its own.

The caller computes the next batch while the last one commits, and whatever has gathered by then goes
into one transaction. So transactions are small under a light load and large under a heavy one.
"""

import contextlib
import itertools
import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from confluent_kafka import KafkaError, KafkaException

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.connection import REQUEST_SECONDS, TRANSACTION_SECONDS
from blockboost_worker.kafka.outages import refuse_if_permanent
from blockboost_worker.kafka.reader import LatestValues
from blockboost_worker.kafka.writes import Write, produce
from blockboost_worker.runtime import metrics
from blockboost_worker.runtime.service import Stopped
from blockboost_worker.stored.envelope import ENVELOPE, Envelope

log = logging.getLogger(__name__)

_MAX_WAITING_MESSAGES = 60_000
_MAX_WAITING_BATCHES = 16
_GATHER_SECONDS = 0.5
_REST_SECONDS = 0.02
_MAX_TRANSACTION_SECONDS = 480
# How long a process that has just fenced this one is given to write its claim.
_CLAIM_SECONDS = 3.0
_STOP_SECONDS = 15.0
_FENCING = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}


class Fenced(BlockBoostError):
    """Another process has taken over."""


@dataclass(frozen=True)
class _Submission:
    writes: Sequence[Write]
    checkpoint: bytes | None
    on_commit: Callable[[], None] | None = None

    @property
    def size(self) -> int:
        return sum(len(write.values) for write in self.writes)


class Committer:
    """The one writer of the checkpoint `key`. Call `claim`, then `submit`, and at last `close`."""

    def __init__(self, app: Application, key: str) -> None:
        self._app = app
        self._key = key
        self._owner = uuid.uuid4().hex
        self._predecessor: str | None = None
        self._number = 0
        self._seconds = TRANSACTION_SECONDS
        self._waiting: list[_Submission] = []
        self._uncommitted, self._last_commit = 0, 0.0
        self._gathering = False
        self._closed = False
        self._failure: BaseException | None = None
        self._changed = threading.Condition()

    def claim(self) -> bytes | None:
        """Fence whoever held the key, settle its open transaction, and return the last checkpoint."""

        def attempt() -> bytes | None:
            self._new_producer()
            stored = self._stored(wait=True)
            checkpoint, self._predecessor = (stored.checkpoint, stored.owner) if stored else (None, None)
            self._transact([_Submission([], checkpoint)])
            return checkpoint

        checkpoint = self._app.cluster.retry_until_answered("taking over the checkpoint", attempt)
        threading.Thread(target=self._run, name="committer", daemon=True).start()
        return checkpoint

    def submit(
        self,
        writes: Sequence[Write],
        checkpoint: bytes,
        on_commit: Callable[[], None] | None = None,
        backlog: bool = False,
    ) -> None:
        """Queue writes with the checkpoint that follows them. It blocks while too much is queued.

        A failure of earlier ones is raised here. `on_commit` runs on the committer's thread.
        With `backlog`, more will follow at once, so the commit waits a moment for it.
        """
        with self._changed:
            self._wait_until(self._has_room)
            self._waiting.append(
                _Submission([write for write in writes if write.values], checkpoint, on_commit)
            )
            self._uncommitted += 1
            self._gathering = backlog
            self._changed.notify_all()

    def drain(self) -> None:
        """Wait until all that was submitted is committed."""
        with self._changed:
            self._gathering = False
            self._changed.notify_all()
            self._wait_until(lambda: not self._uncommitted)

    @property
    def has_rested(self) -> bool:
        """Whether nothing has been committed for a moment, so that work in the background delays nothing."""
        return not self._uncommitted and time.monotonic() - self._last_commit > _REST_SECONDS

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        """Begin no more transactions."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _has_room(self) -> bool:
        messages = sum(submission.size for submission in self._waiting)
        return len(self._waiting) < _MAX_WAITING_BATCHES and messages < _MAX_WAITING_MESSAGES

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        seconds_left = _STOP_SECONDS
        while not self._changed.wait_for(lambda: self._failure or condition(), 0.5):
            seconds_left -= 0.5 * self._app.stop.is_set()
            if seconds_left <= 0:
                raise Stopped
        self.check()

    def _run(self) -> None:
        try:
            while submissions := self._take():
                with metrics.STAGE_SECONDS.labels("commit").time():
                    self._commit(submissions)
                metrics.COMMITS.inc()
                for submission in submissions:
                    if submission.on_commit:
                        submission.on_commit()
                with self._changed:
                    self._uncommitted -= len(submissions)
                    self._last_commit = time.monotonic()
                    self._changed.notify_all()
        except BaseException as failure:
            with self._changed:
                self._failure = failure
                self._changed.notify_all()

    def _take(self) -> list[_Submission]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            self._changed.wait_for(lambda: not (self._gathering and self._has_room()), _GATHER_SECONDS)
            taken, self._waiting = self._waiting, []
            self._changed.notify_all()
            return [] if self._closed else taken

    def _commit(self, submissions: list[_Submission]) -> None:
        """The index is ahead of Kafka, so after an abort the very same messages are sent again."""
        for failures in itertools.count():
            try:
                if self._transact(submissions):
                    return
                error = None
            except KafkaException as exception:
                error = exception.args[0]
                log.warning("A transaction failed, so its outcome is being looked up: %s", error.str())
            # One that fails again may simply be too large for its time, as when a whole window expires.
            self._seconds = min(TRANSACTION_SECONDS << failures, _MAX_TRANSACTION_SECONDS)
            if self._recover(error, {write.topic for each in submissions for write in each.writes}):
                return
            metrics.ABORTS.inc()

    def _transact(self, submissions: list[_Submission]) -> bool:
        """Returns whether the producer can be kept: after a time-out, its delayed request could end a later
        transaction."""
        self._number += 1
        envelope = ENVELOPE.pack(Envelope(self._owner, self._number, submissions[-1].checkpoint))
        self._producer.begin_transaction()
        for submission in submissions:
            for write in submission.writes:
                produce(self._producer, write)
        produce(self._producer, Write(self._app.topics.checkpoints, [envelope], [self._key]))
        for attempt in range(int(self._seconds / REQUEST_SECONDS)):
            try:
                self._producer.commit_transaction(REQUEST_SECONDS)
                return attempt == 0
            except KafkaException as exception:
                if not exception.args[0].retriable():
                    raise
        return False

    def _recover(self, error: KafkaError | None, topics: set[str]) -> bool:
        """Replace the producer, which settles the transaction in doubt, and return whether it committed."""
        if error is not None:
            if error.txn_requires_abort():
                with contextlib.suppress(KafkaException):
                    self._producer.abort_transaction(REQUEST_SECONDS)
            refuse_if_permanent(error, "committing")
            # A transaction that timed out looks just like being fenced. Only the checkpoint tells them apart.
            time.sleep(_CLAIM_SECONDS if error.fatal() or error.code() in _FENCING else 0.1)
        self._app.cluster.describe([self._app.topics.checkpoints, *topics])

        def renew() -> None:
            # Look first, because a new producer would fence a successor in turn.
            self._committed_number(wait=False)
            self._new_producer()

        self._app.cluster.retry_until_answered("renewing the producer", renew)
        return self._committed_number(wait=True) == self._number

    def _new_producer(self) -> None:
        self._producer = self._app.producer(f"{self._app.name}.{self._key}", self._seconds)
        self._producer.init_transactions(2 * REQUEST_SECONDS)

    def _stored(self, wait: bool) -> Envelope | None:
        with LatestValues(self._app, self._app.topics.checkpoints) as checkpoints:
            data = checkpoints.refresh(wait).get(self._key)
        return ENVELOPE.unpack(data) if data else None

    def _committed_number(self, wait: bool) -> int:
        """The number of this process's last committed transaction. Raises `Fenced` if it has a successor."""
        stored = self._stored(wait)
        owner = stored.owner if stored else None
        # Another shard's open transaction can hide this one's claim from a reader that does not wait.
        if owner != self._owner and (wait or owner != self._predecessor):
            raise Fenced(
                f"fenced: a newer process has taken over {self._key} of {self._app.name}, so this one stops; "
                "run only one, or use --shards to run more"
            )
        return stored.number if stored else 0
