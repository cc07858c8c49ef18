"""`blockboost dedupe`: the duplicates in a file."""

import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from blockboost.entities.options import EntityOptions
from blockboost_worker.files.settings import LABELS_HELP, FileModelSettings
from blockboost_worker.progress import progress_bars

_REMARKS = {
    "repeated": "{:,} rows repeat an earlier row and its id, and were passed over.",
    "without_evidence": "{:,} records have too few values to match anything.",
    "capped": "{:,} probes met a very common key, and looked only at its newest records.",
}
_NOT_WRITTEN = {".tsv", ".json", ".xls", ".xlsx"}


class Settings(FileModelSettings, EntityOptions):
    out: Path | None = Field(None, description="The CSV file of pairs to write, or - for standard output.")
    entities: Path | None = Field(None, description="A CSV file to write with each record's entity.")
    unique: Path | None = Field(
        None, description="A .csv, .jsonl or .parquet file to write with all rows but the sure duplicates."
    )
    matches: Path | None = Field(None, description=LABELS_HELP)
    min_probability: float = Field(0, ge=0, le=1, description="Leave out pairs less probable than this.")

    @property
    def destinations(self) -> list[Path]:
        return [path for path in (self.out, self.entities, self.unique) if path]

    @model_validator(mode="after")
    def _check_destinations(self) -> Self:
        if not self.destinations:
            raise ValueError("name a file to write with --out, --entities or --unique")
        if len({path.resolve() for path in self.destinations}) < len(self.destinations):
            raise ValueError("--out, --entities and --unique each need a file of their own")
        if self.unique and self.unique.suffix.lower() in _NOT_WRITTEN:
            raise ValueError(f"--unique writes .csv, .jsonl or .parquet, not {self.unique.suffix}")
        for path in filter(None, (self.out, self.entities)):
            if path.suffix.lower() in {*_NOT_WRITTEN, ".jsonl", ".parquet"}:
                raise ValueError(f"--out and --entities write CSV, not {path.suffix}")
        return self


def run(settings: Settings) -> None:
    from blockboost import Outcome
    from blockboost_worker.files.answers import Answers
    from blockboost_worker.files.matching import match_file
    from blockboost_worker.files.modelling import model_for
    from blockboost_worker.files.output import check_destination, replacing
    from blockboost_worker.files.pairs import PairWriter
    from blockboost_worker.files.records import RecordFile

    started = time.perf_counter()
    for path in settings.destinations:
        check_destination(path, settings.records, settings.model, settings.matches)
    file, scoped = RecordFile(settings.records, settings), bool(settings.scope)
    counts: Counter[str] = Counter()
    lines = []
    with progress_bars() as progress, ExitStack() as stack:
        outs = {path: stack.enter_context(replacing(path)) for path in settings.destinations}
        model = model_for(file, settings, settings.matches, progress)
        pairs = answers = None
        if settings.out:
            pairs = PairWriter(
                outs[settings.out], model, scoped=scoped, min_probability=settings.min_probability
            )
        if settings.entities or settings.unique:
            answers = Answers(file, settings)
        for batch in match_file(file, model, progress):
            if pairs:
                pairs.write(batch.records, batch.changes)
            if answers:
                answers.add(batch)
            counts.update(
                records=len(batch.records),
                repeated=int((batch.changes.outcomes == Outcome.UNCHANGED).sum()),
                without_evidence=batch.changes.without_evidence,
                capped=batch.changes.capped,
            )
        if answers and settings.entities:
            count = answers.write_entities(outs[settings.entities], linked=model.link, scoped=scoped)
            lines.append(f"{count:,} entities: {settings.entities}")
        if answers and settings.unique:
            dropped = answers.write_unique(outs[settings.unique], settings.unique)
            kept = counts["records"] - dropped
            lines.append(f"{kept:,} rows kept and {dropped:,} duplicates dropped: {settings.unique}")
    read = f"{counts['records']:,} records in {time.perf_counter() - started:.1f} s"
    lines.insert(0, f"{pairs.written:,} pairs among {read}: {settings.out}" if pairs else read)
    lines += [remark.format(counts[name]) for name, remark in _REMARKS.items() if counts[name]]
    print("\n".join(lines), file=sys.stderr)
