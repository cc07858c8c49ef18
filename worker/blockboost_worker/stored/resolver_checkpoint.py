"""Where the resolver stands. It is committed with each batch. Version 1 lacks `digests` and `names_seen`."""

import msgspec

from blockboost_worker.stored.versioned import Format

RESOLVER_KEY = "resolver"


class Cursor(msgspec.Struct, frozen=True):
    """Every message up to `sequence` is done, and what follows it lies at these offsets or later."""

    sequence: int = -1
    ledger_offset: int = 0
    event_offsets: dict[int, int] = {}


class ResolverCheckpoint(msgspec.Struct):
    cursor: Cursor = Cursor()
    next_number: int = 1
    """Of the next new entity."""
    topic_ids: dict[str, str] = {}
    entities: tuple[str, str] | None = None
    """The name and id of the topic that holds every entity."""
    unique: str | None = None
    digests: tuple[str, str] | None = None
    """The id of the unique topic and the digester's fingerprint, with which the state's digests were made."""
    names_seen: bool = False
    """Every field that `--unique-by` or `--unique-ignore` names has been seen in some record."""


RESOLVER_CHECKPOINT = Format[ResolverCheckpoint]("the resolver's checkpoint", ResolverCheckpoint, version=2)
