"""Large arrays on memory of their own, which grow without a copy and go straight back to the system."""

import mmap
import sys
from contextlib import suppress
from typing import Any

import numpy as np


def _map(size: int) -> mmap.mmap:
    if sys.platform != "linux":
        return mmap.mmap(-1, size)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    with suppress(OSError):  # a kernel may be built without huge pages
        memory.madvise(mmap.MADV_HUGEPAGE)  # probes are random reads, so most of their cost is the TLB's
    return memory


def zeros(count: int, dtype: Any) -> np.ndarray:
    """Aligned to a cache line. Pages cost nothing until they are written."""
    return np.frombuffer(_map(max(1, count) * np.dtype(dtype).itemsize), dtype, count)


class Growing:
    """A flat array of zeros that can be made longer."""

    def __init__(self, dtype: Any) -> None:
        self._memory = _map(mmap.PAGESIZE)
        self.array = np.frombuffer(self._memory, dtype, mmap.PAGESIZE // np.dtype(dtype).itemsize)

    def first(self, count: int) -> np.ndarray:
        """A view of so many items, which holds until the array next grows."""
        self.reserve(count)
        return self.array[:count]

    def reserve(self, count: int) -> None:
        if count <= len(self.array):
            return
        dtype = self.array.dtype
        size = 1 << (count * dtype.itemsize - 1).bit_length()
        del self.array
        try:
            self._memory.resize(size)
        except (BufferError, OSError, SystemError):  # a view is still held, or the system cannot remap
            old, self._memory = self._memory, _map(size)
            self._memory[: len(old)] = old
        self.array = np.frombuffer(self._memory, dtype, size // dtype.itemsize)
