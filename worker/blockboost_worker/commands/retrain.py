"""`blockboost retrain`: a job apart from the worker, run once or at an interval."""

import contextlib
import logging
import time

from blockboost import BlockBoostError
from blockboost_worker.runtime.service import log_and_catch_signals
from blockboost_worker.settings.retraining import RetrainSettings

log = logging.getLogger(__name__)


Settings = RetrainSettings


def run(settings: Settings) -> None:
    stop = log_and_catch_signals()

    from blockboost_worker.kafka.application import Application
    from blockboost_worker.retraining.job import retrain
    from blockboost_worker.runtime.service import Stopped

    app = Application(settings, stop)
    with contextlib.suppress(Stopped):
        while True:
            started = time.monotonic()
            try:
                for line in retrain(app, settings):
                    print(line, flush=True)
            except BlockBoostError as error:
                if settings.every is None:
                    raise
                log.error("This round failed, and the active model stays: %s", error)
            if settings.every is None:
                return
            app.pause(max(0, started + settings.every.total_seconds() - time.monotonic()))
