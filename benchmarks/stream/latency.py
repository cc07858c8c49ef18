"""Time from producing a record to a `read_committed` reader of its pair, beside a bare copy loop."""

import json
import time
from collections.abc import Callable

import numpy as np
from confluent_kafka import Message

from benchmarks.stream.rig import PARTITIONS, Rig, SteadyFeed, keyed, parser
from benchmarks.tables import print_table

WARM_UP_SECONDS = 10


def main() -> None:
    command_line = parser(__doc__, size=1_000_000)
    command_line.add_argument("--rate", type=int, default=10_000, help="records a second")
    command_line.add_argument("--seconds", type=int, default=20)
    command_line.add_argument(
        "--cleaning", action="store_true", help="while the state is cleaned for erasure"
    )
    options = command_line.parse_args()
    with Rig(options, options.size + options.rate * (WARM_UP_SECONDS + options.seconds)) as rig:
        messages = keyed(rig.all_messages())
        backlog, live = messages[: options.size], messages[options.size :]
        app = rig.deploy("worker")
        rig.fill(app, backlog)
        worker = app.process("worker", fault="erase-at-once" if options.cleaning else None)
        rig.wait_for_group(app.output, app, worker)
        rig.fill(app, backlog[:1])  # a replaced record, which is what erasure cleans for
        ours = _measure(
            rig,
            app.input,
            app.output,
            live,
            options.rate,
            lambda pair: json.loads(pair.value())["right"].encode(),
        )
        worker.crash()

        source, copy = rig.kafka.create_topic("bare-in", PARTITIONS), rig.kafka.create_topic("bare")
        rig.script(None, "bare_loop.py", source, copy)
        bare = _measure(rig, source, copy, live, options.rate, Message.key)
    print_table(
        "From produce to a committed read",
        ["Job", "p50, ms", "p99, ms", "Longest, ms"],
        [["worker", *ours], ["bare", *bare]],
    )


def _measure(
    rig: Rig, source: str, output: str, messages: list, rate: int, key_of: Callable[[Message], bytes]
) -> list[str]:
    reader, arrivals = rig.tail(output), []
    feed, deadline = SteadyFeed(rig, source, messages, rate), None
    while deadline is None or time.perf_counter() < deadline:
        if not feed.tick() and deadline is None:
            deadline = time.perf_counter() + 3
        if batch := reader.consume(10_000, 0.001):
            arrivals.append((time.perf_counter(), list(map(key_of, batch))))
    sent = {key: at for (key, _), at in zip(messages, feed.times, strict=True)}
    counted_from = feed.started + WARM_UP_SECONDS
    delays = [at - sent[key] for at, keys in arrivals for key in keys if sent[key] > counted_from]
    return [f"{1000 * delay:.1f}" for delay in np.percentile(delays, [50, 99, 100])]


if __name__ == "__main__":
    main()
