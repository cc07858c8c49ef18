"""`blockboost dedupe`: the duplicates in a file."""

import sys
import time
from collections import Counter
from pathlib import Path

from pydantic import Field

from blockboost_worker.files.settings import LABELS_HELP, FileModelSettings
from blockboost_worker.progress import progress_bars

_REMARKS = {
    "repeated": "{:,} rows repeat an earlier row and its id, and were passed over.",
    "without_evidence": "{:,} records have too few values to match anything.",
    "capped": "{:,} probes met a very common key, and looked only at its newest records.",
}


class Settings(FileModelSettings):
    out: Path = Field(description="The CSV file of pairs to write, or - for standard output.")
    matches: Path | None = Field(None, description=LABELS_HELP)
    min_probability: float = Field(0, ge=0, le=1, description="Leave out pairs less probable than this.")


def run(settings: Settings) -> None:
    from blockboost import Outcome
    from blockboost_worker.files.matching import match_file
    from blockboost_worker.files.modelling import model_for
    from blockboost_worker.files.output import check_destination, replacing
    from blockboost_worker.files.pairs import PairWriter
    from blockboost_worker.files.records import RecordFile

    started = time.perf_counter()
    check_destination(settings.out, settings.records, settings.model, settings.matches)
    file = RecordFile(settings.records, settings)
    counts: Counter[str] = Counter()
    with progress_bars() as progress, replacing(settings.out) as out:
        model = model_for(file, settings, settings.matches, progress)
        pairs = PairWriter(out, model, scoped=bool(settings.scope), min_probability=settings.min_probability)
        for batch in match_file(file, model, progress):
            pairs.write(batch.records, batch.changes)
            counts.update(
                records=len(batch.records),
                repeated=int((batch.changes.outcomes == Outcome.UNCHANGED).sum()),
                without_evidence=batch.changes.without_evidence,
                capped=batch.changes.capped,
            )
    seconds = time.perf_counter() - started
    lines = [
        f"{pairs.written:,} pairs among {counts['records']:,} records in {seconds:.1f} s: {settings.out}"
    ]
    lines += [remark.format(counts[name]) for name, remark in _REMARKS.items() if counts[name]]
    print("\n".join(lines), file=sys.stderr)
