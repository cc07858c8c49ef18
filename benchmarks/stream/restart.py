"""Time from `kill -9` of a worker with a large index to its successor's first commit of new input."""

import time

from benchmarks.stream.rig import Rig, keyed, parser, resident_bytes
from benchmarks.tables import print_table

_COMPACTION_SECONDS = 40  # a broker looks for work every 15


def main() -> None:
    command_line = parser(__doc__, size=10_000_000)
    command_line.add_argument("--updates", type=int, default=0, help="again, after so many of every record")
    options = command_line.parse_args()
    with Rig(options, options.size) as rig:
        app = rig.deploy("worker")
        worker, rows, done = app.process("worker"), [], 0
        for updates in sorted({0, options.updates}):
            for turn in range(done, updates + 1):
                for batch in rig.messages():
                    rig.fill(
                        app,
                        keyed([b'%b,"visits":%d}' % (each[:-1], turn) for each in batch] if turn else batch),
                    )
                rig.wait_for_group(app.output, app, worker)
            before, done = resident_bytes(worker), updates + 1
            time.sleep(_COMPACTION_SECONDS * bool(updates))
            files = rig.kafka.brokers[0].log.parent.glob(f"data/{app.app.topics.state}-*/*.log")
            stored = sum(file.stat().st_size for file in files)

            killed = time.perf_counter()
            worker.crash()
            worker = app.process("worker")
            rig.fill(app, keyed(batch[:1]))
            worker.wait_for_line("At work", timeout=1800)
            app.wait_until_applied()
            seconds, sizes = time.perf_counter() - killed, (before, resident_bytes(worker), stored)
            rows.append(
                [
                    f"{options.size:,}",
                    f"{updates}",
                    f"{seconds:.1f}",
                    *(f"{size / 1e6:,.0f}" for size in sizes),
                ]
            )
    header = [
        "Records",
        "Updates of each",
        "Seconds to be back at work",
        "MB before",
        "MB after",
        "State topic, MB",
    ]
    print_table("A restart after kill -9", header, rows)


if __name__ == "__main__":
    main()
