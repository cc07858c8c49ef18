"""`blockboost worker`: the single worker, or one shard."""

from blockboost_worker.runtime.service import prepare_process
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.settings.base import TrainingSettings
from blockboost_worker.settings.lookup import LookupSettings


class Settings(WorkerSettings, TrainingSettings, LookupSettings):  # type: ignore[misc]
    """The training options shape the first model, if the worker has to train one."""


def run(settings: Settings) -> None:
    stop = prepare_process(settings)

    from blockboost_worker.stream.first_model import train_first_model
    from blockboost_worker.stream.worker import Worker

    options = settings.options(link=settings.links_sources)
    worker = Worker(settings, stop, first_model=lambda app: train_first_model(app, options))
    if settings.lookup_port:
        from blockboost_worker.lookup.server import serve_lookups

        serve_lookups(worker, settings)
    worker.run()
