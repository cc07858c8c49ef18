"""Time from `kill -9` of a worker with a large index to its successor's first commit of new input."""

import time

from benchmarks.stream.rig import Rig, keyed, parser, resident_bytes
from benchmarks.tables import print_table


def main() -> None:
    options = parser(__doc__, size=10_000_000).parse_args()
    with Rig(options, options.size) as rig:
        app = rig.deploy("worker")
        worker = app.process("worker")
        for batch in rig.messages():
            rig.fill(app, keyed(batch))
        rig.wait_for_group(app.output, app, worker)
        before = resident_bytes(worker)

        killed = time.perf_counter()
        worker.crash()
        worker = app.process("worker")
        rig.fill(app, keyed(batch[:1]))
        worker.wait_for_line("At work", timeout=1800)
        app.wait_until_applied()
        seconds = time.perf_counter() - killed
        row = [
            f"{options.size:,}",
            f"{seconds:.1f}",
            f"{before / 1e6:,.0f}",
            f"{resident_bytes(worker) / 1e6:,.0f}",
        ]
    print_table(
        "A restart after kill -9", ["Records", "Seconds to be back at work", "MB before", "MB after"], [row]
    )


if __name__ == "__main__":
    main()
