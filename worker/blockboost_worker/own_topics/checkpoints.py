"""Reads the workers' checkpoints."""

from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import LatestValues
from blockboost_worker.stored.checkpoint import CHECKPOINT, WORKER_PREFIX, Checkpoint, Checkpoints
from blockboost_worker.stored.envelope import ENVELOPE


class CheckpointReader(LatestValues):
    def __init__(self, app: Application) -> None:
        super().__init__(app, app.topics.checkpoints)

    def read(self) -> Checkpoints:
        """The workers' committed checkpoints. It waits for no open transaction, so it may lag a little."""
        found = {}
        for key, value in self.refresh(wait=False).items():
            if key.startswith(WORKER_PREFIX) and (data := ENVELOPE.unpack(value).checkpoint):
                generation, shard = key.removeprefix(WORKER_PREFIX).split("-")
                found[int(generation), int(shard)] = CHECKPOINT.unpack(data)
        return found


def newest_generation(checkpoints: Checkpoints) -> list[Checkpoint]:
    newest = max((generation for generation, _ in checkpoints), default=0)
    return [checkpoint for (generation, _), checkpoint in sorted(checkpoints.items()) if generation == newest]


def read_checkpoints(app: Application) -> list[Checkpoint]:
    """The checkpoint of the single worker, or of each present shard."""
    with CheckpointReader(app) as reader:
        return newest_generation(reader.read())
