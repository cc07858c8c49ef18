"""CPU per record for each role, and index memory per shard, as the shard count grows."""

import signal
import time

from benchmarks.stream.rig import Rig, cpu_seconds, keyed, metric, parser
from benchmarks.tables import print_table
from tests.kafka.broker import free_ports, wait_for
from tests.stream.deployment import Deployment


def main() -> None:
    command_line = parser(__doc__, size=1_000_000)
    command_line.add_argument("--shards", default="0,1,2,4,8", help="counts to try; 0 is the single worker")
    options = command_line.parse_args()
    with Rig(options, options.size) as rig:
        rows = [_measure(rig, int(count)) for count in options.shards.split(",")]
    print_table(
        "CPU per record and memory, by shard count",
        ["Shards", "Hasher, µs", "Each shard, µs", "Largest index, MB", "Journal, bytes per record"],
        rows,
    )


def _measure(rig: Rig, count: int) -> list[str]:
    """CPU is counted from when a process is ready. Shards meet a full journal, as at full load."""
    with rig.deploy(f"shards-{count}") as app:
        ports = free_ports(max(1, count))
        flags = [["--shard", shard, "--shards", count] for shard in range(count)] or [[]]
        workers = [
            app.process("worker", "--metrics-port", port, *own)
            for port, own in zip(ports, flags, strict=True)
        ]
        before = [cpu_seconds(worker.at_work()) for worker in workers]
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)
        for batch in rig.messages():
            rig.fill(app, keyed(batch))
        hashing = _hash(rig, app) if count else ["", ""]
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
        for port in ports:
            wait_for(
                lambda port=port: metric(port, "blockboost_probes_total") >= app.sent or time.sleep(1),
                "shards",
                3600,
            )
        cpu = sum(map(cpu_seconds, workers)) - sum(before)
        time.sleep(1)
        largest = max(metric(port, "blockboost_index_bytes") for port in ports)
    return [
        str(count or "single"),
        hashing[0],
        f"{cpu / len(workers) / app.sent * 1e6:.1f}",
        f"{largest / 1e6:,.0f}",
        hashing[1],
    ]


def _hash(rig: Rig, app: Deployment) -> list[str]:
    hasher = app.process("hasher").wait_for_line("At work")
    before = cpu_seconds(hasher)
    rig.wait_for_group(app.output, app, hasher)
    cpu = cpu_seconds(hasher) - before
    hasher.crash()
    stored = sum(
        file.stat().st_size for file in rig.folder.glob(f"kafka/*/data/{app.app.topics.journal}-0/*.log")
    )
    return [f"{cpu / app.sent * 1e6:.1f}", f"{stored / app.sent:.0f}"]


if __name__ == "__main__":
    main()
