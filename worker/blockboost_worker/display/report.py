"""An evaluation as one self-contained HTML page."""

import io
from importlib.resources import files
from typing import cast

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from blockboost import Model
from blockboost.evaluation import Evaluation

_BLUE, _ORANGE, _GREY = "#2563eb", "#ea580c", "#6b7280"
_STYLE = {"svg.fonttype": "none", "font.size": 10, "axes.spines.top": False, "axes.spines.right": False}
# Strangers lie near a distance of 1, so there is nothing to see past it.
WIDEST_DELTA = 1.0


def render_report(
    title: str, model: Model, evaluation: Evaluation, wider: Evaluation, figures: dict[str, str]
) -> str:
    """`wider` is the same run with a larger δ, which shows what lies beyond the model's own."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        plots = {"recall": _recall_plot(evaluation, wider), "distances": _distance_plot(evaluation, wider)}
    return page.render(
        title=title,
        model=model,
        scores=evaluation.scores(),
        figures=figures,
        plots=plots,
        importance=model.importance(),
        thresholds={cut: evaluation.scores(min_probability=cut) for cut in (0, 0.1, 0.5, 0.9, 0.99)},
    )


def _recall_plot(evaluation: Evaluation, wider: Evaluation) -> str:
    axes = _axes("Pairs per record", "Share")
    curve = [point for point in wider.curve(200) if point.pairs]
    volumes, chosen = [point.pairs_per_record for point in curve], evaluation.scores()
    axes.plot(volumes, [point.recall for point in curve], color=_BLUE, linewidth=2, label="Recall")
    axes.plot(volumes, [point.precision for point in curve], color=_ORANGE, label="Precision")
    if chosen.pairs:
        axes.set_xscale("log")
        axes.axvline(chosen.pairs_per_record, color=_GREY, linestyle="--", label=f"δ = {chosen.delta:.2f}")
    axes.set_ylim(0, 1.02)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _svg(axes)


def _distance_plot(evaluation: Evaluation, wider: Evaluation) -> str:
    axes = _axes("Distance", "Pairs")
    bins = np.linspace(0, max(WIDEST_DELTA, wider.delta, float(wider.match_distance.max())), 51).tolist()
    axes.hist(wider.match_distance, bins, color=_BLUE, alpha=0.7, log=True, label="True pairs")
    others = wider.distance[~wider.is_match]
    if len(others):
        axes.hist(others, bins, color=_ORANGE, alpha=0.55, log=True, label="Other pairs found")
    axes.axvline(evaluation.delta, color=_GREY, linestyle="--", label=f"δ = {evaluation.delta:.2f}")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return _svg(axes)


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.4, 3.6), layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)
    axes.grid(color="#e5e7eb")
    axes.set_axisbelow(True)
    return axes


def _svg(axes: Axes) -> str:
    """The plots hold numbers and our own words only, so the page may take them unescaped."""
    axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    cast(Figure, axes.figure).savefig(text, format="svg", metadata=no_metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]
