"""One contact written in every supported format, as the usual producers write it."""

import datetime
import json

import msgpack
from confluent_kafka import Message

_EPOCH = datetime.date(1970, 1, 1)
_DEBEZIUM_DATE = "io.debezium.time.Date"
_SOURCE = {
    "version": "3.7.1.Final",
    "connector": "postgresql",
    "name": "crm",
    "ts_ms": 1798905019609,
    "snapshot": "false",
    "db": "postgres",
    "sequence": '[null,"22185536"]',
    "ts_us": 1798905019609335,
    "ts_ns": 1798905019609335000,
    "schema": "public",
    "table": "contacts",
    "txId": 729,
    "lsn": 22185536,
    "xmin": None,
    "origin": None,
    "origin_lsn": None,
}
# What Debezium puts on every message.
HEADERS = {
    "__debezium.context.connectorLogicalName": b"crm",
    "__debezium.context.taskId": b"0",
    "__debezium.context.connectorName": b"postgresql",
    "__debezium.context.runId": b"01a2d718-3bf4-749e-b641-8036070b10aa",
}
_TIMES = {"ts_ms": 1798905019741, "ts_us": 1798905019741412, "ts_ns": 1798905019741412818}


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def connect_struct(name, example, logical=None):
    """A Kafka Connect schema for documents like the example."""
    members = [
        {"type": "int64" if isinstance(value, int) else "string", "optional": True}
        | ({"name": logical[field], "version": 1} if field in (logical or {}) else {})
        | {"field": field}
        for field, value in example.items()
    ]
    return {"type": "struct", "fields": members, "optional": True, "name": name}


def connect_writer(schema):
    prefix = b'{"schema":' + compact(schema) + b',"payload":'
    return lambda payload: prefix + compact(payload) + b"}"


def envelope(operation, after=None, before=None):
    return {
        "before": before,
        "after": after,
        "source": _SOURCE,
        "transaction": None,
        "op": operation,
        **_TIMES,
    }


def envelope_schema(row_schema):
    transaction = connect_struct("event.block", {"id": "", "total_order": 0, "data_collection_order": 0})
    parts = {
        "before": row_schema,
        "after": row_schema,
        "source": connect_struct("io.debezium.connector.postgresql.Source", _SOURCE),
        "transaction": transaction,
    }
    schema = connect_struct("crm.public.contacts.Envelope", {"op": "", **_TIMES})
    return schema | {"fields": [part | {"field": name} for name, part in parts.items()] + schema["fields"]}


def writers(fields, registry, date=None):
    """By format, a function from a contact of texts with an "id" to its key and value.

    `date` names a field of ISO dates, which is sent as a count of days where a schema can say so.
    """

    def typed(contact):
        contact = {name: value or None for name, value in contact.items()}
        if contact.get(date):
            contact[date] = (datetime.date.fromisoformat(contact[date]) - _EPOCH).days
        return contact | {"id": int(contact["id"])}

    def row(contact):
        return {"contact_no" if name == "id" else name: value for name, value in typed(contact).items()}

    def key(contact):
        return {"contact_no": int(contact["id"])}

    def avro_record(name, id, date_type):
        kinds = {field: ["null", date_type if field == date else "string"] for field in fields}
        members = [{"name": field, "type": kind} for field, kind in {id: "long", **kinds}.items()]
        return {"type": "record", "name": name, "fields": members}

    texts = dict.fromkeys(fields, "")
    plain_schema = connect_struct("contact", {"id": 0, **texts}, {date: "org.apache.kafka.connect.data.Date"})
    row_schema = connect_struct(
        "crm.public.contacts.Value", {"contact_no": 0, **texts}, {date: _DEBEZIUM_DATE}
    )
    connect, flattened = connect_writer(plain_schema), connect_writer(row_schema)
    enveloped = connect_writer(envelope_schema(row_schema))
    connect_key = connect_writer(connect_struct("crm.public.contacts.Key", {"contact_no": 0}))
    avro = registry.avro_writer(avro_record("Contact", "id", {"type": "int", "logicalType": "date"}))
    json_schema = registry.json_writer({"type": "object", "properties": {"id": {"type": "string"}}})
    avro_key = registry.avro_writer(
        {"type": "record", "name": "Key", "fields": [{"name": "contact_no", "type": "long"}]}
    )
    avro_row = avro_record("Value", "contact_no", {"type": "int", "connect.name": _DEBEZIUM_DATE})
    avro_source = {"type": "record", "name": "Source", "fields": [{"name": "table", "type": "string"}]}
    parts = {"before": ["null", avro_row], "after": ["null", "Value"], "source": avro_source, "op": "string"}
    avro_enveloped = registry.avro_writer(
        {"type": "record", "name": "Envelope", "fields": [{"name": n, "type": t} for n, t in parts.items()]}
    )
    return {
        "json": lambda contact: (contact["id"].encode(), compact(contact)),
        "msgpack": lambda contact: (contact["id"].encode(), msgpack.packb(contact)),
        "connect": lambda contact: (None, connect(typed(contact))),
        "debezium": lambda contact: (connect_key(key(contact)), enveloped(envelope("c", row(contact)))),
        "debezium-flattened": lambda contact: (connect_key(key(contact)), flattened(row(contact))),
        "avro": lambda contact: (None, avro(typed(contact))),
        "json-schema": lambda contact: (None, json_schema(contact)),
        "debezium-avro": lambda contact: (
            avro_key(key(contact)),
            avro_enveloped(envelope("c", row(contact))),
        ),
    }


def message(value, key=None, topic="contacts", offset=0, headers=None):
    """As a consumer would give it. Dicts are sent as JSON, and text as UTF-8."""
    value, key = (
        compact(part) if isinstance(part, dict) else part.encode() if isinstance(part, str) else part
        for part in (value, key)
    )
    return Message(
        topic=topic, partition=0, offset=offset, key=key, value=value, headers=headers, timestamp=(1, 5000)
    )


def with_iso_dates(contacts, field):
    """As a date column would hold them: any other spelling is missing."""

    def iso(text):
        try:
            return datetime.date.fromisoformat(text).isoformat()
        except (TypeError, ValueError):
            return ""

    return [contact | {field: iso(contact[field])} for contact in contacts]
