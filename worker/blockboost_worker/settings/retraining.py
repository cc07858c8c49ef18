"""What retraining may do unattended."""

from pydantic import Field

from blockboost_worker.settings.application import ApplicationSettings
from blockboost_worker.settings.base import BaseSettings, TrainingSettings
from blockboost_worker.settings.durations import Duration


class GateSettings(BaseSettings):
    max_pairs: float | None = Field(
        default=None, gt=0, description="Most pairs per record. By default twice as many as now, plus 0.5."
    )
    max_visits: float | None = Field(
        default=None,
        gt=0,
        description="Most entries a probe visits. By default thrice as many as now, plus 100.",
    )
    min_kept: float = Field(
        default=0.97, ge=0, le=1, description="Share of the active model's confident pairs that must stay."
    )
    max_unsupported: float = Field(
        default=0.05, ge=0, le=1, description="Share of confident pairs that may rest on the feedback alone."
    )


class RetrainSettings(ApplicationSettings, TrainingSettings, GateSettings):  # type: ignore[misc]
    """A training option that is not given is the active model's."""

    every: Duration | None = Field(default=None, description="Keep running, and retrain this often: 24h.")
    feedback: bool = Field(default=True, description="Learn from the verdicts on the feedback topic.")
    dry_run: bool = Field(default=False, description="Train and judge, but publish and activate nothing.")
