"""Progress bars for long work, shown on standard error when it is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from blockboost.options import Progress, no_progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Give a function that shows the current stage as a bar. The bar goes when the block ends."""
    if not sys.stderr.isatty():
        yield no_progress
        return

    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.completed:,}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if bars.tasks and bars.tasks[0].description != stage:
                bars.remove_task(bars.tasks[0].id)
            task = bars.tasks[0].id if bars.tasks else bars.add_task(stage, total=total or None)
            bars.update(task, completed=done, total=total or None)

        yield report
