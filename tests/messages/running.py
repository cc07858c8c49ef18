"""Commands as a user runs them on an application, with no model unless the flags give one."""

import contextlib
import signal
import time

from blockboost_worker.stored.checkpoint import CHECKPOINT
from blockboost_worker.stored.envelope import ENVELOPE
from tests.kafka.broker import wait_for
from tests.stream.deployment import Process


def place(bootstrap, input, output):
    return ["--bootstrap", bootstrap, "--input", input, "--output", output]


@contextlib.contextmanager
def worker_process(flags, folder):
    """It must still be running at the end, and then stop cleanly."""
    process = Process(["worker", *flags], folder / "worker.log")
    try:
        yield process
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0, process.output()
    finally:
        process.crash()


def wait_until_applied(kafka, name, messages, process, seconds_between=0.1):
    def applied():
        time.sleep(seconds_between)
        assert process.poll() is None, process.output()
        written = [
            ENVELOPE.unpack(message.value()).checkpoint for message in kafka.read(f"{name}.checkpoints")
        ]
        return any(CHECKPOINT.unpack(data).next_sequence >= messages for data in written if data)

    wait_for(applied, f"{messages} messages to be applied", timeout=240)


def pairs(events):
    return {frozenset((event["left"], event["right"])) for event in events if event["type"] == "pair"}


def recall(events, matches):
    return len(pairs(events) & set(map(frozenset, matches))) / len(matches)
