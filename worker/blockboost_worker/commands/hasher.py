"""`blockboost hasher`: one member of the consumer group that feeds the shards."""

from blockboost_worker.health import HEALTH
from blockboost_worker.service import start_service
from blockboost_worker.stream.settings import ReadingSettings


class Settings(ReadingSettings):
    pass


def run(settings: Settings) -> None:
    stop = start_service(settings)

    from blockboost_worker.stream.hasher import Hasher

    hasher = Hasher(settings, stop)
    HEALTH.watch(hasher)
    hasher.run()
