"""Records per second through Kafka, exactly once: the default worker, a bare copy loop and Quix Streams.

Each works off the same backlog of JSON contacts on six partitions. A rate is taken between the broker's
times for the first and the last output message, so it leaves out the start of each process.
"""

import subprocess

import duckdb

from benchmarks.stream.rig import Rig, cpu_seconds, keyed, parser, resident_bytes
from benchmarks.tables import print_table
from tests.stream.deployment import Deployment


def main() -> None:
    command_line = parser(__doc__, size=1_000_000)
    command_line.add_argument("--quix", metavar="PYTHON", help="a Python that has quixstreams installed")
    options = command_line.parse_args()
    with Rig(options, options.size) as rig:
        app = rig.deploy("worker")
        rig.fill(app, keyed(rig.all_messages()))
        jobs = {
            "bare": lambda: rig.script(None, "bare_loop.py", app.input, "bare"),
            "worker": lambda: app.process("worker"),
            "quix": lambda: rig.script(options.quix, "quix_dedupe.py", app.input, "quix"),
        }
        rows = []
        for name in list(jobs)[: 3 if options.quix else 2]:
            rig.kafka.create_topic(name, config={"message.timestamp.type": "LogAppendTime"})
            rows.append([name, *_measure(rig, name, jobs[name](), app)])
        print_table(
            "A backlog through Kafka, exactly once",
            ["Job", "Records/s", "CPU µs per record", "Memory, MB"],
            rows,
        )

        found = {frozenset((event["left"], event["right"])) for event in app.events()}
        matches = duckdb.read_csv(str(rig.data / "matches.csv.gz"), all_varchar=True).fetchall()
        true = {frozenset(pair) for pair in matches if max(map(int, pair)) < app.sent}
        print(f"Recall {len(true & found) / len(true):.4f}, at {len(found) / app.sent:.2f} pairs per record.")


def _measure(rig: Rig, name: str, process: subprocess.Popen, app: Deployment) -> list[str]:
    rig.wait_for_group(name, app, process)
    records = app.sent
    cpu, memory = cpu_seconds(process), resident_bytes(process)
    process.kill()
    output = rig.kafka.read(name)
    seconds = (output[-1].timestamp()[1] - output[0].timestamp()[1]) / 1000
    return [f"{records / seconds:,.0f}", f"{cpu / records * 1e6:.1f}", f"{memory / 1e6:,.0f}"]


if __name__ == "__main__":
    main()
