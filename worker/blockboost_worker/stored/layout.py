"""How many shards an application has. Each change of the count begins a new generation."""

import msgspec

from blockboost_worker.settings.application import STATE_PARTITIONS
from blockboost_worker.stored.checkpoint import Checkpoint, Checkpoints
from blockboost_worker.stored.position import Place, Position
from blockboost_worker.stored.versioned import Format


class Layout(msgspec.Struct, frozen=True):
    generation: int
    shards: int | None
    """None is the single worker, which reads the input itself."""
    start: Position = Position()
    """Where the first generation begins."""
    silent_until: dict[Place, int] = {}
    """Messages before these offsets are indexed without pairs."""

    @property
    def workers(self) -> int:
        return self.shards or 1

    def homes(self, shard: int) -> range:
        """A shard owns the identities with these homes: see `state.homes_of`."""
        return range(shard, STATE_PARTITIONS, self.workers)

    def __str__(self) -> str:
        return f"--shards {self.shards}" if self.shards else "a single worker"

    def checkpoints_in(self, checkpoints: Checkpoints) -> list[Checkpoint | None]:
        return [checkpoints.get((self.generation, shard)) for shard in range(self.workers)]

    def handover(self, checkpoints: Checkpoints) -> Checkpoint | None:
        """The place where all of this generation stopped, once they have."""
        own = self.checkpoints_in(checkpoints)
        return own[0] if all(checkpoint and checkpoint.retired for checkpoint in own) else None


LAYOUT = Format[Layout]("the shard layout", Layout, version=1)
