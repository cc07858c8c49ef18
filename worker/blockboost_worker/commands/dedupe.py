"""`blockboost dedupe`: the duplicates in a file."""

import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from blockboost.options import EntityOptions, UniqueOptions
from blockboost_worker.runtime.logs import printable
from blockboost_worker.runtime.progress import progress_bars
from blockboost_worker.settings.files import LABELS_HELP, FileModelSettings

_REMARKS = {
    "repeated": "{:,} rows repeat an earlier row in its id and all that is matched on, so they got no pair.",
    "without_evidence": "{:,} records have too few values to match anything.",
    "capped": "{:,} probes met a very common key, and looked only at its newest records.",
}
_TREATED_AS_EVENTS = (
    "The records were treated as events, so only retries pair; --treat-as things overrides that."
)
_NOT_WRITTEN = {".tsv", ".json", ".xls", ".xlsx"}


class Settings(FileModelSettings, EntityOptions, UniqueOptions):
    out: Path | None = Field(None, description="The CSV file of pairs to write, or - for standard output.")
    entities: Path | None = Field(None, description="A CSV file to write with each record's entity.")
    unique: Path | None = Field(
        None, description="A .csv, .jsonl or .parquet file to write with all rows but the duplicates."
    )
    dropped: Path | None = Field(
        None,
        description="A file to write with the duplicates, each with the id that it repeats and the rule.",
    )
    matches: Path | None = Field(None, description=LABELS_HELP)
    min_probability: float = Field(0, ge=0, le=1, description="Leave out pairs less probable than this.")

    @property
    def destinations(self) -> list[Path]:
        return [path for path in (self.out, self.entities, self.unique, self.dropped) if path]

    @model_validator(mode="after")
    def _check_destinations(self) -> Self:
        if not self.destinations:
            raise ValueError("name a file to write with --out, --entities or --unique")
        if len({path.resolve() for path in self.destinations}) < len(self.destinations):
            raise ValueError("--out, --entities, --unique and --dropped each need a file of their own")
        for path in filter(None, (self.unique, self.dropped)):
            if path.suffix.lower() in _NOT_WRITTEN:
                raise ValueError(f"--unique and --dropped write .csv, .jsonl or .parquet, not {path.suffix}")
        for path in filter(None, (self.out, self.entities)):
            if path.suffix.lower() in {*_NOT_WRITTEN, ".jsonl", ".parquet"}:
                raise ValueError(f"--out and --entities write CSV, not {path.suffix}")
        return self


def run(settings: Settings) -> None:
    import numpy as np

    from blockboost import Outcome, Pairs
    from blockboost.entities.entities import Entities, ScoredPairs
    from blockboost.retries.advice import Advisor
    from blockboost_worker.files.matching import match_file, read_file
    from blockboost_worker.files.modelling import model_for
    from blockboost_worker.files.output import check_destination, replacing
    from blockboost_worker.files.records import RecordFile
    from blockboost_worker.files.results import PairWriter, write_entities
    from blockboost_worker.files.unique import UniqueRows

    started = time.perf_counter()
    for path in settings.destinations:
        check_destination(path, settings.records, settings.model, settings.matches)
    file, scoped = RecordFile(settings.records, settings), bool(settings.scope)
    counts: Counter[str] = Counter()
    lines, pairs, unique = [], None, None
    with progress_bars() as progress, ExitStack() as stack:
        outs = {path: stack.enter_context(replacing(path)) for path in settings.destinations}
        if settings.out or settings.entities or settings.unique_probability:
            model = model_for(file, settings, settings.matches, progress)
            batches = match_file(file, model, progress)
            lines += [_TREATED_AS_EVENTS] * (model.summary.treated_as == "events")
        else:
            batches = read_file(file, progress)
        if settings.out:
            pairs = PairWriter(outs[settings.out], model, scoped=scoped)
        if settings.unique or settings.dropped:
            unique = stack.enter_context(UniqueRows(file, settings, outs, settings.unique, settings.dropped))
        entities, advisor = Entities(settings), Advisor(settings.unique_by, settings.unique_ignore)
        for batch in batches:
            counts["records"] += len(batch.records)
            if unique:
                unique.add(batch)
            if advisor.wants_more:
                advisor.add(batch.values, batch.identities)
            if (changes := batch.changes) is None:
                continue
            if pairs:
                pairs.write(Pairs(model, batch.identities, changes).at_least(settings.min_probability))
            if settings.entities:
                sequences = batch.first_row + np.arange(len(batch.records))
                entities.apply(batch.identities, changes.outcomes, sequences, ScoredPairs.of(changes))
            counts.update(
                repeated=0 if unique else int((changes.outcomes == Outcome.UNCHANGED).sum()),
                without_evidence=changes.without_evidence,
                capped=changes.capped,
            )
        if settings.entities:
            count = write_entities(outs[settings.entities], entities, linked=model.link, scoped=scoped)
            lines.append(f"{count:,} entities: {settings.entities}")
        lines += unique.finish() if unique else []
    read = f"{counts['records']:,} records in {time.perf_counter() - started:.1f} s"
    lines.insert(0, f"{pairs.written:,} pairs among {read}: {settings.out}" if pairs else read)
    lines += [remark.format(counts[name]) for name, remark in _REMARKS.items() if counts[name]]
    print("\n".join(map(printable, [*lines, *advisor.advice()])), file=sys.stderr)
