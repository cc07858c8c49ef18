"""Records per second through the worker alone, and through the worker and the resolver at once.

Both processes are at work before the backlog becomes visible, which one transaction's commit does. The
time runs from that commit until the last stage has committed every message.
"""

import time

from confluent_kafka import Producer

from benchmarks.stream.rig import BY_KEY, Rig, cpu_seconds, keyed, parser, resident_bytes
from benchmarks.tables import print_table
from blockboost_worker.kafka.writes import Write, produce
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.stored.envelope import ENVELOPE
from blockboost_worker.stored.resolver_checkpoint import RESOLVER_CHECKPOINT, RESOLVER_KEY

_WARM_UP = 1000


def main() -> None:
    options = parser(__doc__, size=1_000_000).parse_args()
    jobs = {
        "worker": None,
        "worker and resolver": [],
        "worker and resolver, with --unique": ["--unique", "unique"],
    }
    with Rig(options, options.size) as rig:
        messages = keyed(rig.all_messages())
        results = [_measure(rig, f"app{at}", messages, flags) for at, flags in enumerate(jobs.values())]
    alone = results[0][0]
    print_table(
        "A backlog through Kafka, exactly once",
        ["Job", "Records/s", "Of the worker's", "Worker's CPU, µs", "Resolver's CPU, µs", "Resolver's MB"],
        [
            [job, f"{rate:,.0f}", f"{rate / alone:.2f}", *[*costs, "", ""][:3]]
            for job, (rate, costs) in zip(jobs, results, strict=True)
        ],
    )


def _measure(
    rig: Rig, name: str, messages: list, resolver_flags: list[str] | None
) -> tuple[float, list[str]]:
    app = rig.deploy(name)
    processes = [app.process("worker").at_work()]
    if resolver_flags is not None:
        processes.append(app.process("resolver", *resolver_flags).at_work())
    with CheckpointReader(app.app) as checkpoints:

        def done() -> int:
            if resolver_flags is None:
                return checkpoints.read()[0, 0].next_sequence
            stored = ENVELOPE.unpack(checkpoints.refresh(wait=False)[RESOLVER_KEY]).checkpoint
            return RESOLVER_CHECKPOINT.unpack(stored).cursor.sequence + 1

        def wait_for(count: int) -> None:
            while done() < count:
                for process in processes:
                    assert process.poll() is None, process.output()
                time.sleep(0.05)

        rig.fill(app, messages[:_WARM_UP])
        wait_for(_WARM_UP)
        producer = Producer(rig.kafka.client_config(**{"transactional.id": "backlog"}))
        producer.init_transactions()
        producer.begin_transaction()
        keys, values = zip(*messages[_WARM_UP:], strict=True)
        produce(producer, Write(app.input, values, keys, [BY_KEY] * len(keys)))
        producer.flush()
        before, started = list(map(cpu_seconds, processes)), time.perf_counter()
        producer.commit_transaction()
        wait_for(len(messages))
        rate = len(keys) / (time.perf_counter() - started)
    spent = [cpu_seconds(process) - cpu for process, cpu in zip(processes, before, strict=True)]
    memory = [f"{resident_bytes(process) / 1e6:,.0f}" for process in processes[1:]]
    app.close()
    return rate, [*(f"{seconds / len(keys) * 1e6:.1f}" for seconds in spent), *memory]


if __name__ == "__main__":
    main()
