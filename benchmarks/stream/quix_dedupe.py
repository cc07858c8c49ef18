"""Quix Streams dropping repeats of an exact id, exactly once: `quix_dedupe.py BOOTSTRAP INPUT OUTPUT`.

It pins an older confluent-kafka, so it runs in an environment of its own.
"""

import sys

from quixstreams import Application

bootstrap, source, output = sys.argv[1:]
application = Application(
    bootstrap,
    consumer_group=output,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    loglevel="WARNING",
)


def is_first(record, state):
    """Messages are keyed by id, and the state is kept by key."""
    if state.get("seen"):
        return False
    state.set("seen", True)
    return True


records = application.dataframe(application.topic(source))
records.filter(is_first, stateful=True).to_topic(application.topic(output))
application.run()
