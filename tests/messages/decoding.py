"""Decoding without a broker, with results that are easy to compare."""

from blockboost_worker.messages.decoder import Decoder
from blockboost_worker.settings.messages import MessageSettings

DELETED = "deleted"


def decoder(compacted=False, memory=None, pause=None, **settings):
    settings = MessageSettings(**{"bootstrap": "unused", "input": ["contacts"], **settings})
    return Decoder(settings, settings.input if compacted else (), pause, memory)


def outcomes(decoded):
    """For each message its dead letter's cause, or its identity with its filled fields or DELETED."""
    columns = {name: column.to_pylist() for name, column in decoded.records.fields.items()}
    found = []
    for row, identity in enumerate(decoded.records.identities().to_pylist()):
        fields = {name: values[row] for name, values in columns.items() if values[row]}
        name = identity.lstrip("\x1f").replace("\x1f", "/")
        found.append(decoded.dead.get(row) or (name, DELETED if decoded.deletes[row] else fields))
    return found


def decode(*messages, **settings):
    return outcomes(decoder(**settings).decode(messages))
