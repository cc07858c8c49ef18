"""What every value of the checkpoints topic is wrapped in."""

import msgspec

from blockboost_worker.stored.versioned import Format


class Envelope(msgspec.Struct):
    """A checkpoint as stored. Its owner and number tell whether a transaction in doubt was committed."""

    owner: str
    number: int
    checkpoint: bytes | None


ENVELOPE = Format[Envelope]("a checkpoint", Envelope, version=1)
