"""`blockboost resolver`: entity ids and a topic without duplicates, from what the worker has found."""

from blockboost_worker.health import HEALTH
from blockboost_worker.resolver.settings import ResolverSettings
from blockboost_worker.service import start_service


class Settings(ResolverSettings):
    pass


def run(settings: Settings) -> None:
    stop = start_service(settings)

    from blockboost_worker.resolver.loop import ResolverLoop

    resolver = ResolverLoop(settings, stop)
    HEALTH.watch(resolver)
    resolver.run()
