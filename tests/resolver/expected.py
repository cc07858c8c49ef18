"""What the resolver's topics must hold, worked out plainly from the input, the ledger and the events."""

import json
from collections import defaultdict

from blockboost_worker.resolver.loop import ResolverLoop
from blockboost_worker.settings.resolver import ResolverSettings
from blockboost_worker.stored.ledger import OUTCOMES
from tests.entities.oracle import batch_groups, partition
from tests.stream.replay import expiries_of
from tests.unique.oracle import Oracle

STRICT = 0.9
"""Low, so that any model of contacts drops plenty."""


def start(app, **settings):
    own = {"unique": f"{app.output}-unique", "unique_probability": STRICT}
    return app.thread(ResolverLoop(app.settings(ResolverSettings, **own | settings)))


def process(app, fault=None):
    return app.process(
        "resolver", "--unique", f"{app.output}-unique", "--unique-probability", STRICT, fault=fault
    )


def work_off(app, **settings):
    with start(app, **settings) as resolver:
        resolver.reach(app.sent)


def entities(app, topic=None):
    latest = {each.key().decode(): each.value() for each in app.kafka.read(topic or f"{app.output}.entities")}
    return {key: json.loads(value)["entity"] for key, value in latest.items() if value}


def assert_resolved(app, verdicts=None, with_unique=True):
    """Returns the groups and the number of messages dropped."""
    inputs = {(each.partition(), each.offset()): each for each in app.kafka.read(app.input)}
    events = defaultdict(list)
    for event in app.events():
        events[event["sequence"]].append(event)
    expiries = expiries_of(app)
    arrivals, times, pairs, oracle, unique, dropped = (
        {},
        {},
        defaultdict(dict),
        Oracle(window=app.ledger()[0].header.window),
        [],
        {},
    )

    def withdraw(id):
        for other in pairs.pop(id, {}):
            del pairs[other][id]

    for row in app.ledger_rows():
        id, outcome = row["identity"].rpartition("\x1f")[2], OUTCOMES[row["outcome"]]
        message = inputs[row["partition"], row["offset"]]
        found = [event for event in events[row["sequence"]] if event["type"] == "pair"]
        if len(found) < len(events[row["sequence"]]):
            withdraw(id)
        for pair in found:
            pairs[id][pair["left"]] = pairs[pair["left"]][id] = pair["probability"]
        sure = [
            pair["left"]
            for pair in sorted(found, key=lambda pair: -pair["probability"])
            if pair["probability"] >= STRICT
        ]
        drop = None
        if outcome == "deleted":
            arrivals.pop(id, None)
            oracle.forget(id)
        elif outcome != "dead":
            arrivals.setdefault(id, row["sequence"])
            times[id], drop = (
                message.timestamp()[1],
                oracle.judge(id, json.loads(message.value()), sure, message.timestamp()[1]),
            )
        if drop:
            dropped[row["partition"], row["offset"]] = drop
        else:
            unique.append(message)
        if before := expiries.get(row["sequence"]):
            for id in [id for id in arrivals if times[id] < before]:
                oracle.forget(id)
                withdraw(id)
                del arrivals[id]

    standing = {frozenset((id, other)): p for id, others in pairs.items() for other, p in others.items()}
    groups = batch_groups(arrivals, standing, verdicts)
    assert partition(entities(app)) == groups
    if not with_unique:
        return groups, None
    assert by_partition(app.kafka.read(f"{app.output}-unique")) == by_partition(unique)
    for message in app.kafka.read(f"{app.output}.dropped"):
        facts = {name.removeprefix("blockboost."): value.decode() for name, value in message.headers()}
        place = int(facts["partition"]), int(facts["offset"])
        rule, originals = dropped.pop(place)
        assert (facts["rule"], message.value()) == (rule, inputs[place].value())
        assert facts["duplicate_of"] in originals
    assert not dropped
    return groups, len(inputs) - len(unique)


def by_partition(messages):
    ordered = sorted(messages, key=lambda each: each.partition())
    return [
        (each.partition(), each.key(), each.value(), each.headers(), each.timestamp()) for each in ordered
    ]
