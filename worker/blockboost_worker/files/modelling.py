"""Gets the model for a command that works on a file: the one named, or one trained on the file."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import blockboost
from blockboost import BlockBoostError, Model, Records, TrainingOptions
from blockboost.options import Progress
from blockboost_worker.files.labels import read_labels
from blockboost_worker.files.records import RecordFile
from blockboost_worker.settings.files import FileModelSettings, FileSettings

_APPLY_TO_ANY_MODEL = {"delta", "top", "link"}


def model_for(
    file: RecordFile, settings: FileModelSettings, labels: Path | None, progress: Progress
) -> Model:
    if settings.model is None:
        size = sum(map(len, file.batches(progress, "Counting")))
        if not size:
            raise file.input.error("there are no records in it")
        return train(file.batches, settings.options(expect=settings.expect or size), labels, progress)
    model = Model.load(settings.model)
    fit_to_file(model, file, settings)
    given = settings.model_fields_set & TrainingOptions.model_fields.keys()
    if idle := sorted(given - _APPLY_TO_ANY_MODEL) + ["matches"] * bool(labels):
        print(
            f"With --model nothing is trained, so {', '.join(map(settings.label, idle))} has no effect.",
            file=sys.stderr,
        )
    return model.replace(settings.delta, settings.top if "top" in given else None)


def fit_to_file(model: Model, file: RecordFile, settings: FileSettings) -> None:
    """Match the file's columns to the model's fields, or say why they do not fit."""
    if model.link != bool(settings.link):
        advice = "name the column of sources with --link" if model.link else "train one with --link"
        raise BlockBoostError(
            f"this model was trained {'with' if model.link else 'without'} --link; {advice}"
        )
    file.expect_fields(model.field_names)
    for field in model.fields:
        if field.kind == "date" and _are_serial_numbers(file.first_values(field.name)):
            raise file.input.error(
                f"{field.name} holds a spreadsheet's serial numbers, and the model expects dates; "
                "format the column as dates and save it again"
            )


def _are_serial_numbers(values: list[str]) -> bool:
    return 2 * sum(len(value) == 5 and value.isdigit() for value in values) > len(values)


def train(
    batches: Callable[[], Iterator[Records]],
    options: TrainingOptions,
    labels: Path | None,
    progress: Progress,
) -> Model:
    matches, non_matches = read_labels(labels) if labels else (None, None)
    return blockboost.train(batches, options, matches=matches, non_matches=non_matches, progress=progress)
