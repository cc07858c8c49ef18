"""`blockboost train`: a model from a file or from topics."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from blockboost_worker.runtime.progress import progress_bars
from blockboost_worker.settings.base import TrainingSettings
from blockboost_worker.settings.files import LABELS_HELP, RECORDS_HELP, FileSettings
from blockboost_worker.settings.messages import MessageSettings

if TYPE_CHECKING:
    from blockboost import Records


class Settings(TrainingSettings, FileSettings, MessageSettings):
    positional: ClassVar[tuple[str, ...]] = ("records",)

    records: Path | None = Field(None, description=f"{RECORDS_HELP} Without one, --input is read.")
    out: Path = Field(description="The model file to write.")
    matches: Path | None = Field(None, description=LABELS_HELP)
    bootstrap: str = Field("", description="Kafka's address, to train from topics.")
    input: list[str] = Field([], description="The topics to train from.")

    @model_validator(mode="after")
    def _has_records(self) -> Self:
        if self.records is None and not (self.bootstrap and self.input):
            raise ValueError("name a file of RECORDS, or give --bootstrap and --input")
        return self


def run(settings: Settings) -> None:
    from blockboost.retries.advice import Advisor
    from blockboost_worker.display.models import show_borderline_pairs, show_model
    from blockboost_worker.display.terminal import console, heading, plain
    from blockboost_worker.files.modelling import train
    from blockboost_worker.files.output import check_destination

    check_destination(settings.out, settings.records, settings.matches)
    batches = _batches(settings)
    with progress_bars() as progress:
        model = train(batches, settings.options(link=settings.links_sources), settings.matches, progress)
    model.save(settings.out)
    out = console()
    show_model(out, model)
    show_borderline_pairs(out, model, batches())
    advisor = Advisor()
    for records in takewhile(lambda _: advisor.wants_more, batches()):
        advisor.add_records(records)
    for advice in advisor.advice():
        out.print(heading("To drop retries"), plain(f" {advice}"), sep="\n", soft_wrap=True)
    out.print(heading(f"Saved to {settings.out}"))


def _batches(settings: Settings) -> Callable[[], Iterator["Records"]]:
    if settings.records:
        from blockboost_worker.files.records import RecordFile

        return RecordFile(settings.records, settings).batches
    from blockboost_worker.input.topic_records import topic_batches

    return topic_batches(settings)
