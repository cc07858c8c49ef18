"""Progress bars for long work, shown on standard error when it is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, int], None]
"""Takes a stage's name, the work done, and the total or 0 if that is unknown."""


@contextmanager
def progress_bars() -> Iterator[Report]:
    """Give a function that shows the current stage as a bar. The bar goes when the block ends."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.completed:,}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if bars.tasks and bars.tasks[0].description != stage:
                bars.remove_task(bars.tasks[0].id)
            task = bars.tasks[0].id if bars.tasks else bars.add_task(stage, total=total or None)
            bars.update(task, completed=done, total=total or None)

        yield report
