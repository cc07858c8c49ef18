"""Hashes of numbers and of bytes. They are stored, so none may ever change."""

import numpy as np
import pyarrow as pa

from blockboost.kernels import arrow
from blockboost.kernels.compiling import kernel, step
from blockboost.kernels.simd import get, mix


@kernel
def _hash_texts(data: np.ndarray, bounds: np.ndarray, hashes: np.ndarray) -> None:
    """hashes[text, 2] holds each text's seed at first."""
    for text in range(len(hashes)):
        start, stop = bounds[text], bounds[text + 1]
        low, high = mix(hashes[text, 0], stop - start), mix(hashes[text, 1], stop - start)
        for first in range(start, stop, 8):
            word = 0
            for at in range(first, min(first + 8, stop)):
                word = word << 8 | get(data, at)
            low = mix(low, word)
            high = mix(high + low, word)
        hashes[text, 0], hashes[text, 1] = (mix(low, high) | 1, mix(high, 1)) if stop > start else (0, 0)


def hash_texts(texts: pa.Array, seeds: np.ndarray | int) -> np.ndarray:
    """int64[text, 2], which is zero just where a text is missing. `seeds` may have that shape too."""
    data, bounds = arrow.bytes_of(texts)
    hashes = np.full((len(texts), 2), [seeds, -seeds]) if isinstance(seeds, int) else seeds.copy()
    _hash_texts(data, bounds, hashes)
    return hashes


@step
def hash_bytes(data: np.ndarray, start: int, stop: int) -> int:
    state = stop - start
    for at in range(start, stop):
        state = (state ^ get(data, at)) * 0x100000001B3
    return mix(state, stop - start)


def scramble(numbers: range | np.ndarray) -> np.ndarray:
    """SplitMix64, written out because a model must outlive any version of numpy's generators."""
    state = (np.asarray(numbers).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (state ^ state >> np.uint64(31)).view(np.int64)


@kernel
def _hash_all(data: np.ndarray, bounds: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(data, bounds[row], bounds[row + 1]) | 1


def hash_spans(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """An odd number for each data[bounds[i]:bounds[i + 1]]."""
    hashes = np.empty(len(bounds) - 1, np.int64)
    _hash_all(data, bounds, hashes)
    return hashes
