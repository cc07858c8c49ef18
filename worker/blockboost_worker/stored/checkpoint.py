"""Where a worker stands. It is committed with each batch, and is all that a successor needs but the state."""

import msgspec

from blockboost_worker.stored.position import Position
from blockboost_worker.stored.versioned import Format

WORKER_PREFIX = "worker-"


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


CHECKPOINT = Format[Checkpoint]("a checkpoint", Checkpoint, version=1)


def checkpoint_key(generation: int, shard: int) -> str:
    return f"{WORKER_PREFIX}{generation}-{shard}"


Checkpoints = dict[tuple[int, int], Checkpoint]
"""By generation and shard."""
