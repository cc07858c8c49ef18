"""`blockboost feed`: a file's records to a topic, as JSON keyed by id."""

import sys
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from blockboost_worker.runtime.progress import progress_bars
from blockboost_worker.settings.connection import ConnectionSettings
from blockboost_worker.settings.files import RECORDS_HELP, FileSettings


class Settings(FileSettings, ConnectionSettings):
    positional: ClassVar[tuple[str, ...]] = ("records",)

    records: Path = Field(description=RECORDS_HELP)
    input: list[str] = Field(min_length=1, max_length=1, description="The topic to send them to.")
    rate: float | None = Field(None, gt=0, description="Records per second. Default: as fast as possible.")
    partitions: int = Field(6, ge=1, description="The topic's partitions, if it has to be created.")


def run(settings: Settings) -> None:
    from blockboost_worker.files.as_messages import messages
    from blockboost_worker.files.records import RecordFile
    from blockboost_worker.kafka.feeder import Feeder, create_if_absent

    file, (topic,) = RecordFile(settings.records, settings), settings.input
    # A mistake half way through the file must not leave half of it on the topic.
    with progress_bars() as progress:
        total = sum(map(len, file.batches(progress, "Checking")))
        create_if_absent(settings, topic, settings.partitions)
        feeder = Feeder(settings, topic, settings.rate)
        for key, value in messages(file):
            feeder.send(key, value)
            if settings.rate or feeder.sent % 10_000 == 0:
                progress("Sending", feeder.sent, total)
        feeder.flush()
    print(f"Sent {feeder.sent:,} records to {topic}.", file=sys.stderr)
