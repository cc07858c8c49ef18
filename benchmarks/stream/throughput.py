"""Records per second through Kafka, exactly once: the worker, a bare copy loop, Kafka Streams and Quix.

Each works off the same backlog of JSON contacts on six partitions. A rate is taken between the broker's
times for the first and the last output message, so it leaves out the start of each process.
"""

import subprocess
from pathlib import Path
from statistics import median

import duckdb

from benchmarks.stream.rig import Rig, cpu_seconds, keyed, parser, resident_bytes
from benchmarks.tables import print_table
from tests.kafka import java
from tests.stream.deployment import Deployment, Process

_STREAMS = ("org.apache.kafka:kafka-streams:4.4.0", "org.slf4j:slf4j-nop:1.7.36")


def main() -> None:
    command_line = parser(__doc__, size=1_000_000)
    command_line.add_argument("--quix", metavar="PYTHON", help="a Python that has quixstreams installed")
    command_line.add_argument("--rounds", type=int, default=3)
    command_line.add_argument("--only", nargs="+", metavar="JOB", help="such as worker or streams")
    options = command_line.parse_args()
    with Rig(options, options.size) as rig:
        app = rig.deploy("worker")
        rig.fill(app, keyed(rig.all_messages()))

        def worker(output: str, *flags: str) -> subprocess.Popen:
            place = ["--bootstrap", rig.kafka.bootstrap, "--input", app.input, "--output", output]
            return Process(
                ["worker", *place, "--model", app.model_file, *flags], rig.folder / f"{output}.log"
            )

        def streams(output: str) -> subprocess.Popen:
            source = Path(__file__).with_name("StreamsDedupe.java")
            command = [
                "java",
                "-cp",
                java.classpath(*_STREAMS),
                source,
                rig.kafka.bootstrap,
                app.input,
                output,
            ]
            return subprocess.Popen(command, cwd=rig.folder)

        jobs = {
            "bare": lambda output: rig.script(None, "bare_loop.py", app.input, output),
            "worker": worker,
            "worker, --min-probability 0.01": lambda output: worker(output, "--min-probability", "0.01"),
            "streams": streams,
            "quix": lambda output: rig.script(options.quix, "quix_dedupe.py", app.input, output),
        }
        results = {name: [] for name in options.only or list(jobs)[: None if options.quix else -1]}
        # The jobs take turns, so that a warmer broker or a busier machine favours none.
        for round in range(options.rounds):
            for at, name in enumerate(results):
                output = app.output if (name, round) == ("worker", 0) else f"job-{at}-{round}"
                rig.kafka.create_topic(output, config={"message.timestamp.type": "LogAppendTime"})
                results[name].append(_measure(rig, output, jobs[name](output), app))
        medians = {name: map(median, zip(*rounds, strict=True)) for name, rounds in results.items()}
        print_table(
            f"A backlog through Kafka, exactly once; the median of {options.rounds} rounds",
            ["Job", "Records/s", "CPU µs per record", "Memory, MB"],
            [
                [name, f"{rate:,.0f}", f"{cpu:.1f}", f"{memory:,.0f}"]
                for name, (rate, cpu, memory) in medians.items()
            ],
        )
        if "worker" in results:
            _print_recall(rig, app)


def _measure(rig: Rig, output: str, process: subprocess.Popen, app: Deployment) -> tuple[float, float, float]:
    try:
        rig.wait_for_group(output, app, process)
        cpu, memory = cpu_seconds(process), resident_bytes(process)
    finally:
        process.kill()
        process.wait()
    messages = rig.kafka.read(output)
    seconds = (messages[-1].timestamp()[1] - messages[0].timestamp()[1]) / 1000
    return app.sent / seconds, cpu / app.sent * 1e6, memory / 1e6


def _print_recall(rig: Rig, app: Deployment) -> None:
    found = {frozenset((event["left"], event["right"])) for event in app.events()}
    matches = duckdb.read_csv(str(rig.data / "matches.csv.gz"), all_varchar=True).fetchall()
    true = {frozenset(pair) for pair in matches if max(map(int, pair)) < app.sent}
    print(f"Recall {len(true & found) / len(true):.4f}, at {len(found) / app.sent:.2f} pairs per record.")


if __name__ == "__main__":
    main()
