"""One topic's messages, one at a time: which record each means, and what it says of it."""

from confluent_kafka import Message

from blockboost.records.batch import SEPARATOR
from blockboost.records.flattening import Fields, as_text
from blockboost.records.payloads import to_payload
from blockboost_worker.messages import debezium
from blockboost_worker.messages.causes import BadMessage, Cause, StopReading
from blockboost_worker.messages.fields import MAX_MESSAGE_FIELDS, fields_of, rename, rename_apart
from blockboost_worker.messages.formats import Parser
from blockboost_worker.messages.keys import Key, KeyReader, ObjectKey, id_from_columns
from blockboost_worker.messages.registry import Registry
from blockboost_worker.messages.times import milliseconds
from blockboost_worker.settings.messages import MessageSettings
from blockboost_worker.stored.input_memory import IdCounts

MAX_INPUT_BYTES = 2 << 20
# With its identity, a record must fit in one message of the state topic.
MAX_PAYLOAD_BYTES = 512 << 10
MAX_ID_LENGTH = 1000
KEY_FIELD = "@key"
# Keys count as ids while a key equals its id this many times as often as not.
_KEY_TRUST = 9
_MIN_REPEATED_KEY = 8  # characters

# Scope, source, id, payload (None for a delete), and the time field's value in ms (0 without one).
Row = tuple[str, str, str, bytes | None, int]


