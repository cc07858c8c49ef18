"""How many shards an application has. Each change of the count begins a new generation.

Processes that race to set a generation's count each write their own key, and the first in the topic wins.
"""

import logging
import uuid
from collections.abc import Callable

import msgspec

from blockboost.errors import BlockBoostError
from blockboost_worker.stream.application import Application, Place
from blockboost_worker.stream.checkpoint import Checkpoint, CheckpointReader, Checkpoints
from blockboost_worker.stream.formats import pack, unpack
from blockboost_worker.stream.position import Position, Progress
from blockboost_worker.stream.reader import LatestValues
from blockboost_worker.stream.settings import STATE_PARTITIONS, WorkerSettings
from blockboost_worker.stream.writes import Write, publish

log = logging.getLogger(__name__)


class Layout(msgspec.Struct, frozen=True):
    generation: int
    shards: int | None
    """None is the single worker, which reads the input itself."""
    start: Position = Position()
    """Where the first generation begins."""
    silent_until: dict[Place, int] = {}
    """Messages before these offsets are indexed without pairs."""

    @property
    def workers(self) -> int:
        return self.shards or 1

    def state_partitions(self, shard: int) -> range:
        return range(shard, STATE_PARTITIONS, self.workers)

    def __str__(self) -> str:
        return f"--shards {self.shards}" if self.shards else "a single worker"

    def handover(self, checkpoints: Checkpoints) -> Checkpoint | None:
        """The place where all of this generation stopped, once they have."""
        own = [checkpoints.get((self.generation, shard)) for shard in range(self.workers)]
        return own[0] if all(checkpoint and checkpoint.retired for checkpoint in own) else None


def read_layouts(app: Application) -> list[Layout]:
    """One for each generation, oldest first."""
    layouts: dict[int, Layout] = {}
    with LatestValues(app, app.topics.layouts) as topic:
        for value in topic.refresh().values():
            layout = unpack(value, Layout, "the shard layout")
            layouts.setdefault(layout.generation, layout)
    return list(layouts.values())


def propose_layout(app: Application, layout: Layout) -> list[Layout]:
    publish(app, Write(app.topics.layouts, [pack(layout)], [uuid.uuid4().hex]))
    return read_layouts(app)


def join_layout(app: Application, settings: WorkerSettings) -> tuple[Layout, Checkpoint | None]:
    """This worker's generation and, unless it is the first, where the one before it stopped.

    It fences nobody, so a process with the wrong count is refused without harm to those that run.
    """
    layouts = read_layouts(app) or propose_layout(app, _first_layout(app, settings))
    with CheckpointReader(app) as reader:
        mine = layouts[-1]
        if len(layouts) > 1 and layouts[-2].shards == settings.shards:
            own = reader.read().get((layouts[-2].generation, settings.shard))
            if not (own and own.retired):
                mine = layouts[-2]
        if mine.shards != settings.shards:
            remedy = (
                f"change it with `blockboost reshard --shards {settings.shards}`" if settings.shards else ""
            )
            raise BlockBoostError(
                f"{app.name} is laid out for {mine}: run it so" + (f", or {remedy}" if remedy else "")
            )
        if mine.generation == 0:
            return mine, None
        return mine, await_handover(app, layouts[mine.generation - 1], reader.read)


def await_handover(app: Application, layout: Layout, read: Callable[[], Checkpoints]) -> Checkpoint:
    waited = 0
    while (checkpoint := layout.handover(read())) is None:
        if waited % 100 == 10:
            log.info("Waiting for the old layout, %s, to reach the marker; keep it running", layout)
        waited += 1
        app.pause(0.1)
    return checkpoint


def _first_layout(app: Application, settings: WorkerSettings) -> Layout:
    places = app.places(settings.input)
    ends = app.ends(places, committed=True)
    skip = settings.backlog == "skip"
    start = Position(
        partitions={place: Progress(ends[place]) if skip else Progress() for place in places},
        topic_ids={topic: facts.id for topic, facts in app.describe(settings.input).items()},
    )
    return Layout(0, settings.shards, start, ends if settings.backlog == "index" else {})
