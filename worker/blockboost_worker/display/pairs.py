"""Why two records did or did not pair."""

import math

from rich.console import Console

from blockboost import Comparison, Deduplicator, Model, Records
from blockboost.deduplicator import EVIDENCE
from blockboost.records.batch import split_identities
from blockboost_worker.display.terminal import facts, heading, side_by_side


def show_pair(out: Console, model: Model, left: Records, right: Records) -> None:
    comparison = model.compare(model.encode(left), model.encode(right))
    fields = model.field_names
    evidence = {field: EVIDENCE[said] for field, said in zip(fields, comparison.evidence[0], strict=True)}
    distances = {
        field: "" if math.isnan(distance) else f"{distance:.2f}"
        for field, distance in zip(fields, comparison.field_distance[0], strict=True)
    }
    out.print(side_by_side(left, right, evidence, distances))
    out.print(heading(_conclusion(model, Records.concat([left, right]), comparison)))
    measures = {
        "distance": f"{comparison.distance[0]:.3f} (δ is {model.delta:.3f})",
        "probability": f"{comparison.probability[0]:.3f}",
    }
    if model.parts.plan.planner != "pigeonhole":
        measures["shared substrings"] = (
            f"{comparison.shared_substrings[0]} of {len(model.parts.plan.substrings)}"
        )
    out.print(facts(measures))


def _conclusion(model: Model, both: Records, comparison: Comparison) -> str:
    """The index itself decides whether they pair. The rest only finds the reason."""
    if len(Deduplicator(model).add(both)):
        return f"They pair, unless the later record has {model.top:,} nearer ones."
    scopes, sources, _ = (part.to_pylist() for part in split_identities(both.identities()))
    exact = ", ".join(field.name for field in model.fields if field.exact)
    if scopes[0] != scopes[1]:
        reason = "they are in different scopes"
    elif model.link and sources[0] == sources[1]:
        reason = "they are from the same source"
    elif not model.can_pair(model.encode(both)).all():
        reason = "one of them has too few values to match anything"
    elif comparison.distance[0] > model.delta:
        reason = "their distance is more than δ"
    elif exact and (comparison.shared_substrings[0] or model.parts.plan.planner == "pigeonhole"):
        reason = f"they do not agree in {exact}, which must be exact"
    else:
        reason = "they are within δ but share no substring, so the index never compares them"
        reason += f"; {exact} must agree exactly too" * bool(exact)
    return f"They do not pair: {reason}."
