"""Fields whose values are nearly all distinct, judged by the pairs that agree in everything else.

If such twins never share the value, it is new in every message, like an event's UUID, and must have no
weight. If some do and many do not, it names the thing itself, like an order's number: the same customer
buying the same goods again is no duplicate.
"""

import math

import numpy as np

from blockboost.model_file.parts import Field
from blockboost.training.examples.pair_set import PairSet
from blockboost.training.fields.kinds import are_times, are_uuids
from blockboost.training.fields.vocabulary import examples, value_hashes

_ENOUGH = 10  # twins


def _repeats(column: np.ndarray) -> float:
    """The share of the values that repeat an earlier one."""
    present = column[column != 0]
    return 1 - len(np.unique(present)) / max(1, len(present))


def _collision_rate(column: np.ndarray) -> float:
    """The chance that two records do not differ in this field."""
    counts = np.unique(column[column != 0], return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1) / max(1, counts.sum() ** 2)) if counts.sum() > len(column) / 2 else 1.0


def find_identifiers(
    fields: list[Field], near: PairSet, anchors: int, total: int
) -> tuple[list[str], dict[str, float]]:
    """The fields that are new in every message, and those that decide whether two records are one thing.

    Each of the latter comes with the probability that twins match when one of them lacks it.
    """
    records, left, right, values = near.records, near.left, near.right, value_hashes(fields, near.records)
    may_be_id = [field.kind not in ("text", "email", "vector") and not field.exact for field in fields]
    shown = [examples(records.fields[field.name]) * may for field, may in zip(fields, may_be_id, strict=True)]
    is_time, is_uuid = (np.array([test(texts) for texts in shown]) for test in (are_times, are_uuids))
    repeats = np.array([_repeats(column) for column in values[:anchors].T])
    is_key = np.array(
        [bool(texts) and field.kind != "date" for field, texts in zip(fields, shown, strict=True)]
    )
    suspects = is_time | (is_key & (repeats < 0.2) & ((values[:anchors] != 0).mean(axis=0) > 0.8))
    if not suspects.any() or suspects.all():
        return [], {}
    twins = np.ones(len(left), bool)
    shared = np.zeros(len(left), int)
    for column in values.T[~suspects]:
        both = (column[left] != 0) & (column[right] != 0)
        twins &= ~both | (column[left] == column[right])
        shared += both
    twins &= shared >= 0.7 * np.median(np.count_nonzero(values[:anchors, ~suspects], axis=1))
    # Records that are twins by chance say nothing of which fields last.
    by_chance = (
        anchors * total * math.prod(_collision_rate(column) for column in values[:anchors].T[~suspects])
    )
    twins &= by_chance < 0.2 * np.count_nonzero(twins) < 0.1 * len(left)
    left, right = left[twins], right[twins]

    per_message, deciding = [], {}
    for number in np.flatnonzero(suspects).tolist():
        column, field = values[:, number], fields[number]
        both = (column[left] != 0) & (column[right] != 0)
        count, equal = np.count_nonzero(both), np.count_nonzero(both & (column[left] == column[right]))
        if is_time[number]:  # retries within a second share their send time
            is_per_message = equal < 0.3 * count if count >= _ENOUGH else repeats[number] < 0.05
        elif is_uuid[number]:
            is_per_message = equal == 0 and repeats[number] == 0
        else:
            is_per_message = field.kind != "phone" and count >= _ENOUGH and equal == 0
        if is_per_message:
            per_message.append(field.name)
        elif (
            not is_time[number]
            and count >= _ENOUGH
            and equal < (0.25 if field.kind == "phone" else 0.55) * count
        ):
            deciding[field.name] = max(equal / count, _explained_by_blanks(column[:anchors] == 0, left))
    return per_message, deciding


def _explained_by_blanks(blank: np.ndarray, with_twin: np.ndarray) -> float:
    """If records without the identifier always have a twin, they are damaged copies, not new things."""
    has_twin = np.zeros(len(blank), bool)
    has_twin[with_twin] = True
    if np.count_nonzero(blank) < 3:
        return 0.0
    theirs, usual = has_twin[blank].mean(), has_twin[~blank].mean()
    return float(max(0, theirs - usual) / max(1e-9, theirs * (1 - usual)))
