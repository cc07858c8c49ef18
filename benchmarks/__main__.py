"""Runs the benchmarks: the usual parts with their defaults, or one part with options of its own."""

import argparse
import subprocess
import sys

PARTS = {
    "engine": "the engine and `dedupe --model` beside their peers, with a plot of cost against index size",
    "scale": "cost, recall and memory at ten million records",
    "quality": "recall and H on the labelled sets, beside the paper and TF-IDF",
    "training": "default training, and the paper's Algorithm 1",
    "startup": "`--help`, and `dedupe --model` on 1,000 rows",
    "metrics_cost": "the worker with and without its metrics",
    "scoring": "F1, calibration, entities and `unique` on contacts and the labelled sets, beside Splink",
    "entities": "time and memory of the grouping, at twenty million records and with one huge entity",
    "events": "`unique`, its advice and the pairs on event streams of many shapes, and its speed",
    "orders": "`unique` on generated orders with retries",
    "formats": "the worker on each message format",
    "stream.throughput": "the worker on Kafka, beside a bare copy loop and Quix Streams",
    "stream.latency": "from produce to a committed read, beside the bare loop",
    "stream.resolver": "the worker with and without the resolver",
    "stream.lookup": "look-ups over HTTP, under traffic",
    "stream.switch": "a change of model under traffic",
    "stream.window": "memory over twelve windows",
    "stream.restart": "back at work after a kill, at ten million records",
    "stream.shards": "CPU per record and memory, from one to eight shards",
}
# Run only when named, since each takes several minutes.
LONG = {"scale", "metrics_cost", "stream.restart", "stream.shards", "stream.window"}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts:\n"
        + "\n".join(f"  {name:<19}{text}" + " (long)" * (name in LONG) for name, text in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", nargs="?", choices=[*PARTS, "all"], help="by default, all but the long ones")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see PART --help")
    arguments = parser.parse_args()
    parts = {None: [name for name in PARTS if name not in LONG], "all": list(PARTS)}.get(
        arguments.part, [arguments.part]
    )
    # A process each, so that no part inherits another's memory or threads.
    statuses = [
        subprocess.call([sys.executable, "-m", f"benchmarks.{part}", *arguments.options]) for part in parts
    ]
    return max(map(abs, statuses))


sys.exit(main())
