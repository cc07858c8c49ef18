"""Dates, times and decimals, which Kafka Connect sends as numbers and bytes that only the schema explains."""

import base64
import datetime
import decimal
import functools
from collections.abc import Callable
from typing import Any

Converter = Callable[[Any], Any]

_EPOCH = datetime.datetime(1970, 1, 1)
_MAX_SCALE = 1000


@functools.lru_cache(maxsize=1 << 16)
def _date(days: int) -> str | None:
    moment = _moment(86_400_000_000_000, days)
    return moment and moment[:10]


def _moment(nanoseconds_each: int, count: int) -> str | None:
    try:
        return str(_EPOCH + datetime.timedelta(microseconds=count * nanoseconds_each // 1000))
    except OverflowError:  # how a database's "infinity" arrives
        return None


def _time_of_day(nanoseconds_each: int, count: int) -> str | None:
    moment = _moment(nanoseconds_each, count)
    return moment and moment[11:]


def _counted(convert: Callable[..., Any], *unit: int) -> Converter:
    """Avro's own logical types arrive already converted."""
    return lambda value: convert(*unit, value) if type(value) is int else value


def _decimal(scale: int, unscaled: Any) -> Any:
    if isinstance(unscaled, str):
        unscaled = base64.b64decode(unscaled, validate=True)
    if not isinstance(unscaled, bytes):
        return unscaled
    if abs(scale) > _MAX_SCALE:
        raise ValueError("the scale is out of range")
    return decimal.Decimal(f"{int.from_bytes(unscaled, signed=True)}e{-scale}")


_DEBEZIUM, _CONNECT = "io.debezium.time.", "org.apache.kafka.connect.data."
_NANOSECONDS = {_CONNECT: 10**6, _DEBEZIUM: 10**6, _DEBEZIUM + "Micro": 1000, _DEBEZIUM + "Nano": 1}
_BY_NAME: dict[str, Converter] = {
    **{prefix + "Date": _counted(_date) for prefix in (_DEBEZIUM, _CONNECT)},
    **{prefix + "Timestamp": _counted(_moment, unit) for prefix, unit in _NANOSECONDS.items()},
    **{prefix + "Time": _counted(_time_of_day, unit) for prefix, unit in _NANOSECONDS.items()},
    "io.debezium.data.VariableScaleDecimal": lambda number: _decimal(int(number["scale"]), number["value"]),
}


def connect_converter(schema: dict[str, Any]) -> Converter | None:
    """What rewrites a value of this Kafka Connect schema, or None if nothing in it needs that."""
    name = schema.get("name")
    if name == _CONNECT + "Decimal":
        return functools.partial(_decimal, int(schema["parameters"]["scale"]))
    if name in _BY_NAME:
        return _BY_NAME[name]
    if "items" in schema:
        return _for_items(connect_converter(schema["items"]))
    return _for_members({member["field"]: connect_converter(member) for member in schema.get("fields", ())})


def avro_converter(schema: Any, named: dict[str, Converter | None]) -> Converter | None:
    """The same for an Avro schema that Kafka Connect wrote. `named` collects the records defined so far."""
    if isinstance(schema, str):
        return named.get(schema.rpartition(".")[2])
    if isinstance(schema, list):
        return next(filter(None, [avro_converter(branch, named) for branch in schema]), None)
    converter = _BY_NAME.get(schema.get("connect.name"))
    if converter is None and "items" in schema:
        converter = _for_items(avro_converter(schema["items"], named))
    elif converter is None:
        members = schema.get("fields", ())
        converter = _for_members(
            {member["name"]: avro_converter(member["type"], named) for member in members}
        )
    if "name" in schema:
        named[schema["name"].rpartition(".")[2]] = converter
    return converter


def json_schema_converter(schema: Any) -> Converter | None:
    """The same for a JSON Schema that Kafka Connect wrote."""
    if not isinstance(schema, dict):
        return None
    if "oneOf" in schema:
        return next(filter(None, map(json_schema_converter, schema["oneOf"])), None)
    if schema.get("title") in _BY_NAME:
        return _BY_NAME[schema["title"]]
    if "items" in schema:
        return _for_items(json_schema_converter(schema["items"]))
    members = schema.get("properties", {})
    return _for_members({name: json_schema_converter(member) for name, member in members.items()})


def _for_items(convert: Converter | None) -> Converter | None:
    if convert is None:
        return None
    return lambda items: [None if item is None else convert(item) for item in items]


def _for_members(converters: dict[str, Converter | None]) -> Converter | None:
    needed = [(name, convert) for name, convert in converters.items() if convert is not None]

    def convert_members(document: dict[str, Any]) -> dict[str, Any]:
        for name, convert in needed:
            if (value := document.get(name)) is not None:
                document[name] = convert(value)
        return document

    return convert_members if needed else None
