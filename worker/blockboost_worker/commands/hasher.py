"""`blockboost hasher`: one member of the consumer group that feeds the shards."""

from blockboost_worker.runtime.service import prepare_process
from blockboost_worker.settings.application import ReadingSettings

Settings = ReadingSettings


def run(settings: Settings) -> None:
    stop = prepare_process(settings)

    from blockboost_worker.stream.hasher import Hasher

    Hasher(settings, stop).run()
