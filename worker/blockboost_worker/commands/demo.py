"""`blockboost demo`: the real worker on an embedded broker, with made-up contacts."""

from pydantic import Field

from blockboost_worker.settings import BaseSettings


class Settings(BaseSettings):
    count: int = Field(60_000, ge=2_000, le=1_000_000, description="How many contacts to stream.")
    seed: int = Field(0, ge=0, description="Another seed gives other contacts.")


def run(settings: Settings) -> None:
    from blockboost_worker.demo.show import run_demo

    run_demo(settings.count, settings.seed)
