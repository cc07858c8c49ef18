"""128-bit hashes of texts, as pairs of 64-bit numbers."""

import numpy as np
import pyarrow as pa

from blockboost import strings
from blockboost.compiling import kernel
from blockboost.simd import get, mix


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
    data, (bounds,) = strings.flatten([texts], len(texts))
    hashes = np.full((len(texts), 2), [seeds, -seeds]) if isinstance(seeds, int) else seeds.copy()
    _hash_texts(data, bounds, hashes)
    return hashes
