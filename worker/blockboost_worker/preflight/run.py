"""The order of the checks. One that fails does not hide the others."""

import threading
from collections.abc import Callable, Iterator
from functools import partial

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.preflight import rights
from blockboost_worker.preflight.findings import Finding, Level
from blockboost_worker.preflight.sample import check_sample
from blockboost_worker.runtime.service import Stopped
from blockboost_worker.settings.application import ApplicationSettings


def findings(settings: ApplicationSettings, sample: int) -> Iterator[Finding]:
    app = Application(settings)
    yield Finding(Level.OK, f"connected to Kafka at {settings.bootstrap}")
    checks: dict[str, Callable[[Application], Iterator[Finding]]] = {
        "the application's topics": rights.check_own_topics,
        "its group, which needs offsets.topic.replication.factor brokers": rights.check_group,
        "transactions": rights.check_transactions,
        **{f"the topic {topic}": partial(check_sample, topic=topic, size=sample) for topic in settings.input},
    }
    for subject, check in checks.items():
        # A worker waits out an outage for ever, but a check must end.
        app.stop = threading.Event()
        deadline = threading.Timer(rights.TIMEOUT_SECONDS, app.stop.set)
        deadline.start()
        try:
            yield from check(app)
        except BlockBoostError as error:
            yield Finding(Level.FAIL, str(error))
        except Stopped:
            yield Finding(Level.FAIL, f"Kafka gave no answer in {rights.TIMEOUT_SECONDS} s about {subject}")
        finally:
            deadline.cancel()
