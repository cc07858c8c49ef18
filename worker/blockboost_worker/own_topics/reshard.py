"""Changes the number of shards. It can be run again after any failure."""

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.topics import ensure_topics, owned_topics
from blockboost_worker.kafka.transactions import Committer
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.own_topics.layouts import await_handover, propose_layout, read_layouts, write_marker
from blockboost_worker.stored.checkpoint import CHECKPOINT, checkpoint_key
from blockboost_worker.stored.journal import Reshard
from blockboost_worker.stored.layout import Layout


def reshard(app: Application, shards: int) -> None:
    """Returns once the old workers have stopped at one place, from which the new shards go on."""
    if not app.cluster.existing([app.topics.layouts]):
        raise _not_started(app)
    ensure_topics(app, owned_topics(app, journal=True))
    layouts = read_layouts(app)
    with CheckpointReader(app) as reader:
        if not layouts:
            raise _not_started(app)
        if not reader.read():
            raise BlockBoostError(f"{app.name} has never got to work: run it with {layouts[0]} first")
        if layouts[-1].shards != shards:
            if len(layouts) > 1 and not layouts[-2].handover(reader.read()):
                raise BlockBoostError(
                    f"the change to {layouts[-1]} is unfinished: run that reshard again first"
                )
            layouts = propose_layout(app, Layout(layouts[-1].generation + 1, shards))
        if layouts[-1].shards != shards:
            raise BlockBoostError(f"another reshard, to {layouts[-1]}, came first")
        if len(layouts) == 1 or layouts[-2].handover(reader.read()):
            return
        old, new = layouts[-2:]
        if old.shards:
            write_marker(app, Reshard(new.generation))
        else:
            _retire_single_worker(app, old)
        await_handover(app, old, reader.read)


def _retire_single_worker(app: Application, layout: Layout) -> None:
    """It reads no journal, so it is fenced, and its last checkpoint is closed for it."""
    committer = Committer(app, checkpoint_key(layout.generation, 0))
    claimed = committer.claim()
    assert claimed is not None
    checkpoint = CHECKPOINT.unpack(claimed)
    checkpoint.retired = True
    committer.submit([], CHECKPOINT.pack(checkpoint))
    committer.drain()
    committer.close()


def _not_started(app: Application) -> BlockBoostError:
    return BlockBoostError(f"{app.name} has not started yet: just start its workers with --shards")
