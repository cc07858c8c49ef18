"""The order of the checks. One that fails does not hide the others."""

from collections.abc import Callable, Iterator
from functools import partial

from blockboost.errors import BlockBoostError
from blockboost_worker.preflight import cluster
from blockboost_worker.preflight.findings import Finding, Level
from blockboost_worker.preflight.sample import check_sample
from blockboost_worker.stream.application import Application
from blockboost_worker.stream.settings import ApplicationSettings


def findings(settings: ApplicationSettings, sample: int) -> Iterator[Finding]:
    app = Application(settings)
    yield Finding(Level.OK, f"connected to Kafka at {settings.bootstrap}")
    checks: list[Callable[[Application], Iterator[Finding]]] = [
        cluster.check_own_topics,
        cluster.check_group,
        cluster.check_transactions,
        *(partial(check_sample, topic=topic, size=sample) for topic in settings.input),
    ]
    for check in checks:
        try:
            yield from check(app)
        except BlockBoostError as error:
            yield Finding(Level.FAIL, str(error))
