"""Where a worker stands. It is committed with each batch, and is all that a successor needs but the state."""

import msgspec

from blockboost_worker.stored.position import Position
from blockboost_worker.stored.versioned import Format

WORKER_PREFIX = "worker-"


class StateLog(msgspec.Struct):
    """Which segments of the state topic are a worker's log."""

    complete: bool = False
    """It has all the worker's records. Until then they lie in older state, from which it is being filled."""
    has_older_state: bool = True
    """Shard 0 has yet to erase that older state."""
    first: int = 0
    end: int = 0
    offset: int = 0
    """No segment from `first` on lies before this offset."""
    records: int = 0
    deletes: int = 0
    """Its rows of either kind, live or not."""
    size: int = 0
    """In bytes."""
    dead_since: float | None = None
    """When a row first died that `erase_before` does not cover, in seconds since 1970."""
    erase_before: int = 0
    """Segments before this number must be cleaned, for the erasure delay."""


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
    state: StateLog = msgspec.field(default_factory=StateLog)


CHECKPOINT = Format[Checkpoint]("a checkpoint", Checkpoint, version=2)


def checkpoint_key(generation: int, shard: int) -> str:
    return f"{WORKER_PREFIX}{generation}-{shard}"


Checkpoints = dict[tuple[int, int], Checkpoint]
"""By generation and shard."""
