"""The verdicts that stand now, split into those to learn from and those to judge by."""

import logging
import zlib
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from blockboost import Records
from blockboost_worker.feedback import LatestVerdicts, Pair
from blockboost_worker.stream.application import Application
from blockboost_worker.stream.reader import TopicReader

log = logging.getLogger(__name__)

Verdicts = dict[Pair, bool]
"""Whether each pair is a match."""

_ONE_HELD_OUT_IN = 4


def read_verdicts(app: Application) -> Verdicts:
    if not app.existing([app.topics.feedback]):
        return {}
    with TopicReader(app, app.topics.feedback) as reader:
        messages = [message for batch in reader.read_to_end() for message in batch]
    latest = LatestVerdicts().add(messages)
    return {pair: is_match for pair, is_match in sorted(latest.items()) if is_match is not None}


def named_records(verdicts: Verdicts, batches: Sequence[Records]) -> Records:
    """The live records that have a verdict."""
    names = pa.array({identity for pair in verdicts for identity in pair}, pa.string())
    found = [batch.take(pc.is_in(batch.identities(), names)) for batch in batches] if verdicts else []
    return Records.concat(found)


def split(verdicts: Verdicts, named: Records) -> tuple[Verdicts, Verdicts]:
    """Those on live records: to learn from, and held out. A pair is held out of every training or of none."""
    live = set(named.identities().to_pylist())
    taught: Verdicts = {}
    held_out: Verdicts = {}
    for pair, is_match in verdicts.items():
        if live.issuperset(pair):
            side = taught if zlib.crc32("".join(pair).encode()) % _ONE_HELD_OUT_IN else held_out
            side[pair] = is_match
    if gone := len(verdicts) - len(taught) - len(held_out):
        log.info("Passing over %d verdicts that name a record which is not live", gone)
    return taught, held_out
