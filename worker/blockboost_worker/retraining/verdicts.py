"""The verdicts that stand now, split into those to learn from and those to judge by."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from blockboost import Records
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import TopicReader
from blockboost_worker.stored.feedback import IdentityPair, LatestVerdicts

log = logging.getLogger(__name__)

Verdicts = dict[IdentityPair, bool]
"""Whether each pair is a match."""

_ONE_HELD_OUT_IN = 4


def read_verdicts(app: Application) -> Verdicts:
    if not app.cluster.existing([app.topics.feedback]):
        return {}
    with TopicReader(app, app.topics.feedback) as reader:
        messages = [message for batch in reader.read_to_end() for message in batch]
    latest = LatestVerdicts().add(messages)
    return {pair: is_match for pair, is_match in sorted(latest.items()) if is_match is not None}


@dataclass(frozen=True)
class Feedback:
    """The verdicts on live records. A pair is held out of every training or of none."""

    for_training: Verdicts
    held_out: Verdicts
    records: Records
    """Those that the verdicts name."""

    @classmethod
    def of(cls, verdicts: Verdicts, batches: Sequence[Records]) -> "Feedback":
        names = pa.array({identity for pair in verdicts for identity in pair}, pa.string())
        records = Records.concat([batch.take(pc.is_in(batch.identities(), names)) for batch in batches])
        live = set(records.identities().to_pylist())
        feedback = cls({}, {}, records)
        for pair, is_match in verdicts.items():
            if live.issuperset(pair):
                is_for_training = zlib.crc32("".join(pair).encode()) % _ONE_HELD_OUT_IN
                (feedback.for_training if is_for_training else feedback.held_out)[pair] = is_match
        if gone := len(verdicts) - len(feedback.for_training) - len(feedback.held_out):
            log.info("Passing over %d verdicts that name a record which is not live", gone)
        return feedback

    def training_pairs(self, is_match: bool) -> list[IdentityPair] | None:
        return [pair for pair, verdict in self.for_training.items() if verdict == is_match] or None

    def non_matches(self) -> set[IdentityPair]:
        return {pair for pair, is_match in (self.for_training | self.held_out).items() if not is_match}
