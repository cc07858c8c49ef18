"""`blockboost model`: list, activate or roll back an application's models."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from blockboost_worker.settings.application import ApplicationSettings


class Settings(ApplicationSettings):
    positional: ClassVar[tuple[str, ...]] = ("action", "target")

    action: Literal["list", "activate", "rollback"] = Field(description="list, activate or rollback.")
    target: str | None = Field(default=None, description="What to activate: a model's id, or a model file.")

    @model_validator(mode="after")
    def _target_goes_with_activate(self) -> Self:
        if (self.action == "activate") != bool(self.target):
            raise ValueError("activate takes a model's id or file, and list and rollback take none")
        return self


def run(settings: Settings) -> None:
    from blockboost_worker.kafka.application import Application
    from blockboost_worker.retraining import catalogue

    app = Application(settings)
    if settings.target:
        print(catalogue.activate(app, settings.target))
    elif settings.action == "rollback":
        print(catalogue.roll_back(app))
    else:
        print("\n".join(catalogue.listing(app)))
