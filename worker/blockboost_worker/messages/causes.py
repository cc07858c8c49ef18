"""Why a message becomes a dead letter."""

from enum import StrEnum


class Cause(StrEnum):
    UNDECODABLE = "undecodable"
    NO_ID = "no_id"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    NO_SCOPE = "no_scope"
    NO_SOURCE = "no_source"
    NO_TIME = "no_time"
    NO_REGISTRY = "no_registry"
    UNKNOWN_SCHEMA = "unknown_schema"
    UNCLEAR_DELETE = "unclear_delete"
    TRUNCATE = "truncate"

    @property
    def explanation(self) -> str:
        """Completes "The message ...", with the remedy where a setting is one."""
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Cause.UNDECODABLE: "is not an object in JSON, MessagePack, Avro or JSON Schema",
    Cause.NO_ID: "lacks the id field; check --id",
    Cause.TOO_LARGE: "is past the limit on bytes, on fields or on an id's length",
    Cause.TOO_DEEP: "is nested past the limit",
    Cause.NO_SCOPE: "has no usable value in the --scope field",
    Cause.NO_SOURCE: "has no usable value in the --link field",
    Cause.NO_TIME: "has no readable time in the --time-field",
    Cause.NO_REGISTRY: "was written through a Schema Registry; give --registry",
    Cause.UNKNOWN_SCHEMA: "names a schema that the registry lacks or that is not Avro or JSON Schema",
    Cause.UNCLEAR_DELETE: "is a delete whose key does not say which record it means",
    Cause.TRUNCATE: "truncates a table, and --skip-truncates is set",
}


class BadMessage(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause


# What parsers and converters raise on bytes or documents of the wrong shape.
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class StopReading(Exception):
    """No later message may be read. It is not a `ValueError`, so nothing takes it for a bad message."""
