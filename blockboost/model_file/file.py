"""A model file is MessagePack: `["blockboost model", version, id, content]`, where the id hashes the content.

The version also covers how values are normalised and hashed, since the state topic holds codes. Version 1
lacks what a model of events needs, and is otherwise the same.
"""

import hashlib
from dataclasses import dataclass

import msgpack
from pydantic import ValidationError

from blockboost.errors import BlockBoostError
from blockboost.model_file.parts import Parts

VERSION = 2
_MAGIC = "blockboost model"
_UNKNOWN_TO_THIS_VERSION = ("extra_forbidden", "literal_error")


@dataclass(frozen=True)
class ModelFile:
    content: bytes
    version: int = VERSION

    @classmethod
    def of(cls, parts: Parts) -> "ModelFile":
        return cls(msgpack.packb(parts.model_dump()))

    @property
    def id(self) -> str:
        return hashlib.sha256(self.content).hexdigest()[:16]

    def to_bytes(self) -> bytes:
        return bytes(msgpack.packb([_MAGIC, self.version, self.id, self.content]))


def read_model_file(data: bytes) -> tuple[ModelFile, Parts]:
    if not data.startswith(msgpack.packb(_MAGIC), 1):
        raise BlockBoostError("this is not a BlockBoost model")
    try:
        _, version, *rest = msgpack.unpackb(data)
        if version not in range(1, VERSION + 1):
            raise BlockBoostError(
                f"the model has format {version}, and this version reads up to {VERSION}; upgrade"
            )
        id, content = rest
        if (file := ModelFile(content, version)).id != id:
            raise BlockBoostError("the model is damaged: its content does not match its id")
        return file, Parts.model_validate(msgpack.unpackb(content))
    except BlockBoostError:
        raise
    except (TypeError, ValueError) as error:
        for problem in error.errors() if isinstance(error, ValidationError) else ():
            if problem["type"] in _UNKNOWN_TO_THIS_VERSION:
                name = ".".join(map(str, problem["loc"]))
                raise BlockBoostError(
                    f"the model is newer than this version, which cannot use its {name}; upgrade"
                ) from None
        raise BlockBoostError("the model is damaged: it is cut short or malformed") from error
