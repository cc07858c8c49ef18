"""A change of model under steady traffic with updates and deletes: the build, the delay and the pause."""

import random
import time

import numpy as np

from benchmarks.stream.rig import Rig, SteadyFeed, keyed, parser
from benchmarks.tables import print_table
from blockboost_worker.own_topics.models import ModelTopic
from blockboost_worker.stored.ledger import decode_entry

MAX_SECONDS = 90
CALM_SECONDS = 3


def main() -> None:
    command_line = parser(__doc__, size=1_000_000)
    command_line.add_argument("--rate", type=int, default=10_000, help="messages a second")
    options = command_line.parse_args()
    with Rig(options, options.size + options.rate * MAX_SECONDS) as rig:
        messages = keyed(rig.all_messages())
        app = rig.deploy("worker")
        rig.fill(app, messages[: options.size])
        worker = app.process("worker")
        rig.wait_for_group(app.output, app, worker)
        # Any other model makes the worker hash every record again.
        new_model = rig.model.replace(top=rig.model.top + 1)
        topic = rig.enter_context(ModelTopic(app.app))
        topic.publish(new_model)
        traffic = _with_changes(messages, options.size)
        topic.activate(new_model.id)
        ledger, feed = rig.tail(app.app.topics.ledger), SteadyFeed(rig, app.input, traffic, options.rate)

        arrivals, delays, switched = [], [], None
        while feed.tick() and (switched is None or time.perf_counter() < switched + CALM_SECONDS):
            for message in ledger.consume(100, 0.001):
                header = decode_entry(message.value()).header
                arrivals.append(time.perf_counter())
                delays.append(arrivals[-1] - feed.times[header.last_sequence - options.size])
                if switched is None and header.model == new_model.id:
                    switched = arrivals[-1]
    if switched is None:
        raise SystemExit(f"the build took more than {MAX_SECONDS} s")
    pauses, near = np.diff(arrivals), np.abs(np.array(arrivals[1:]) - switched) < 1
    figures = [switched - feed.started, pauses[near].max(), pauses.max(), max(delays)]
    print_table(
        "A change of model under traffic",
        ["Build, s", "Longest pause within 1 s of the switch, s", "Longest pause, s", "Furthest behind, s"],
        [[f"{figure:.2f}" for figure in figures]],
    )


def _with_changes(messages: list, stored: int) -> list:
    """The new records, with one in twenty an update and one in twenty a delete of a stored one."""
    rng, traffic = random.Random(0), messages[stored:]
    for at in range(0, len(traffic) - 1, 20):
        key, value = messages[rng.randrange(stored)]
        traffic[at] = (key, value.replace(b'"last_name":"', b'"last_name":"van '))
        traffic[at + 1] = (messages[rng.randrange(stored)][0], None)
    return traffic


if __name__ == "__main__":
    main()
