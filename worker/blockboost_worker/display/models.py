"""A model in words: what it inferred, what to expect of it, and where it hesitates."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np
from rich.console import Console

from blockboost import Deduplicator, Model, Records
from blockboost.model.bounds import bounds
from blockboost_worker.display.terminal import facts, heading, plain, side_by_side, size, table

_BORDERLINE_PAIRS = 3
_BORDERLINE_RECORDS = 50_000
_BAR_CELLS = 40
_TREATED_AS = {
    "events": "Treated as events: only retries match. For people or goods, pass --treat-as things.",
    "things": "Treated as things: descriptions of the same one match. For events, pass --treat-as events.",
}


def show_model(out: Console, model: Model) -> None:
    summary, importance = model.summary, model.importance()
    out.print(heading(f"Model {model.id}, trained on {summary.records:,} records"))
    out.print(plain(f" {_TREATED_AS[summary.treated_as]}"))
    fields = table("field", "kind", "missing", "importance", "", numbers=(2, 3))
    for field in sorted(model.fields, key=lambda field: -importance[field.name]):
        share, missing = importance[field.name], summary.missing_share.get(field.name)
        fields.add_row(
            plain(field.name),
            field.kind + ", exact" * field.exact,
            "" if missing is None else f"{missing:.0%}",
            f"{share:.0%}",
            plain(("#" if out.options.ascii_only else "■") * round(share * _BAR_CELLS), "green"),
        )
    out.print(fields)
    for column, reason in summary.ignored.items():
        out.print(plain(f" Not used: {column} ({reason})", "dim"))

    out.print(heading(f"To expect at {model.expect:,} records"))
    rule = f"distance at most {model.delta:.3f} over {model.bits:,} bits, {model.top:,} per record at most"
    pairs, memory = summary.pairs_per_record, summary.bytes_per_record
    expected = {
        "a pair": rule + ", from different sources" * model.link,
        "pairs": f"{pairs * model.expect:,.0f} ({pairs:.2f} per record)",
        "index memory": f"{size(memory * model.expect)} ({memory:,.0f} bytes per record)",
        "entries visited": f"{summary.visits_per_record:,.1f} per record",
    }
    out.print(facts(expected))
    for note in summary.notes:
        out.print(plain(f" {note}", "yellow"))


def show_substrings(out: Console, model: Model) -> None:
    out.print(
        heading(f"Substrings of the {model.parts.plan.planner} plan: records that share one are compared")
    )
    for number, description in enumerate(model.describe_substrings(), 1):
        out.print(plain(f" {number:>3}  {description}"))


def show_bounds(out: Console, model: Model) -> None:
    found = bounds(model)

    def at_least(share: float) -> str:
        return f"at least {share:.3f}" if share else "vacuous: the bound holds, but says nothing here"

    out.print(heading("The paper's bounds, for pairs like the training pairs, at 95% confidence"))
    eta = f"{found.eta:.3f} = {found.training_error:.3f} training error + {found.complexity:.3f} complexity"
    figures = {
        "η": f"{eta}, at the margin θ = {found.margin:.2f}",
        "recall": at_least(found.recall),
        "reduction ratio": at_least(found.reduction_ratio),
        "sampled planner": f"would need k = {found.lsh_k} and L = {found.lsh_l:,.0f}",
    }
    out.print(facts(figures))


def show_borderline_pairs(out: Console, model: Model, batches: Iterable[Records]) -> None:
    """The pairs among the first records whose probability is nearest to a half."""
    first: list[Records] = []
    first.extend(takewhile(lambda _: sum(map(len, first)) < _BORDERLINE_RECORDS, batches))
    records = Records.concat(first)
    found = (pairs := Deduplicator(model).add(records)).to_arrow()
    if not len(found):
        return
    out.print(heading("Borderline pairs"))
    doubts = np.abs(found["probability"].to_numpy() - 0.5)
    for row in np.argsort(doubts, stable=True)[:_BORDERLINE_PAIRS].tolist():
        named = pairs.changes.left[row].as_py(), pairs.identities[int(pairs.changes.rows[row])].as_py()
        (left, right), (pair,) = (
            map(records.take, records.rows_of([named]).T),
            found.slice(row, 1).to_pylist(),
        )
        out.print(f"\n distance {pair['distance']:.2f}, probability {pair['probability']:.2f}")
        out.print(side_by_side(left, right, pair["evidence"]))
