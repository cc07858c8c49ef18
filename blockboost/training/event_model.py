"""A model of an event stream, in which only a retry is a match.

It is written down from the `RetryPattern`, not boosted, since a stream may hold no retry to learn from. A
word is made of a whole value, so it either agrees or differs in about half its bits. A *witness* is a time or
an id that different events do not share.
"""

from collections.abc import Sequence

from blockboost.model import Model
from blockboost.model.scorer import SAME
from blockboost.model_file.parts import (
    MAX_WEIGHT,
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
from blockboost.options import MAX_BITS, TrainingOptions
from blockboost.retries.pattern import RetryPattern
from blockboost.training.event_detection import are_events
from blockboost.training.examples.labels import Labels
from blockboost.training.examples.sampling import Sample
from blockboost.training.fields.vocabulary import choose_fields
from blockboost.training.forecast import USUAL_SIZE, trial_run, with_summary

_MAX_WITNESSES = 4  # a tree tests each twice, and is at most eight deep
_MAX_KEY_FIELDS = 8
_WEIGHT = 64  # of each bit of a witness
_SURE, _UNSURE = 10, -1  # log-odds
_CAP = 64
_ONLY_FOR_THINGS = ("method", "features", "planner", "bits", "recall", "budget")


def learn_events(sample: Sample, options: TrainingOptions, labels: Labels) -> Model | None:
    """A model of events, or None if the records are to be treated as things."""
    if options.treat_as == "things":
        return None
    (fields, blank), in_order = choose_fields(sample.records, options), sample.in_order()
    pattern = RetryPattern({field.name: in_order.fields[field.name] for field in fields})
    if options.treat_as == "auto" and not are_events(fields, pattern, sample):
        return None
    model = Model(_parts(fields, pattern, options, options.expect or max(sample.total, USUAL_SIZE)))
    left, right, is_match = labels.find(sample.named)
    if options.treat_as == "auto" and is_match.any():
        codes = model.encode(sample.named)
        if model.compare(codes[left[is_match]], codes[right[is_match]]).probability.mean() < 0.5:
            return None  # the user's matches are more than retries
    witnesses = " or ".join(name for name in pattern.witnesses if name in model.field_names)
    notes = [f"a retry keeps {witnesses}, and its whole body" if witnesses else "only copies match"]
    idle = [name for name in _ONLY_FOR_THINGS if getattr(options, name) != getattr(TrainingOptions(), name)]
    notes += [f"{name} applies only to things, and had no effect" for name in idle]
    unused = [field.name for field in fields if field.name not in model.field_names]
    found, visits = trial_run(model, sample.leading)
    return with_summary(
        model,
        sample.records,
        records=sample.total,
        treated_as="events",
        pairs_per_record=len(found) / len(sample.leading),
        visits_per_record=min(visits, _CAP * len(model.parts.plan.substrings)),
        ignored=blank | {name: pattern.may_change.get(name, "one stamp too many") for name in unused},
        notes=notes,
    )


def _parts(fields: Sequence[Field], pattern: RetryPattern, options: TrainingOptions, expect: int) -> Parts:
    """A pair is a retry if it agrees on a witness, and differs in no field of the body."""
    by_name = {field.name: field for field in fields}
    ranked = sorted(by_name, key=lambda name: -pattern.sample.distinct_share(name))
    body = [name for name in ranked if name in pattern.body or by_name[name].exact]
    witnesses = [name for name in ranked if name in pattern.witnesses and name not in body][:_MAX_WITNESSES]
    used = [_as_compared(by_name[name], name in body, pattern, options) for name in (*witnesses, *body)]
    views = {field.name: View(tokeniser="value", first=place, last=place) for place, field in enumerate(used)}

    # A witness has several words, or a stranger's bits could by luck pass for one agreeing witness.
    words = [
        Word(block=Block(view=views[name], seed=seed), weight=_WEIGHT, missing=0.5)
        for name in witnesses
        for seed in range(len(witnesses))
    ]
    # A difference in the body must lie beyond δ, so each of its words outweighs all the witnesses. Where the
    # code is too short for a word each, fields share one. A difference then flips few bits, which weigh more.
    all_witnesses, share = _WEIGHT * max(1, len(words)), -(-len(body) // (MAX_BITS // 64 - len(words)))
    for first in range(len(witnesses), len(used), max(1, share)):
        view = View(tokeniser="value", first=first, last=min(first + share, len(used)) - 1)
        weight = all_witnesses * (2 if share == 1 else 32)
        words.insert(0, Word(block=Block(view=view, seed=0), weight=weight, missing=0))
    half_way = 1 - 0.5 / max(1, len(witnesses))  # from one agreeing witness to none
    delta = half_way * all_witnesses / sum(word.weight for word in words)
    return Parts.of(
        options,
        vocabulary=Vocabulary(fields=tuple(used), rare_weight=MAX_WEIGHT),
        words=tuple(words),
        plan=_plan(witnesses, body, views, pattern),
        trees=_trees([_UNSURE if name in pattern.weak_witnesses else _SURE for name in witnesses], len(used)),
        delta=delta if options.delta is None else options.delta,
        expect=expect,
    )


def _as_compared(field: Field, in_body: bool, pattern: RetryPattern, options: TrainingOptions) -> Field:
    """Other kinds would blur ids, amounts and times: they forget letter case, signs or milliseconds."""
    is_chosen = field.name.casefold() in map(str.casefold, options.kinds)
    is_recased = (
        pattern.recased and field.kind in ("text", "code", "email") and field.name not in pattern.times
    )
    blank_is_a_value = in_body and not (pattern.loses_fields or field.exact)
    kind = field.kind if is_chosen or is_recased else "verbatim"
    return field.model_copy(update={"kind": kind, "blank_is_a_value": blank_is_a_value})


def _plan(witnesses: list[str], body: list[str], views: dict[str, View], pattern: RetryPattern) -> Plan:
    """A key for each witness. One that many events share, as a tick of a clock, takes the body with it."""
    always = [name for name in body if pattern.sample.numbered[name].all()][:_MAX_KEY_FIELDS]
    keys = [[name] + always * (pattern.sample.distinct_share(name) < 0.3) for name in witnesses]
    keys = keys or [always or body[:_MAX_KEY_FIELDS]]
    substrings = [
        Substring(symbols=tuple(Symbol(view=views[name], number=0) for name in key)) for key in keys
    ]
    return Plan(planner="learnt", substrings=tuple(substrings), cap=_CAP)


def _trees(log_odds: list[int], fields: int) -> tuple[Tree, ...]:
    """`log_odds` has an item for each witness, and those are the first fields."""
    # Each gives two bits of a leaf's number: that both records have it, and that it differs.
    tests = tuple((field, level) for field in range(len(log_odds)) for level in (0, SAME))
    leaves = [_leaf(number, log_odds) for number in range(2 ** len(tests))]
    vetoes = [Tree(tests=((field, SAME),), leaves=(0, -2 * _SURE)) for field in range(len(log_odds), fields)]
    return (Tree(tests=tests, leaves=tuple(leaves)), *vetoes)


def _leaf(number: int, log_odds: list[int]) -> int:
    """The log-odds of the best witness that both records have and agree on."""
    agreeing = [odds for field, odds in enumerate(log_odds) if number >> 2 * field & 3 == 1]
    return max(agreeing, default=-_SURE if log_odds else _SURE)
