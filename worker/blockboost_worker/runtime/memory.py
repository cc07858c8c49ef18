"""The memory budget: a worker stops by itself, with everything committed, before it would be killed."""

from pathlib import Path

import psutil

from blockboost import BlockBoostError
from blockboost_worker.runtime import metrics

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_USABLE_SHARE = 0.85
_WORKER_REMEDY = "give the worker more memory, set or shorten --window, or split it with `blockboost reshard`"


class OverBudget(BlockBoostError):
    pass


def default_budget(limit_files: tuple[Path, ...] = _CONTAINER_LIMITS) -> int:
    """Most of the container's limit, or of the machine's memory."""
    texts = [path.read_text().strip() for path in limit_files if path.is_file()]
    limits = [int(text) for text in texts if text.isdigit()]
    return int(_USABLE_SHARE * min([psutil.virtual_memory().total, *limits]))


class MemoryBudget:
    def __init__(self, budget: int | None, remedy: str = _WORKER_REMEDY) -> None:
        self._remedy = remedy
        self._budget = budget or default_budget()
        self._process = psutil.Process()
        metrics.MEMORY_BUDGET.set(self._budget)

    def check(self) -> None:
        used = self._process.memory_info().rss
        if used > self._budget:
            raise OverBudget(
                f"{used >> 20:,} MiB in use is past the memory budget of {self._budget >> 20:,} MiB: "
                f"{self._remedy}"
            )
