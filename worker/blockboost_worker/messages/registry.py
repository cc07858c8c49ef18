"""Avro and JSON Schema messages, read with Confluent's deserialisers and a Schema Registry."""

import io
import json
import logging
import re
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import Message

from blockboost import BlockBoostError
from blockboost_worker.kafka.outages import retry
from blockboost_worker.messages.causes import BadMessage, Cause, StopReading
from blockboost_worker.messages.logical import Converter, avro_converter, json_schema_converter
from blockboost_worker.settings.connection import with_secrets
from blockboost_worker.settings.messages import MessageSettings

log = logging.getLogger(__name__)


# By the first byte: a schema's number follows it, or its GUID.
_PREFIX_LENGTHS = {0: 5, 1: 17}
_NO_SUCH_SCHEMA = 40403


class _Schema(NamedTuple):
    deserialise: Callable[[bytes, None], Any]
    convert: Converter | None
    name: str
    format: str


class Registry:
    """Fetches each schema once. While the registry is down it waits in `pause`, which may raise."""

    def __init__(self, settings: MessageSettings, pause: Callable[[float], None]) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient, avro, json_schema
        except ImportError:
            raise BlockBoostError("--registry needs an extra: pip install 'blockboost[registry]'") from None
        # The HTTP library logs each URL, with any password that is in it.
        for library in ("httpx", "httpx2"):
            logging.getLogger(library).setLevel(logging.WARNING)
        config: dict[str, Any] = {"max.retries": 0, "timeout": 5}
        for name, value in with_secrets(settings.registry_config).items():
            is_number = name.endswith(("timeout", "capacity", "retries", ".ms", ".sec")) and value.isdecimal()
            config[name] = int(value) if is_number else value
        try:
            self._client = SchemaRegistryClient(config | {"url": settings.registry})
        except (ValueError, TypeError, OSError) as error:
            cause = re.sub(r"\S+@", "", str(error))
            raise BlockBoostError(f"--registry or --registry-config is wrong: {cause}") from None
        self._avro = avro.AvroDeserializer(self._client)
        self._json = json_schema.JSONDeserializer(
            None,
            schema_registry_client=self._client,
            conf={"validate": False, "subject.name.strategy": lambda *_: None},
            json_decode=msgspec.json.decode,
        )
        self._pause = pause
        self._schemas: dict[bytes, _Schema] = {}

    def names_schema(self, data: bytes, message: Message, part: str) -> bool:
        """Whether the key or value names a schema. Five zero bytes begin a Java long, not schema 0."""
        return (data[:1] in (b"\0", b"\1") and any(data[:5])) or bool(_header(message, part))

    def read(self, data: bytes, message: Message, part: str) -> tuple[Any, str, str] | None:
        """The document, its schema's name and its format; None if it names no schema."""
        if not self.names_schema(data, message, part):
            return None
        data = _header(message, part) + data
        prefix = data[: _PREFIX_LENGTHS[data[0]]]
        if len(data) == len(prefix):
            raise BadMessage(Cause.UNDECODABLE)
        schema = self._schemas.get(prefix) or retry(lambda: self._fetch(prefix), _note_outage, self._pause)
        # The first use of a schema fetches those that it refers to.
        document = retry(lambda: schema.deserialise(data, None), _note_outage, self._pause)
        if schema.convert is not None and document is not None:
            document = schema.convert(document)
        return document, schema.name, schema.format

    def _fetch(self, prefix: bytes) -> _Schema:
        if prefix[0] == 0:
            stored = self._client.get_schema(int.from_bytes(prefix[1:]))
        else:
            stored = self._client.get_schema_by_guid(str(uuid.UUID(bytes=prefix[1:])))
        kind = stored.schema_type or "AVRO"
        if kind not in ("AVRO", "JSON"):
            raise BadMessage(Cause.UNKNOWN_SCHEMA)
        definition = json.loads(stored.schema_str or "")
        labels = definition if isinstance(definition, dict) else {}
        if kind == "AVRO":
            is_whole = labels.get("type") == "record" and not stored.references
            read = _record_reader(definition, len(prefix)) if is_whole else self._avro
            schema = _Schema(read, avro_converter(definition, {}), labels.get("connect.name", ""), "Avro")
        else:
            schema = _Schema(
                self._json, json_schema_converter(definition), labels.get("title", ""), "JSON Schema"
            )
        self._schemas[prefix] = schema
        return schema


def _record_reader(definition: dict[str, Any], skipped: int) -> Callable[[bytes, None], Any]:
    """What Confluent's deserialiser does for an Avro record, without its going over the schema each time."""
    from fastavro import parse_schema, schemaless_reader

    schema = parse_schema(definition)
    return lambda data, _: schemaless_reader(io.BytesIO(data[skipped:]), schema, None)


def _note_outage(error: Exception, has_lasted: bool) -> None:
    if isinstance(error, BadMessage | RecursionError):
        raise error
    outage = _outage(error)
    if has_lasted:
        log.warning("Waiting for the Schema Registry: %s", outage)


def _outage(error: Exception) -> str:
    """Describe an error that waiting may mend, and raise for any other."""
    from confluent_kafka.schema_registry.error import SchemaRegistryError

    if isinstance(error, SchemaRegistryError):
        status = error.http_status_code
        if error.error_code == _NO_SUCH_SCHEMA:
            raise BadMessage(Cause.UNKNOWN_SCHEMA)
        if status in (401, 403):
            raise StopReading(f"the Schema Registry refused access (HTTP {status}); check --registry-config")
        return f"it answers HTTP {status}"
    # The client's HTTP library differs between its versions.
    if type(error).__module__.startswith(("http", "authlib")) or isinstance(error, json.JSONDecodeError):
        return f"it does not answer as one ({type(error).__name__}: {error})"
    raise BadMessage(Cause.UNDECODABLE)


def _header(message: Message, part: str) -> bytes:
    """Newer serialisers can put the prefix in a header instead."""
    headers: Any = message.headers()
    return (headers and dict(headers).get(f"__{part}_schema_id")) or b""
