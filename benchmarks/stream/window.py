"""A worker's memory after each of twelve windows' worth of records."""

import time

from benchmarks.stream.rig import Rig, keyed, metric, parser, resident_bytes
from benchmarks.tables import print_table
from tests.kafka.broker import free_ports

WINDOWS = 12
SLICES = 20
HOUR = 3_600_000


def main() -> None:
    options = parser(__doc__, size=200_000).parse_args()
    with Rig(options, WINDOWS * options.size) as rig:
        app, (port,), rows = rig.deploy("worker"), free_ports(1), []
        worker = app.process("worker", "--window", "1h", "--metrics-port", port)
        messages, step = rig.all_messages(), options.size // SLICES
        start = int(time.time() * 1000) - WINDOWS * HOUR
        for part in range(WINDOWS * SLICES):
            app.send(
                keyed(messages[part * step : (part + 1) * step]), timestamp=start + part * HOUR // SLICES
            )
            if (part + 1) % SLICES == 0:
                rig.wait_for_group(app.output, app, worker)
                sizes = [metric(port, "blockboost_index_bytes"), resident_bytes(worker)]
                live = metric(port, "blockboost_live_records")
                rows.append([str(len(rows) + 1), f"{live:,.0f}", *(f"{size / 1e6:,.0f}" for size in sizes)])
    print_table("Memory under a window", ["Window", "Live records", "Index, MB", "Process, MB"], rows)


if __name__ == "__main__":
    main()
