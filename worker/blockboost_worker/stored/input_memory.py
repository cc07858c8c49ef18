"""What has been learnt of the input. It is part of a checkpoint, and of each journal frame."""

import msgspec

from blockboost_worker.stored.versioned import Format


class IdCounts(msgspec.Struct):
    """Where a topic's records have had their ids so far. Counts, so that a stray message decides nothing."""

    source: str
    with_id: int = 0
    without_id: int = 0
    key_is_id: int = 0

    def add(self, with_id: int, without_id: int, key_is_id: int) -> None:
        self.with_id += with_id
        self.without_id += without_id
        self.key_is_id += key_is_id


class InputMemory(msgspec.Struct):
    topics: dict[str, IdCounts] = msgspec.field(default={}, name="decoder")
    # Decaying counts of all messages and of the bad ones. A restart must not reset them, or a stream of bad
    # messages would be drained a little at each start.
    recent: float = 0
    recent_dead: float = 0


INPUT_MEMORY = Format[InputMemory]("a checkpoint", InputMemory, version=1)
