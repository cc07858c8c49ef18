"""Users' verdicts on pairs, as they arrive on the topic NAME.feedback.

    {"type": "match", "left": "17", "right": "942"}

A pair event is a verdict once its type is changed to "match" or "non_match". The latest on a pair wins.
"""

from typing import Literal

import msgspec

from blockboost.records import SEPARATOR

Pair = tuple[str, str]
"""Two identities, the lesser first."""


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    type: Literal["match", "non_match", "retract"]
    left: str | int
    right: str | int
    scope: str | int | None = None
    left_source: str | None = None
    right_source: str | None = None

    @property
    def pair(self) -> Pair:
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
