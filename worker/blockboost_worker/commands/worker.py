"""`blockboost worker`: the single worker, or one shard."""

from blockboost_worker.health import HEALTH
from blockboost_worker.lookup.settings import LookupSettings
from blockboost_worker.service import start_service
from blockboost_worker.settings import TrainingSettings
from blockboost_worker.stream.settings import WorkerSettings


class Settings(WorkerSettings, TrainingSettings, LookupSettings):  # type: ignore[misc]
    """The training options shape the first model, if the worker has to train one."""


def run(settings: Settings) -> None:
    stop = start_service(settings)

    from blockboost_worker.first_model import train_first_model
    from blockboost_worker.stream.worker import Worker

    options = settings.options(link=settings.links_sources)
    worker = Worker(settings, stop, first_model=lambda app: train_first_model(app, options))
    if settings.lookup_port:
        from blockboost_worker.lookup.server import serve_lookups

        serve_lookups(worker, settings)
    HEALTH.watch(worker)
    worker.run()
