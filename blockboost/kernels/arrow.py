"""Moves between Arrow columns and the flat arrays that kernels read, without Python work for each row.

Most go through buffers, because `pyarrow.array` imports pandas, which takes longer than a small job.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

_LARGE = (pa.large_string(), pa.large_binary())


def flat_bytes(
    columns: Sequence[pa.Array | None], rows: int, spare: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """All bytes and `spare` zeros in one array, and bounds[column, row] into it. Nulls are empty."""
    bounds = np.zeros((len(columns), rows + 1), np.int64)
    pieces, size = [], 0
    for column, column_bounds in zip(columns, bounds, strict=True):
        if column is None or not rows:
            continue
        piece, offsets = _buffers(column)
        column_bounds[:] = offsets
        if column.null_count:
            bits = np.frombuffer(column.buffers()[0], np.uint8)[column.offset // 8 :]
            valid = np.unpackbits(bits, count=column.offset % 8 + rows, bitorder="little")[-rows:].view(bool)
            lengths = np.diff(offsets)
            if lengths[~valid].any():  # Arrow allows bytes under a null
                piece = piece[np.repeat(valid, lengths)]
                np.cumsum(lengths * valid, out=column_bounds[1:])
        column_bounds += size
        pieces.append(piece)
        size += len(piece)
    return np.concatenate([*pieces, np.zeros(spare, np.uint8)]), bounds


def bytes_of(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """One column's bytes, and bounds[row + 1] into them. They may be its own memory, so never change them."""
    if len(column) and not column.null_count:
        data, bounds = _buffers(column)
        # numba would compile each kernel a second time for read-only arrays.
        return data if data.flags.writeable else data.copy(), bounds
    data, (bounds,) = flat_bytes([column], len(column))
    return data, bounds


def _buffers(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offset_buffer, data = column.buffers()
    width, first = np.int64 if column.type in _LARGE else np.int32, column.offset
    offsets = np.frombuffer(offset_buffer, width, first + len(column) + 1)[first:].astype(np.int64)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def byte_lengths(column: pa.Array) -> np.ndarray:
    bounds = bytes_of(column)[1]
    return np.asarray(bounds[1:] - bounds[:-1])


def take(column: pa.Array, rows: np.ndarray) -> pa.Array:
    """These rows of a column or of a table."""
    return column.take(from_numbers(rows))


def from_bytes(data: np.ndarray, bounds: np.ndarray) -> pa.Array:
    """The strings data[bounds[i]:bounds[i + 1]]."""
    wide = bounds[-1] >= 2**31
    buffers = [None, pa.py_buffer(bounds.astype(np.int64 if wide else np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string() if wide else pa.string(), len(bounds) - 1, buffers)


def binary_from_bytes(data: np.ndarray, bounds: np.ndarray) -> pa.Array:
    """As `from_bytes`, for bytes that need not be text."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(bounds, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def from_binaries(values: Sequence[bytes]) -> pa.Array:
    lengths = np.fromiter(map(len, values), np.int64, len(values))
    data = np.frombuffer(bytearray().join(values), np.uint8)  # writable, so that `bytes_of` need not copy it
    return binary_from_bytes(data, np.append(0, np.cumsum(lengths)))


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    return from_bytes(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))


def from_numbers(numbers: np.ndarray) -> pa.Array:
    numbers = np.ascontiguousarray(numbers)
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)]
    )


def spread(texts: pa.Array, rows: np.ndarray, count: int) -> pa.Array:
    """A column of `count` rows, which has these texts in these rows and is null elsewhere."""
    places = np.full(count, len(texts))
    places[rows] = np.arange(len(texts))
    return pa.concat_arrays([texts.cast(pa.string()), pa.nulls(1, pa.string())]).take(from_numbers(places))


def numerals(numbers: np.ndarray) -> pa.Array:
    return from_numbers(numbers).cast(pa.string())


def as_numpy(column: pa.Array) -> np.ndarray:
    """A writable copy: numba would compile each kernel a second time for read-only arrays."""
    return column.to_numpy(zero_copy_only=False, writable=True)


def as_list(column: pa.Array) -> list[Any]:
    return column.to_numpy(zero_copy_only=False).tolist()


def binary_of_rows(rows: np.ndarray) -> pa.Array:
    """Each row's bytes as one binary value."""
    width = rows.dtype.itemsize * int(np.prod(rows.shape[1:]))
    return binary_from_bytes(
        np.ascontiguousarray(rows).reshape(-1).view(np.uint8), np.arange(len(rows) + 1) * width
    )


def rows_of_binary(column: pa.Array, dtype: Any) -> np.ndarray:
    """The bytes of a binary column, end to end, as a flat array."""
    return bytes_of(column)[0].view(dtype)


def in_parts(rows: Any, size: int = 200_000) -> Iterator[Any]:
    """Consecutive slices of an array or a list, so that work on all of it needs memory for only one."""
    return (rows[start : start + size] for start in range(0, len(rows), size))
