"""The demo from start to end: train, stream slowly, stream flat out, and score against the truth."""

import time
from collections import defaultdict

import msgspec
from rich.console import Console

import blockboost
from blockboost import Model, Records
from blockboost.options import LIKELY
from blockboost_worker.demo import contacts
from blockboost_worker.demo.pipeline import Pipeline, embedded_pipeline
from blockboost_worker.display.terminal import console, facts, heading, plain, side_by_side, table
from blockboost_worker.runtime.progress import progress_bars
from blockboost_worker.stored.events import PairEvent

_TRAINING_CONTACTS = 10_000
_SHOWN_PAIRS = 4
_CONTACTS_PER_SHOWN_PAIR = 250
_SHOWN_MEMBERS = 4
_SHOWN_FIELDS = ("first_name", "last_name", "phone", "city")
_READING_SECONDS = 1.2
KeyedValues = list[tuple[str, bytes]]


def run_demo(count: int, seed: int) -> None:
    out = console()
    model = _train(out, count, seed)
    made, matches = contacts.generate(count, seed + 1)
    records = Records.from_table(made)
    messages = [(contact["id"], msgspec.json.encode(contact)) for contact in made.to_pylist()]
    slow = _SHOWN_PAIRS * _CONTACTS_PER_SHOWN_PAIR

    route = "through worker and resolver, on an embedded Kafka broker"
    out.print(heading(f"2. Streaming {count:,} other contacts {route}"))
    with embedded_pipeline(model) as pipeline:
        pairs = _stream_slowly(out, pipeline, messages[:slow], records)
        with progress_bars() as progress:
            started = time.perf_counter()
            pipeline.send(messages[slow:], lambda done: progress("The rest, flat out", done, count))
            rate = (count - slow) / (time.perf_counter() - started)
        pairs += pipeline.new_pairs()
    _show_answers(out, pipeline, records, matches)
    _show_result(out, count, rate, pairs, matches)
    out.print("\nNext, your own file: blockboost dedupe contacts.csv --out pairs.csv")


def _train(out: Console, count: int, seed: int) -> Model:
    out.print(heading(f"1. Training on {_TRAINING_CONTACTS:,} made-up contacts, without labels"))
    out.print(plain(" The first run also compiles the engine, which takes about half a minute.", "dim"))
    with progress_bars() as progress:
        made, _ = contacts.generate(_TRAINING_CONTACTS, seed)
        model = blockboost.train(made, expect=count, progress=progress)
    weights = ", ".join(f"{field} {share:.0%}" for field, share in model.importance().items())
    out.print(facts({"code": f"{model.bits:,} bits, δ = {model.delta:.2f}", "weights": weights}))
    return model


def _stream_slowly(
    out: Console, pipeline: Pipeline, messages: KeyedValues, records: Records
) -> list[PairEvent]:
    pairs = []
    for start in range(0, len(messages), _CONTACTS_PER_SHOWN_PAIR):
        pipeline.send(messages[start : start + _CONTACTS_PER_SHOWN_PAIR])
        found = pipeline.new_pairs()
        pairs += found
        likely = sorted(
            (pair for pair in found if pair.probability >= LIKELY), key=lambda pair: pair.distance
        )
        if likely:
            # The nearest pairs are plain copies, which show nothing.
            pair = likely[len(likely) * 2 // 3]
            out.print(
                f"\n Duplicate: distance {pair.distance:.2f}, probability {pair.probability:.2f}",
                style="bold green",
            )
            out.print(
                side_by_side(records.take([int(pair.left)]), records.take([int(pair.right)]), pair.evidence)
            )
            time.sleep(_READING_SECONDS if out.is_terminal else 0)
    return pairs


def _show_answers(out: Console, pipeline: Pipeline, records: Records, matches: list[tuple[str, str]]) -> None:
    members = defaultdict(list)
    for id in sorted(pipeline.entities, key=int):
        members[pipeline.entities[id]].append(id)
    entity = min(members, key=lambda entity: abs(len(members[entity]) - _SHOWN_MEMBERS))
    out.print(heading(f"3. One id per person, and a topic without copies. This is entity {entity}"))
    shown = table("id", *_SHOWN_FIELDS, "unique topic")
    for id in members[entity]:
        values = (plain(records.fields[field][int(id)].as_py() or "") for field in _SHOWN_FIELDS)
        shown.add_row(id, *values, plain("passed") if id in pipeline.unique else plain("dropped", "yellow"))
    out.print(shown)
    people = len(records) - len({max(pair, key=int) for pair in matches})
    rows = list(zip(*(column.to_pylist() for column in records.fields.values()), strict=True))
    kept = {rows[int(id)] for id in pipeline.unique}
    dropped = [row for id, row in enumerate(rows) if str(id) not in pipeline.unique]
    copies = sum(row in kept for row in dropped)
    figures = {
        "entities": f"{len(members):,}, for {people:,} real people",
        "copies dropped": f"{copies:,}, each the same as a kept record in every field but its id",
        "others dropped": f"{len(dropped) - copies:,}",
    }
    out.print(facts(figures))


def _show_result(
    out: Console, count: int, rate: float, pairs: list[PairEvent], matches: list[tuple[str, str]]
) -> None:
    truth = set(map(frozenset, matches))
    found = truth & {frozenset((pair.left, pair.right)) for pair in pairs}
    likely = {frozenset((pair.left, pair.right)) for pair in pairs if pair.probability >= LIKELY}
    precision = len(likely & truth) / max(1, len(likely))
    out.print(heading("4. The pairs, checked against the duplicates that were planted"))
    figures = {
        "throughput": f"{rate:,.0f} records/s, with the broker and every stage in one process",
        "recall": f"{len(found) / len(truth):.1%} of {len(truth):,} true pairs",
        "pairs per record": f"{len(pairs) / count:.2f}",
        "precision": f"{precision:.1%} of {len(likely):,} pairs with probability {LIKELY} or more",
    }
    out.print(facts(figures))
