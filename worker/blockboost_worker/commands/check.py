"""`blockboost check`: a preflight that commits nothing."""

from pydantic import Field

from blockboost import BlockBoostError
from blockboost_worker.settings.application import ApplicationSettings


class Settings(ApplicationSettings):
    sample: int = Field(2000, ge=1, le=100_000, description="How many messages of each input to decode.")


def run(settings: Settings) -> None:
    from blockboost_worker.preflight.findings import Level
    from blockboost_worker.preflight.run import findings

    failures = []
    for finding in findings(settings, settings.sample):
        print(finding, flush=True)
        if finding.level is Level.FAIL:
            failures.append(finding.text)
    if failures:
        others = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        raise BlockBoostError(failures[0] + others)
