"""`blockboost demo`: the real worker on an embedded broker, with made-up contacts."""

from pathlib import Path

from pydantic import Field

from blockboost_worker.settings.base import BaseSettings


class Settings(BaseSettings):
    count: int = Field(60_000, ge=2_000, le=1_000_000, description="How many contacts to stream.")
    seed: int = Field(0, ge=0, description="Another seed gives other contacts.")
    save: Path | None = Field(
        None, description="Only write the contacts to this CSV file, to try commands on."
    )


def run(settings: Settings) -> None:
    if settings.save:
        _save_contacts(settings.save, settings.count, settings.seed)
    else:
        from blockboost_worker.demo.show import run_demo

        run_demo(settings.count, settings.seed)


def _save_contacts(path: Path, count: int, seed: int) -> None:
    import csv
    import io

    from blockboost_worker.demo import contacts
    from blockboost_worker.files.output import check_destination, replacing

    check_destination(path)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for contact, _ in contacts.stream(count, seed):
        writer.writerows([contact.values()] if text.tell() else [contact.keys(), contact.values()])
    with replacing(path) as file:
        file.write(text.getvalue().encode())
