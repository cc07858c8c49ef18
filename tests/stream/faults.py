"""Runs a command with faults put in: `python -m tests.stream.faults FAULT[,FAULT] COMMAND ...`."""

import os
import signal
import sys
import time

from confluent_kafka import KafkaError, KafkaException

from blockboost_worker import cli
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.writes import Write
from blockboost_worker.stored import journal, state
from blockboost_worker.stream import erasure, hasher, state_log, switch, worker


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def wrap_producers(wrapper, set_attribute=setattr):
    make = Application.producer
    set_attribute(Application, "producer", lambda *arguments: wrapper(make(*arguments)))


class Passing:
    """Passes every call on to a real producer, and notes whether the transaction has events."""

    def __init__(self, producer):
        self.real = producer
        self.has_events = False

    def __getattr__(self, name):
        return getattr(self.real, name)

    def begin_transaction(self):
        self.has_events = False
        self.real.begin_transaction()

    def produce(self, topic, *arguments, **options):
        self.has_events |= "." not in topic
        self.real.produce(topic, *arguments, **options)


class DiesBeforeCheckpoint(Passing):
    def produce(self, topic, *arguments, **options):
        if self.has_events and topic.endswith(".checkpoints"):
            self.real.flush()
            die()
        super().produce(topic, *arguments, **options)


class SlowCheckpoint(Passing):
    """Most of the time then passes between a batch's events and its checkpoint, where a random kill lands."""

    def produce(self, topic, *arguments, **options):
        if self.has_events and topic.endswith(".checkpoints"):
            self.real.flush()
            time.sleep(0.3)
        super().produce(topic, *arguments, **options)


class DiesAfterCommit(Passing):
    def commit_transaction(self, timeout):
        self.real.commit_transaction(timeout)
        if self.has_events:
            die()


class WithoutTransactions(Passing):
    def commit_transaction(self, timeout):
        if self.real.flush(timeout):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, retriable=True))

    def init_transactions(self, *_):
        pass

    begin_transaction = abort_transaction = init_transactions


def no_transactions():
    make = Application.producer
    Application.producer = lambda app, *_: WithoutTransactions(make(app))


def die_after_switch():
    switch_now = worker.Worker._switch
    worker.Worker._switch = lambda *arguments: die(switch_now(*arguments))


def clean_always(set_attribute=setattr):
    """In small steps, so that most transactions clean and a kill lands in the middle of a pass."""
    set_attribute(state_log, "ROWS_PER_LIVE_RECORD", 0.5)
    set_attribute(state_log, "SPARE_ROWS", 0)
    for module in (state, state_log):
        set_attribute(module, "SEGMENT_BYTES", 20_000)


def die_while_copying():
    """Once some of the older state is committed to the new log."""
    state.SEGMENT_BYTES, submit = 2000, worker.Worker._submit

    def submit_and_die(self, writes, *arguments, **options):
        submit(self, writes, *arguments, **options)
        if any(any(write.values) for write in writes):
            die(self._committer.drain())

    worker.Worker._submit = submit_and_die


def die_while_erasing():
    """After half of the first tombstones for older state."""
    send = erasure.Eraser._send_tombstones

    def send_some(self, places):
        if all(key == b"barrier" for key, _ in places):
            return send(self, places)
        return die(send(self, places[: len(places) // 2]))

    erasure.Eraser._send_tombstones = send_some


def lose_frames():
    """Three times, the first journal message of a batch fails while those after it get through."""
    usual_bytes, deliver, losses = journal.MAX_MESSAGE_BYTES, hasher.deliver, [True] * 3
    journal.MAX_MESSAGE_BYTES = 1000

    def lossy(app, producer, writes):
        (write,) = writes
        if not losses or len(write.values) == 1:
            return deliver(app, producer, writes)
        losses.pop()
        if not losses:
            journal.MAX_MESSAGE_BYTES = usual_bytes
        deliver(app, producer, [Write(write.topic, write.values[1:])])
        raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))

    hasher.deliver = lossy


FAULTS = {
    "no-transactions": no_transactions,
    "die-before-checkpoint": lambda: wrap_producers(DiesBeforeCheckpoint),
    "slow-checkpoint": lambda: wrap_producers(SlowCheckpoint),
    "die-after-commit": lambda: wrap_producers(DiesAfterCommit),
    "die-in-build": lambda: setattr(switch.Build, "_count", die),
    "die-at-switch": die_after_switch,
    "clean-always": clean_always,
    "erase-at-once": lambda: setattr(state_log, "WAIT_TO_ERASE", 0),
    "die-while-copying": die_while_copying,
    "die-while-erasing": die_while_erasing,
    "lose-frames": lose_frames,
}

if __name__ == "__main__":
    for fault in sys.argv[1].split(","):
        FAULTS[fault]()
    sys.exit(cli.main(sys.argv[2:]))