class MessageReader:
    def __init__(
        self,
        topic: str,
        settings: MessageSettings,
        compacted: bool,
        counts: IdCounts,
        registry: Registry | None,
    ) -> None:
        self.counts = counts
        self.parser = Parser("value", registry)
        self.is_debezium = False  # for reports only
        self.topic, self._compacted = topic, compacted
        self.keys = KeyReader(settings.key_format, registry)
        self._renames = settings.renames_for(topic)
        self.id_names = ("id", "Id", "ID") if settings.id is None else (settings.id,) * bool(settings.id)
        self._id_is_required = bool(settings.id)
        self._scope, self._link, self._time_field = settings.scope, settings.link, settings.time_field
        self._skip_truncates = settings.skip_truncates
        self.may_be_json = registry is None  # with a registry, a header can give any bytes another meaning
        self.had_plain_json = True  # in the last batch; it changes no result
        self.needs_only_an_id = not (self._renames or self._scope or self._link or self._time_field)

    def read(self, message: Message, fields: Fields | None = None) -> Row:
        """Raises `BadMessage`, `RecursionError` or one of `UNREADABLE` for a dead letter.

        `fields` are its value's, if that is known to be a plain object.
        """
        key, operation, fields = self.open(message, False, fields)
        if fields is None:
            return self._tombstone(key, message)
        if self._renames:
            rename(fields, self._renames)
        if operation:
            self.is_debezium = True
            if operation == debezium.TRUNCATE:
                self._refuse_truncate(message)
            if operation == debezium.DELETE:
                return self._delete(key, fields)
        return self._record(message, key, fields, bool(operation))

    def open(
        self, message: Message, lossless: bool, fields: Fields | None = None
    ) -> tuple[Key, str, Fields | None]:
        """The key, Debezium's operation if there is one, and the fields, which a tombstone lacks."""
        value, key_bytes = message.value(), message.key()
        key = self.keys.read(key_bytes, message, lossless) if key_bytes else ""
        if value is None:
            return key, "", None
        if len(value) > MAX_INPUT_BYTES:
            raise BadMessage(Cause.TOO_LARGE)
        operation = ""
        if fields is None and (shortcut := self.parser.shortcut) is not None:
            try:  # noqa: SIM105 (suppress costs half as much as the decoding)
                fields = shortcut(value)
            except ValueError:
                pass
        if fields is None:
            document, _ = self.parser.parse(value, message)
            if document is None:
                return key, "", None
            if debezium.is_envelope(document):
                operation, fields = debezium.open_envelope(document, lossless)
            else:
                fields = fields_of(document, lossless)
        if not operation and type(key) is ObjectKey and debezium.is_flattened(key, fields, message):
            operation, fields = debezium.open_flattened(fields, lossless)
        if len(fields) > MAX_MESSAGE_FIELDS:
            raise BadMessage(Cause.TOO_LARGE)
        return key, operation, fields

    def read_exactly(self, message: Message, id: str) -> tuple[Fields, str | None]:
        """Every value of a record whose id is known, and the name of the field that holds that id.

        Nothing that could tell two records apart is lost here, so renaming neither joins nor drops a field.
        """
        key, operation, fields = self.open(message, lossless=True)
        assert fields is not None
        if self._renames:
            fields = rename_apart(fields, self._renames)
        columns: Fields = (
            {KEY_FIELD: key} if isinstance(key, str) else rename_apart(key.columns, self._renames)
        )
        names = (*columns, *self.id_names) if operation else self.id_names
        id_name = next((name for name in names if name in fields and as_text(fields[name]) == id), None)
        key_is_id = key == id or (not isinstance(key, str) and id_from_columns(key.columns) == id)
        if id_name is None and not operation and not (key_is_id and self._compacted):
            self._check_id(id, fields)
        if key_is_id and id_name is None:
            fields[id_name := KEY_FIELD] = id
        elif key and not key_is_id and not operation:
            fields |= _key_fields(columns, fields)
        if operation and not debezium.PLACEHOLDERS.isdisjoint(fields.values()):
            fields["@unavailable"] = id  # a value that was not sent equals no other record's
        return fields, id_name

    def _check_id(self, id: str, fields: Fields) -> None:
        if not id.startswith(f"{self.topic}:") and id in map(as_text, fields.values()):
            raise StopReading(
                "the worker finds ids in another field: give the resolver its --id and --rename"
            )

    def _record(self, message: Message, key: Key, fields: Fields, keyed: bool) -> Row:
        counts = self.counts
        key_id, key_columns = (key, None) if isinstance(key, str) else self._split_key(key)
        if keyed and key_columns and (self._scope or self._link):
            fields |= key_columns
        scope = take_part(fields, self._scope, Cause.NO_SCOPE) if self._scope else ""
        source = take_part(fields, self._link, Cause.NO_SOURCE) if self._link else counts.source
        time = milliseconds(fields.get(self._time_field)) if self._time_field else 0
        if keyed and key_id:
            id = key_id
            for name in key_columns or self.id_names:
                fields.pop(name, None)
        else:
            id = self._take_id(fields)
        payload = to_payload(fields)
        if len(payload) > MAX_PAYLOAD_BYTES or len(id or key_id) > MAX_ID_LENGTH:
            raise BadMessage(Cause.TOO_LARGE)
        if id:
            counts.with_id += 1
        else:
            id = self._id_without_field(message, key_id)
        if id == key_id:
            counts.key_is_id += 1
        return scope, source, id, payload, time

    def _take_id(self, fields: Fields) -> str:
        for name in self.id_names:
            if name in fields:
                id = fields.pop(name)
                return id if type(id) is str else as_text(id)
        return ""

    def _id_without_field(self, message: Message, key_id: str) -> str:
        counts = self.counts
        if self._id_is_required:
            raise BadMessage(Cause.NO_ID)
        counts.without_id += 1
        if counts.with_id >= counts.without_id:
            raise BadMessage(Cause.NO_ID)
        if self._compacted and key_id:
            return key_id
        return f"{self.topic}:{message.partition()}:{message.offset()}"

    def is_sure_to_name_by_place(self, others: int) -> bool:
        """Whether `_id_without_field` gives a message's place, whatever this many other messages hold."""
        lead = self.counts.without_id - self.counts.with_id
        return lead >= others and not (self._id_is_required or self._compacted)

    def _split_key(self, key: ObjectKey) -> tuple[str, Fields]:
        """The id that an object key gives, and all its columns."""
        columns = key.columns
        if self._renames:
            rename(columns, self._renames)
        if self._scope in columns or self._link in columns:
            rest = {name: value for name, value in columns.items() if name not in (self._scope, self._link)}
            return id_from_columns(rest or columns), columns
        return id_from_columns(columns), columns

    @property
    def keys_are_ids(self) -> bool:
        counts = self.counts
        # Where most messages have an id, those without were dead letters and show nothing.
        records = counts.with_id + (counts.without_id if counts.without_id > counts.with_id else 0)
        return counts.key_is_id > _KEY_TRUST * (records - counts.key_is_id) if records else self._compacted

    def _tombstone(self, key: Key, message: Message) -> Row:
        if self.keys_are_ids or (type(key) is ObjectKey and debezium.is_flattened(key, {}, message)):
            return self._delete(key, {})
        raise BadMessage(Cause.UNCLEAR_DELETE)

    def _delete(self, key: Key, before: Fields) -> Row:
        id, key_columns = (key, {}) if isinstance(key, str) else self._split_key(key)
        known = before | key_columns
        id = id or self._take_id(known)
        if not id or len(id) > MAX_ID_LENGTH:
            raise BadMessage(Cause.UNCLEAR_DELETE)
        scope = take_part(known, self._scope, Cause.UNCLEAR_DELETE) if self._scope else ""
        source = take_part(known, self._link, Cause.UNCLEAR_DELETE) if self._link else self.counts.source
        return scope, source, id, None, 0

    def _refuse_truncate(self, message: Message) -> None:
        if self._skip_truncates:
            raise BadMessage(Cause.TRUNCATE)
        raise StopReading(
            f"the table behind {self.topic} was truncated (partition {message.partition()}, offset "
            f"{message.offset()}); take a new snapshot into an empty topic and start under a new --name, "
            "or pass --skip-truncates to keep the old records"
        )


def _key_fields(columns: Fields, fields: Fields) -> Fields:
    """A key may be all that tells one device's reading from another's, so it counts as a value.

    One that repeats a field is noted as that field's name, so that ignoring the field ignores the key too. A
    short one could do so by chance.
    """
    holders = {
        as_text(value): name
        for name, value in sorted(fields.items())
        if len(as_text(value)) >= _MIN_REPEATED_KEY
    }
    noted: Fields = {}
    for column, value in columns.items():
        text = as_text(value)
        name = KEY_FIELD if column == KEY_FIELD else f"{KEY_FIELD}.{column}"
        noted[name] = f"\0{holders[text]}" if text in holders else text
    return noted


def take_part(fields: Fields, name: str, cause: Cause) -> str:
    """Remove and return the scope or the source."""
    text = as_text(fields.pop(name, None))
    if not text or SEPARATOR in text or len(text) > MAX_ID_LENGTH:
        raise BadMessage(cause)
    return text
