"""An application's first model, learnt from the input topics when it was given none."""

import logging
import time

from blockboost import Model, TrainingOptions, train
from blockboost.options import Progress
from blockboost_worker.input.topic_records import TopicRecords
from blockboost_worker.kafka.application import Application

log = logging.getLogger(__name__)

MIN_RECORDS = 1000
# A small input that grows this fast is probably a snapshot on its way in, and the rest is worth waiting for.
_AMPLE_MESSAGES = 200_000
_FAST_GROWTH_PER_SECOND = 1.1  # a factor
_REMINDER_SECONDS = 60


def train_first_model(app: Application, options: TrainingOptions) -> Model:
    """Blocks until the input holds enough records. Raises `Stopped` if the process is asked to stop."""
    records = _enough_records(app)
    log.info("Training the first model on %s records", f"{len(records):,}")
    return train(records, options, progress=stop_if_asked(app))


def stop_if_asked(app: Application) -> Progress:
    """Training reports its progress often, which is when a signal can end it."""
    return lambda stage, done, total: app.pause(0)


def _enough_records(app: Application) -> TopicRecords:
    messages, next_reading, next_reminder, live = _messages(app), 0, 0.0, 0
    while True:
        if messages < _AMPLE_MESSAGES or next_reading:
            app.pause(1)
        earlier, messages = messages, _messages(app)
        filling = _FAST_GROWTH_PER_SECOND * earlier < messages < _AMPLE_MESSAGES
        if messages >= next_reading and not filling:
            records = TopicRecords(app)
            live = len(records)
            if live >= MIN_RECORDS:
                return records
            if records.dead.total() >= MIN_RECORDS:
                records.refuse_if_mostly_dead()
            next_reading = messages + max(1, MIN_RECORDS - live - records.dead.total())
        if next_reading and time.monotonic() >= next_reminder:
            next_reminder = time.monotonic() + _REMINDER_SECONDS
            log.warning(
                "Waiting for %s records to train the first model on; the input has about %s. "
                "To start now, give --model, or see what is read with `blockboost check`",
                f"{MIN_RECORDS:,}",
                f"{live:,}",
            )


def _messages(app: Application) -> int:
    """How many have ever been written. It only rises, whatever retention removes."""
    return sum(app.cluster.ends(app.cluster.places(app.settings.input), committed=True).values())
