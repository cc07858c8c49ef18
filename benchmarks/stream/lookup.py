"""Time to answer a look-up over HTTP, while the worker takes in steady traffic."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import numpy as np

from benchmarks.stream.rig import Rig, SteadyFeed, keyed, parser
from benchmarks.tables import print_table
from tests.kafka.broker import free_ports

WARM_UP_SECONDS = 5


def main() -> None:
    command_line = parser(__doc__, size=1_000_000)
    command_line.add_argument(
        "--rates", type=int, nargs="+", default=[0, 1000, 10_000], help="records a second"
    )
    command_line.add_argument("--lookups", type=int, default=50, help="look-ups a second")
    command_line.add_argument("--seconds", type=int, default=20)
    options = command_line.parse_args()
    seconds = WARM_UP_SECONDS + options.seconds
    with Rig(options, options.size + sum(options.rates) * seconds) as rig, ThreadPoolExecutor(1) as thread:
        messages, (port,) = keyed(rig.all_messages()), free_ports(1)
        app = rig.deploy("worker")
        rig.fill(app, messages[: options.size])
        rig.wait_for_group(app.output, app, app.process("worker", "--lookup-port", port))
        rng, rows = random.Random(0), []
        for rate in options.rates:
            feed = SteadyFeed(rig, app.input, messages[app.sent : app.sent + rate * seconds], rate)
            app.sent += rate * seconds
            queries = [messages[rng.randrange(options.size)] for _ in range(options.lookups * seconds)]
            asking = thread.submit(_ask, port, queries, options.lookups)
            while feed.tick() or not asking.done():
                time.sleep(0.002)
            delays, found = np.array(asking.result()[options.lookups * WARM_UP_SECONDS :]).T
            percentiles = (f"{1000 * delay:.1f}" for delay in np.percentile(delays, [50, 99, 100]))
            rows.append([f"{rate:,}", *percentiles, f"{found.mean():.3f}"])
    header = ["Traffic, records/s", "p50, ms", "p99, ms", "Longest, ms", "Found itself"]
    print_table(f"{options.lookups} look-ups a second, from {options.size:,} records", header, rows)


def _ask(port: int, queries: list[tuple[bytes, bytes]], rate: int) -> list[tuple[float, bool]]:
    """One client. A delay counts from when its request was due, so a stall is charged to all it held up."""
    connection, results, started = HTTPConnection("127.0.0.1", port), [], time.perf_counter()
    for number, (key, record) in enumerate(queries):
        due = started + number / rate
        time.sleep(max(0, due - time.perf_counter()))
        connection.request("POST", "/lookup", record)
        matches = json.load(connection.getresponse())["matches"]
        results.append((time.perf_counter() - due, key.decode() in [match["id"] for match in matches]))
    return results


if __name__ == "__main__":
    main()
