"""Events are made a column at a time, and must be the bytes that encoding each by itself gives."""

import numpy as np
import pytest

from blockboost import Deduplicator
from blockboost.kernels.arrow import as_list
from blockboost.records.batch import identities_of
from blockboost_worker.stored.events import (
    PairEvent,
    WithdrawEvent,
    encode_event,
    pair_events,
    withdraw_events,
)
from tests.stream import traffic

_ODD = ['"}', "\\", "a\nb\x00\x7f", "Иван 😀", "\u2028"]


@pytest.mark.parametrize("odd", [[""], _ODD], ids=["plain", "odd"])
@pytest.mark.parametrize("labels", [False, True])
def test_pairs(model, odd, labels):
    contacts = [
        contact | {"id": id + odd[at % len(odd)], "from": f"{odd[-1]}{at % 3}", "tenant": odd[0] + "t"}
        for at, (id, contact) in enumerate(traffic.inserts(500))
    ]
    pairs = Deduplicator(model, **({"link": "from", "scope": "tenant"} if labels else {})).add(contacts)
    sequences = np.arange(len(contacts)) + 2**40
    expected = [
        encode_event(PairEvent(**pair._asdict(), model=model.id, sequence=sequence))
        for pair, sequence in zip(pairs, sequences[pairs.changes.rows].tolist(), strict=True)
    ]
    assert len(expected) > 100
    assert as_list(pair_events(pairs, sequences)) == expected
    assert as_list(pair_events(pairs.at_least(2), sequences)) == []


@pytest.mark.parametrize(("source", "scope"), [("", ""), ("crm", ""), ('"', "\\")])
def test_withdrawals(source, scope):
    deleted = np.arange(len(_ODD)) % 2 == 1
    assert as_list(withdraw_events(identities_of(_ODD, source, scope), deleted, np.arange(len(_ODD)))) == [
        encode_event(WithdrawEvent(id, "deleted" if at % 2 else "updated", at, source, scope))
        for at, id in enumerate(_ODD)
    ]
