"""One application on a test cluster: its input, its processes and what they have committed."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

from blockboost_worker.kafka.application import Application
from blockboost_worker.own_topics.checkpoints import read_checkpoints
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.stored.ledger import decode_entry
from blockboost_worker.stream.worker import Worker
from tests.kafka.broker import wait_for
from tests.stream import stored_state

ROOT = Path(__file__).parents[2]


class Process(subprocess.Popen):
    """A `blockboost` command, optionally with one of the faults in `faults.py`."""

    def __init__(self, arguments, log, fault=None):
        self.log = log
        module = ["tests.stream.faults", fault] if fault else ["blockboost_worker"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "worker")])}
        with log.open("w") as output:
            command = [sys.executable, "-m", *module, *map(str, arguments)]
            super().__init__(command, stdout=output, stderr=output, env=environment)

    def output(self):
        return self.log.read_text()

    def wait_for_line(self, text, timeout=120):
        def said():
            ended = self.poll() is not None
            assert text in self.output() or not ended, self.output()
            return text in self.output()

        wait_for(said, f"a process to say {text!r}", timeout)
        return self

    def at_work(self):
        return self.wait_for_line("At work")

    def crash(self):
        self.kill()
        self.wait()


class Running:
    """A worker or a hasher on a thread of the test's own process."""

    def __init__(self, service):
        self.service = service
        self.failure = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        try:
            self.service.run()
        except BaseException as failure:
            self.failure = failure

    def __enter__(self):
        self.wait(self.service.ready.is_set, "a start")
        return self

    def __exit__(self, *_):
        self.stop()
        if self.failure:
            raise self.failure

    def stop(self):
        self.service.stop.set()
        self._thread.join()

    def wait(self, condition, what, timeout=120):
        def checked():
            if self.failure:
                raise self.failure
            return condition()

        return wait_for(checked, what, timeout)

    def reach(self, messages):
        self.wait(lambda: self.service.committed >= messages, f"{messages} messages")

    def end(self):
        """Waits for it to stop by itself, and returns its error, if any."""
        wait_for(lambda: not self._thread.is_alive(), "a stop")
        return self.failure


class Deployment(contextlib.ExitStack):
    """On leaving it, whatever it has started is ended."""

    def __init__(self, kafka, name, model, folder, partitions=6, input_config=None, **common):
        """Without a model, it is an application that the cluster already has. `common` are settings."""
        super().__init__()
        self.kafka, self.input, self.output = kafka, f"{name}-in", name
        self._folder, self._processes, self._common = folder, 0, common
        self.model_file = model and folder / f"{name}.model"
        self.app = Application(self.settings())
        if model:
            kafka.create_topic(self.input, partitions, input_config)
            model.save(self.model_file)
            self.models, self.sent = {model.id: model}, 0
        else:
            with ModelTopic(self.app) as topic:
                self.models = {id: topic.load(id) for id in topic.publications()}
            self.sent = len(kafka.read(self.input))

    def settings(self, kind=WorkerSettings, **values):
        own = {"bootstrap": self.kafka.bootstrap, "input": [self.input], "output": self.output}
        # Idleness depends on the wall clock, and a replay could not follow it.
        own |= {"model": self.model_file, "idle_after": "1d"} | self._common
        return kind(**{name: value for name, value in own.items() if name in kind.model_fields} | values)

    def send(self, messages, **options):
        """`messages` are pairs of key and value."""
        self.kafka.produce(
            self.input, [value for _, value in messages], [key for key, _ in messages], **options
        )
        self.sent += len(messages)

    def thread(self, service):
        running = Running(service)
        self.callback(running.stop)
        return running

    def worker(self, **settings):
        return self.thread(Worker(self.settings(**settings)))

    def work_off(self, **settings):
        """Run a worker until all that was sent is committed."""
        with self.worker(**settings) as worker:
            worker.reach(self.sent)

    def process(self, command, *flags, fault=None):
        place = ["--bootstrap", self.kafka.bootstrap, "--input", self.input, "--output", self.output]
        model = ["--model", self.model_file] if command == "worker" and self.model_file else []
        self._processes += 1
        log = self._folder / f"{self.output}-{self._processes}-{command}.log"
        process = Process([command, *place, *model, *flags], log, fault)
        self.callback(process.crash)
        return process

    def activate(self, model):
        self.models[model.id] = model
        with ModelTopic(self.app) as topic:
            topic.publish(model)
            topic.activate(model.id)

    def checkpoints(self):
        return read_checkpoints(self.app) if self.app.cluster.existing([self.app.topics.checkpoints]) else []

    def wait_until(self, condition, what, workers=1, timeout=120):
        """Until there are that many checkpoints and each meets the condition."""

        def met():
            checkpoints = self.checkpoints()
            return len(checkpoints) == workers and all(map(condition, checkpoints))

        wait_for(met, what, timeout)

    def wait_for_work(self, worker):
        """Until a process is past its start and the ledger has grown since. Input must be arriving."""
        worker.at_work()
        before = self.kafka.end_offsets(self.app.topics.ledger)[0]
        wait_for(lambda: self.kafka.end_offsets(self.app.topics.ledger)[0] > before + 2, "the ledger to grow")

    def wait_until_applied(self, workers=1, timeout=120):
        self.wait_until(
            lambda checkpoint: checkpoint.next_sequence >= self.sent, "the input", workers, timeout
        )

    def wait_until_older_state_is_erased(self):
        wait_for(lambda: not self.checkpoints()[0].state.has_older_state, "the erasure of older state")
        places = map(stored_state.place_of, stored_state.standing(self.kafka.read(self.app.topics.state)))
        assert {place and place[0] for place in places} == {self.ledger()[-1].header.generation}

    def events(self):
        return self.kafka.read_json(self.output)

    def ledger(self):
        return [decode_entry(message.value()) for message in self.kafka.read(self.app.topics.ledger)]

    def ledger_rows(self):
        rows = [row for entry in self.ledger() for row in entry.rows.to_pylist()]
        return sorted(rows, key=lambda row: row["sequence"])

    def state(self):
        """Each live record's sequence, time and fields, by id."""
        return stored_state.live_records(self.kafka.read(self.app.topics.state))
