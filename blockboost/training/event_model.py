"""A model of an event stream, in which only a retry is a match.

It is written down from the `RetryPattern`, not boosted, since a stream may hold no retry to learn from. Every
word is of one field's whole value, so it either agrees or differs in about half its bits.
"""

from collections.abc import Sequence

from blockboost.model import Model
from blockboost.model.scorer import SAME
from blockboost.model_file.parts import (
    HEAVIEST,
    Block,
    Field,
    Parts,
    Plan,
    Substring,
    Symbol,
    Tree,
    View,
    Vocabulary,
    Word,
)
from blockboost.options import TrainingOptions
from blockboost.retries.pattern import RetryPattern
from blockboost.training.event_detection import are_events
from blockboost.training.examples.labels import Labels
from blockboost.training.examples.sampling import Sample
from blockboost.training.fields.vocabulary import choose_fields
from blockboost.training.forecast import USUAL_SIZE, describe_codes, rehearse

_MOST_WITNESSES = 4  # a tree tests each twice, and is at most eight deep
_MOST_WORDS = 61
_MOST_KEY_FIELDS = 8
_WEIGHT = 64  # of each bit of a witness
_SURE = 10  # log-odds
_CAP = 64


def event_model(
    fields: Sequence[Field], pattern: RetryPattern, options: TrainingOptions, expect: int
) -> tuple[Model, dict[str, str]]:
    """The model, and why it leaves out some of the fields.

    A pair is a retry if it agrees on a witness, and differs in no field of the body.
    """
    exact = [field.name for field in fields if field.exact]
    witnesses = sorted(
        set(pattern.witnesses) - set(exact), key=lambda name: (-pattern.distinct_share(name), name)
    )
    witnesses = witnesses[:_MOST_WITNESSES]
    # Several words each, or a lucky stranger's bits could pass for one agreeing witness.
    room = _MOST_WORDS - len(witnesses) ** 2
    body = list(
        dict.fromkeys([*exact, *sorted(pattern.body, key=lambda name: -pattern.distinct_share(name))])
    )[:room]
    used = [_as_compared(field, pattern, options) for field in fields if field.name in (*witnesses, *body)]
    views = {field.name: View(tokeniser="value", first=place, last=place) for place, field in enumerate(used)}

    # One field of the body weighs more than all the witnesses, so any difference in it is beyond δ.
    all_witnesses = _WEIGHT * max(1, len(witnesses) ** 2)
    words = [
        Word(block=Block(view=views[name], seed=0), weight=2 * all_witnesses, missing=0) for name in body
    ]
    words += [
        Word(block=Block(view=views[name], seed=seed), weight=_WEIGHT, missing=0.5)
        for name in witnesses
        for seed in range(len(witnesses))
    ]
    half_way = 1 - 0.5 / max(1, len(witnesses))  # from one agreeing witness to none
    delta = half_way * all_witnesses / sum(word.weight for word in words)
    parts = Parts(
        vocabulary=Vocabulary(fields=tuple(used), rare_weight=HEAVIEST),
        words=tuple(words),
        plan=_plan(witnesses, body, views, pattern),
        trees=_trees([views[name].first for name in witnesses], [views[name].first for name in body]),
        delta=delta if options.delta is None else options.delta,
        top=options.top,
        link=options.link,
        expect=expect,
        options=options,
    )
    unused = {field.name: pattern.free.get(field.name, "no room in the code") for field in fields}
    return Model(parts), {name: reason for name, reason in unused.items() if name not in views}


def _as_compared(field: Field, pattern: RetryPattern, options: TrainingOptions) -> Field:
    """Other kinds would blur ids, amounts and times: they forget letter case, signs or milliseconds."""
    if field.name.casefold() in map(str.casefold, options.kinds) or field.kind == "email":
        return field
    if pattern.recased and field.name not in pattern.times and field.kind in ("text", "code"):
        return field
    return field.model_copy(update={"kind": "verbatim"})


def _plan(witnesses: list[str], body: list[str], views: dict[str, View], pattern: RetryPattern) -> Plan:
    """A key for each witness. One that many events share, as a tick of a clock, takes the body with it."""
    always = [name for name in body if pattern.filled_share(name) > 0.99][:_MOST_KEY_FIELDS]
    keys = [
        [name] + always * (name in pattern.times and pattern.distinct_share(name) < 0.3) for name in witnesses
    ]
    keys = keys or ([always] if always else [[name] for name in body])
    substrings = [
        Substring(symbols=tuple(Symbol(view=views[name], number=0) for name in key)) for key in keys
    ]
    return Plan(planner="learnt", substrings=tuple(substrings), cap=_CAP)


def _trees(witnesses: list[int], body: list[int]) -> tuple[Tree, ...]:
    """A witness gives two bits of the leaf's number: whether both have it, and whether it differs."""
    tests = tuple((field, level) for field in witnesses for level in (0, SAME))
    agreeing = [
        not witnesses or any(leaf >> 2 * place & 3 == 1 for place in range(len(witnesses)))
        for leaf in range(2 ** len(tests))
    ]
    vetoes = [Tree(tests=((field, SAME),), leaves=(0, -2 * _SURE)) for field in body]
    return (Tree(tests=tests, leaves=tuple(_SURE if agrees else -_SURE for agrees in agreeing)), *vetoes)


_ONLY_FOR_THINGS = ("method", "features", "planner", "bits", "recall", "budget")


def learn_events(sample: Sample, options: TrainingOptions, labels: Labels) -> Model | None:
    """A model of events, or None if the records are to be treated as things."""
    if options.treat_as == "things":
        return None
    (fields, blank), stretch = choose_fields(sample.records, options), sample.in_order()
    pattern = RetryPattern({field.name: stretch.fields[field.name] for field in fields})
    if options.treat_as == "auto" and not are_events(fields, pattern, stretch, sample.records, sample.total):
        return None
    model, unused = event_model(fields, pattern, options, options.expect or max(sample.total, USUAL_SIZE))
    left, right, is_match = labels.find(sample.named)
    if options.treat_as == "auto" and is_match.any():
        codes = model.encode(sample.named)
        if model.compare(codes[left[is_match]], codes[right[is_match]]).probability.mean() < 0.5:
            return None  # the user's matches are more than retries
    witnesses = " or ".join(name for name in pattern.witnesses if name in model.field_names)
    notes = [
        f"a retry keeps {witnesses}, and every other field that is used" if witnesses else "only copies match"
    ]
    if idle := [
        name for name in _ONLY_FOR_THINGS if getattr(options, name) != getattr(TrainingOptions(), name)
    ]:
        notes.append(f"{', '.join(idle)} applies only to things, and had no effect")
    found, visits = rehearse(model, sample.leading)
    summary = describe_codes(model, sample.records).model_copy(
        update={
            "records": sample.total,
            "treated_as": "events",
            "pairs_per_record": len(found) / len(sample.leading),
            "visits_per_record": min(visits, model.parts.plan.cap * len(model.parts.plan.substrings)),
            "ignored": blank | unused,
            "notes": tuple(notes),
        }
    )
    return model.with_parts(summary=summary)
