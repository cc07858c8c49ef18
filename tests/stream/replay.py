"""The oracle for delivery: one index in memory, fed the raw input in the ledger's order."""

import json
from collections import Counter

import numpy as np

from blockboost import Index, Outcome, Records


class Replay:
    def __init__(self, models, window):
        self.events = []
        self.capped = 0
        self.live = {}
        self._models = models
        self._window = window
        self._model = None

    def use(self, model_id):
        if self._model is None or self._model.id != model_id:
            self._model = self._models[model_id]
            self._index = Index(self._model, self._window)
            rows = sorted(self.live.values(), key=lambda row: row["sequence"])
            if rows:
                self._apply(rows, probe=False)

    def apply(self, rows, silent):
        changes = self._apply(rows, probe=not silent)
        self.capped += changes.capped
        found = [[] for _ in rows]
        scores = (changes.distance.tolist(), changes.probability.tolist())
        for row, left, *score in zip(changes.rows, changes.left.to_pylist(), *scores, strict=True):
            found[row].append((_id(left), *score))
        for row, outcome, pairs in zip(rows, changes.outcomes, found, strict=True):
            if row["record"] is None:
                self.live.pop(row["id"], None)
            else:
                self.live[row["id"]] = row
            if outcome in (Outcome.UPDATED, Outcome.DELETED) and not silent:
                self.events.append(("withdraw", row["sequence"], row["id"], Outcome(outcome).name.lower()))
            for left, distance, probability in pairs:
                scores = np.round([distance, probability], 4).tolist()
                self.events.append(("pair", row["sequence"], left, row["id"], *scores, self._model.id))

    def expire(self, before):
        self._index.expire(before)
        self.live = {id: row for id, row in self.live.items() if row["time"] >= before}

    def _apply(self, rows, probe):
        records = Records.from_table([(row["record"] or {}) | {"id": row["id"]} for row in rows])
        return self._index.apply(
            records.identities(),
            self._model.encode(records),
            np.array([row["sequence"] for row in rows]),
            times=np.array([row["time"] for row in rows]),
            deletes=np.array([row["record"] is None for row in rows]),
            probe=probe,
        )


def replay(deployment):
    """Checks that the ledger holds every input message once, in its partition's order, and replays it."""
    messages = {(each.partition(), each.offset()): each for each in deployment.kafka.read(deployment.input)}
    entries = deployment.ledger()
    rows = [(row, entry.header) for entry in entries for row in entry.rows.to_pylist()]
    rows.sort(key=lambda pair: pair[0]["sequence"])
    origins = [(row["partition"], row["offset"]) for row, _ in rows]
    assert sorted(origins, key=lambda origin: origin[0]) == sorted(messages), "not applied exactly once"
    assert [row["sequence"] for row, _ in rows] == list(range(len(rows))), "not applied exactly once"

    expiries = expiries_of(deployment)
    result = Replay(deployment.models, entries[0].header.window)
    run = []
    for at, (row, header) in enumerate(rows):
        message = messages[row["partition"], row["offset"]]
        if (record := _parsed(message.value())) is not False:
            id = record["id"] if record else message.key().decode()
            facts = {"sequence": row["sequence"], "time": message.timestamp()[1]}
            run.append(facts | {"id": id, "record": record})
        after = rows[at + 1][1] if at + 1 < len(rows) else None
        if after is None or (after.model, after.silent) != (header.model, header.silent) or at in expiries:
            result.use(header.model)
            if run:
                result.apply(run, header.silent)
            run = []
        if at in expiries:
            result.expire(expiries[at])
    return result


def expiries_of(deployment):
    """After which sequences records expire, and before what time, worked out from the input's own times.

    The ledger gives only the order and the ends of the batches. No partition may have counted as idle.
    """
    messages = {(each.partition(), each.offset()): each for each in deployment.kafka.read(deployment.input)}
    entries, newest = deployment.ledger(), dict.fromkeys(deployment.kafka.end_offsets(deployment.input), 0)
    window, batch_ends = entries[0].header.window, {entry.header.last_sequence for entry in entries}
    expiries, watermark = {}, 0
    for row in deployment.ledger_rows() if window else ():
        message = messages[row["partition"], row["offset"]]
        if _parsed(message.value()) is not False:
            newest[row["partition"]] = max(newest[row["partition"]], message.timestamp()[1])
        if row["sequence"] in batch_ends and min(newest.values()) >= watermark + window // 16:
            watermark = min(newest.values())
            expiries[row["sequence"]] = watermark - window
    return expiries


def essentials(events):
    """Events in the form that a replay gives."""
    keys = {
        "pair": ("type", "sequence", "left", "right", "distance", "probability", "model"),
        "withdraw": ("type", "sequence", "id", "reason"),
    }
    return [tuple(event[key] for key in keys[event["type"]]) for event in events]


def standing_pairs(events):
    """How often each pair stands. Only sequences count, since shards' events interleave."""
    withdrawn = {}
    for kind, sequence, id, *_ in events:
        if kind == "withdraw":
            withdrawn[id] = max(sequence, withdrawn.get(id, -1))
    return Counter(
        frozenset(ids[:2])
        for kind, sequence, *ids in events
        if kind == "pair" and all(withdrawn.get(id, -1) <= sequence for id in ids[:2])
    )


def assert_exactly_once(deployment):
    """Events, state and dead letters are just those of the replay, which it returns."""
    expected = replay(deployment)
    assert essentials(deployment.events()) == expected.events, "the events differ from the replay's"
    assert_same_leftovers(deployment, expected)
    return expected


def assert_same_leftovers(deployment, expected):
    assert deployment.state() == {
        id: (
            row["sequence"],
            row["time"],
            {name: value for name, value in row["record"].items() if name != "id"},
        )
        for id, row in expected.live.items()
    }
    bad = [each for each in deployment.kafka.read(deployment.input) if _parsed(each.value()) is False]
    letters = [dict(each.headers()) for each in deployment.kafka.read(deployment.app.topics.dead_letters)]
    origins = [(int(each["blockboost.partition"]), int(each["blockboost.offset"])) for each in letters]
    assert sorted(origins) == sorted((each.partition(), each.offset()) for each in bad)


def _parsed(value):
    """A record, None for a delete, or False for a bad message."""
    try:
        return value and json.loads(value)
    except ValueError:
        return False


def _id(identity):
    return identity.rpartition("\x1f")[2]
