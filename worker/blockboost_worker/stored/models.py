"""The model topic: models in content-addressed chunks, and the history of their activation."""

import msgspec

from blockboost_worker.stored.versioned import Format


class Publication(msgspec.Struct, frozen=True):
    model: str
    time: float
    """Seconds since 1970."""
    chunks: int
    note: str = ""


class Activation(msgspec.Struct, frozen=True):
    model: str
    time: float
    note: str = ""
    only_if_first: bool = False


PUBLICATION = Format[Publication]("the model topic", Publication, version=1)
ACTIVATION = Format[Activation]("the model topic", Activation, version=1)
