"""`blockboost reshard`: stop the present workers at one place, for another number of shards to go on."""

import logging

from pydantic import Field

from blockboost_worker.settings.application import STATE_PARTITIONS, ApplicationSettings


class Settings(ApplicationSettings):
    shards: int = Field(ge=1, le=STATE_PARTITIONS, description="The new number of shards.")


def run(settings: Settings) -> None:
    from blockboost_worker.kafka.application import Application
    from blockboost_worker.own_topics.reshard import reshard

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    reshard(Application(settings), settings.shards)
    print(f"Now run {settings.application} with --shards {settings.shards}, and at least one hasher.")
