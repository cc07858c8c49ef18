"""Moves between Arrow columns, numpy arrays and lists of bytes, without Python work per row."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def as_numpy(column: pa.Array) -> np.ndarray:
    """A writable copy: numba would compile each kernel a second time for read-only arrays."""
    return column.to_numpy(zero_copy_only=False, writable=True)


def as_list(column: pa.Array) -> list[Any]:
    return column.to_numpy(zero_copy_only=False).tolist()


def byte_lengths(column: pa.Array) -> np.ndarray:
    return as_numpy(pc.binary_length(column))


def binary_of_rows(rows: np.ndarray) -> pa.Array:
    """Each row's bytes as one binary value."""
    width = rows.dtype.itemsize * int(np.prod(rows.shape[1:]))
    offsets = np.arange(len(rows) + 1, dtype=np.int64) * width
    data = np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
    return pa.Array.from_buffers(pa.large_binary(), len(rows), [None, *map(pa.py_buffer, (offsets, data))])


def rows_of_binary(column: pa.Array, dtype: np.dtype) -> np.ndarray:
    """The bytes of a large binary column, end to end, as a flat array."""
    if not len(column):
        return np.empty(0, dtype)
    _, offsets, data = column.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[column.offset, column.offset + len(column)]]
    return np.frombuffer(data, np.uint8)[start:stop].copy().view(dtype)


def cuts_by_size(sizes: np.ndarray, limit: int) -> list[tuple[int, int]]:
    """Ranges of consecutive rows within `limit` in all, or of one row. No rows give one empty range."""
    totals = np.cumsum(sizes)
    cuts: list[tuple[int, int]] = []
    start = 0
    while start < len(sizes):
        before = totals[start - 1] if start else 0
        stop = max(start + 1, int(np.searchsorted(totals, before + limit, side="right")))
        cuts.append((start, stop))
        start = stop
    return cuts or [(0, 0)]
