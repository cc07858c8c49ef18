"""`blockboost evaluate`: a model's pairs against known matches."""

import dataclasses
import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from blockboost.options import LIKELY
from blockboost_worker.runtime.progress import progress_bars
from blockboost_worker.settings.files import FileModelSettings

if TYPE_CHECKING:
    from blockboost.evaluation import Evaluation

# The setting `json` hides a deprecated method of pydantic's.
warnings.filterwarnings("ignore", 'Field name "json"')


class Settings(FileModelSettings):
    matches: Path = Field(description="Every true pair, in columns left and right. Never used in training.")
    json: bool = Field(False, description="Print the figures as JSON.")  # type: ignore[assignment]
    report: Path | None = Field(None, description="Write an HTML page with plots.")


def run(settings: Settings) -> None:
    from blockboost.evaluation import evaluate
    from blockboost_worker.display.terminal import console, facts
    from blockboost_worker.files.labels import read_labels
    from blockboost_worker.files.modelling import model_for
    from blockboost_worker.files.output import check_destination, replacing
    from blockboost_worker.files.records import RecordFile

    if settings.report:
        check_destination(settings.report, settings.records, settings.matches, settings.model)
    file, matches = RecordFile(settings.records, settings), read_labels(settings.matches).matches
    with progress_bars() as progress:
        model = model_for(file, settings, None, progress)
        records = file.read(progress)
        evaluation = evaluate(model, records, matches, progress)
        if settings.report:
            from blockboost_worker.display.report import WIDEST_DELTA, render_report

            wider = evaluate(model.replace(delta=max(WIDEST_DELTA, model.delta)), records, matches, progress)
            page = render_report(settings.records.name, model, evaluation, wider, _in_words(evaluation))
            with replacing(settings.report) as out:
                out.write(page.encode(errors="replace"))
    if settings.json:
        print(json.dumps({"model": model.id, **_figures(evaluation)}, indent=2))
    else:
        console().print(facts(_in_words(evaluation)))


def _figures(evaluation: "Evaluation") -> dict[str, Any]:
    return {
        "records": evaluation.records,
        "true_pairs": evaluation.true_pairs,
        "ignored_matches": evaluation.ignored_matches,
        **dataclasses.asdict(evaluation.scores()),
        "index_recall": evaluation.index_recall,
        "best": dataclasses.asdict(evaluation.best()),
        "likely": dataclasses.asdict(evaluation.scores(min_probability=LIKELY)),
    }


def _in_words(evaluation: "Evaluation") -> dict[str, str]:
    scores, best = evaluation.scores(), evaluation.best()
    words = {
        "records": f"{evaluation.records:,}",
        "true pairs": f"{evaluation.true_pairs:,}",
        "pairs found": f"{scores.pairs:,} within δ = {scores.delta:.3f}",
        "recall": f"{scores.recall:.4f}",
        "precision": f"{scores.precision:.4f}",
        "pairs per record": f"{scores.pairs_per_record:.2f}",
        "reduction ratio": f"{scores.reduction_ratio:.6f}",
        "H": f"{scores.h:.4f}",
        "best H up to δ": f"{best.h:.4f} at δ = {best.delta:.3f}",
        f"F1 at probability {LIKELY}": f"{evaluation.scores(min_probability=LIKELY).f1:.4f}",
        "index recall": f"{evaluation.index_recall:.4f} of the true pairs within δ",
    }
    if evaluation.ignored_matches:
        words["matches ignored"] = (
            f"{evaluation.ignored_matches:,} name an absent record, or two that may not pair"
        )
    return words
