"""`blockboost resolver`: entity ids and a topic without duplicates, from what the worker has found."""

from blockboost_worker.runtime.service import prepare_process
from blockboost_worker.settings.resolver import ResolverSettings

Settings = ResolverSettings


def run(settings: Settings) -> None:
    stop = prepare_process(settings)

    from blockboost_worker.resolver.loop import ResolverLoop

    ResolverLoop(settings, stop).run()
