"""Where a worker stands. It is committed with each batch, and is all that a successor needs but the state."""

import msgspec

from blockboost_worker.stream.application import Application
from blockboost_worker.stream.formats import unpack
from blockboost_worker.stream.position import Position
from blockboost_worker.stream.reader import LatestValues
from blockboost_worker.stream.transactions import open_envelope

_PREFIX = "worker-"


class Checkpoint(msgspec.Struct):
    position: Position
    model: str
    state_topic_id: str
    next_sequence: int = 0
    live_records: int = 0
    ready: str | None = None
    """A model whose index is built, and waits for the switch."""
    refused: tuple[str, str] | None = None
    """The active model and the reason, if this worker would not take it."""
    retired: bool = False
    """The next generation goes on from here."""


Checkpoints = dict[tuple[int, int], Checkpoint]
"""By generation and shard."""


def checkpoint_key(generation: int, shard: int) -> str:
    return f"{_PREFIX}{generation}-{shard}"


def decode_checkpoint(data: bytes) -> Checkpoint:
    return unpack(data, Checkpoint, "a checkpoint")


class CheckpointReader(LatestValues):
    def __init__(self, app: Application) -> None:
        super().__init__(app, app.topics.checkpoints)

    def read(self) -> Checkpoints:
        """The workers' committed checkpoints. It waits for no open transaction, so it may lag a little."""
        found = {}
        for key, value in self.refresh(wait=False).items():
            if key.startswith(_PREFIX) and (data := open_envelope(value).checkpoint):
                generation, shard = key.removeprefix(_PREFIX).split("-")
                found[int(generation), int(shard)] = decode_checkpoint(data)
        return found


def newest_generation(checkpoints: Checkpoints) -> list[Checkpoint]:
    newest = max((generation for generation, _ in checkpoints), default=0)
    return [checkpoint for (generation, _), checkpoint in sorted(checkpoints.items()) if generation == newest]


def read_checkpoints(app: Application) -> list[Checkpoint]:
    """The checkpoint of the single worker, or of each present shard."""
    with CheckpointReader(app) as reader:
        return newest_generation(reader.read())
