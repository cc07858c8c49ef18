"""Users' verdicts on pairs, as they arrive on the topic NAME.feedback.

    {"type": "match", "left": "17", "right": "942"}

A pair event is a verdict once its type is changed to "match" or "non_match". The latest on a pair wins.
"""

import logging
from collections.abc import Sequence
from typing import Literal

import msgspec
from confluent_kafka import Message

from blockboost.records.batch import SEPARATOR

log = logging.getLogger(__name__)

IdentityPair = tuple[str, str]
"""Two identities, the lesser first."""


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    type: Literal["match", "non_match", "retract"]
    left: str | int
    right: str | int
    scope: str | int | None = None
    left_source: str | None = None
    right_source: str | None = None

    @property
    def pair(self) -> IdentityPair:
        scope = "" if self.scope is None else str(self.scope)
        left = SEPARATOR.join((scope, self.left_source or "", str(self.left)))
        right = SEPARATOR.join((scope, self.right_source or "", str(self.right)))
        return min(left, right), max(left, right)


_decode = msgspec.json.Decoder(Verdict).decode


def parse_verdict(value: bytes | None) -> Verdict | None:
    """None if the message is not a verdict on two different records."""
    try:
        verdict = _decode(value or b"")
    except (ValueError, RecursionError):
        return None
    left, right = verdict.pair
    return None if left == right else verdict


class LatestVerdicts:
    """Verdicts need no key, so two on one pair can be on different partitions. Their timestamps decide."""

    def __init__(self) -> None:
        self._times: dict[IdentityPair, int] = {}

    def add(self, messages: Sequence[Message]) -> dict[IdentityPair, bool | None]:
        """For each pair on which these messages have the last word, whether it is a match, or None."""
        parsed = [parse_verdict(message.value()) for message in messages]
        if unreadable := parsed.count(None):
            log.warning(
                "Passing over %d messages of %s that are not verdicts", unreadable, messages[0].topic()
            )
        latest = {}
        for message, verdict in zip(messages, parsed, strict=True):
            _, time = message.timestamp()
            if verdict and time >= self._times.get(verdict.pair, time):
                self._times[verdict.pair] = time
                latest[verdict.pair] = None if verdict.type == "retract" else verdict.type == "match"
        return latest
