"""Agreeing on the number of shards. Processes that race each write their own key, and the first one wins."""

import uuid
from collections.abc import Callable

from blockboost import BlockBoostError
from blockboost_worker.kafka.application import Application
from blockboost_worker.kafka.reader import LatestValues
from blockboost_worker.kafka.writes import Write, publish
from blockboost_worker.own_topics.checkpoints import CheckpointReader
from blockboost_worker.settings.application import WorkerSettings
from blockboost_worker.stored.checkpoint import Checkpoint, Checkpoints
from blockboost_worker.stored.journal import Marker, pack_marker
from blockboost_worker.stored.layout import LAYOUT, Layout
from blockboost_worker.stored.position import PartitionPosition, Position


def read_layouts(app: Application) -> list[Layout]:
    """One for each generation, oldest first."""
    layouts: dict[int, Layout] = {}
    with LatestValues(app, app.topics.layouts) as topic:
        for value in topic.refresh().values():
            layout = LAYOUT.unpack(value)
            layouts.setdefault(layout.generation, layout)
    return list(layouts.values())


def propose_layout(app: Application, layout: Layout) -> list[Layout]:
    publish(app, Write(app.topics.layouts, [LAYOUT.pack(layout)], [uuid.uuid4().hex]))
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
    waiting = f"Waiting for the old layout, {layout}, to reach the marker; keep it running"
    return app.wait_for(lambda: layout.handover(read()), waiting)


def _first_layout(app: Application, settings: WorkerSettings) -> Layout:
    places = app.cluster.places(settings.input)
    ends = app.cluster.ends(places, committed=True)
    skip = settings.backlog == "skip"
    partitions = {place: PartitionPosition(ends[place]) if skip else PartitionPosition() for place in places}
    start = Position(partitions, app.cluster.ids(settings.input))
    return Layout(0, settings.shards, start, ends if settings.backlog == "index" else {})


def write_marker(app: Application, marker: Marker) -> None:
    publish(app, Write(app.topics.journal, [pack_marker(marker)]))
