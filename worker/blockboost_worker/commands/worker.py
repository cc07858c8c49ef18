"""`blockboost worker`: the single worker, or one shard."""

from blockboost_worker.service import start_service
from blockboost_worker.stream.settings import WorkerSettings


class Settings(WorkerSettings):
    pass


def run(settings: Settings) -> None:
    stop = start_service(settings)

    from blockboost_worker.stream.worker import Worker

    Worker(settings, stop).run()
