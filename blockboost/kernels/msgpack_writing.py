"""Steps that write MessagePack in its shortest forms. Each returns the place after what it wrote."""

import numpy as np

from blockboost.kernels.compiling import step
from blockboost.kernels.simd import put


@step
def _tagged(tag: int, number: int, width: int, data: np.ndarray, to: int) -> int:
    put(data, to, tag)
    for place in range(width):
        put(data, to + width - place, number >> 8 * place)
    return to + 1 + width


@step
def map_header(entries: int, data: np.ndarray, to: int) -> int:
    """For fewer than 65,536 entries."""
    return _tagged(0x80 | entries, 0, 0, data, to) if entries < 16 else _tagged(0xDE, entries, 2, data, to)


@step
def text_header(length: int, data: np.ndarray, to: int) -> int:
    if length < 32:
        return _tagged(0xA0 | length, 0, 0, data, to)
    size = (length >= 2**8) + (length >= 2**16)
    return _tagged(0xD9 + size, length, 1 << size, data, to)


@step
def pack_integer(number: int, data: np.ndarray, to: int) -> int:
    if -32 <= number < 128:
        return _tagged(number, 0, 0, data, to)
    magnitude = number if number > 0 else 2 * ~number  # a sign takes one bit
    size = (magnitude >= 2**8) + (magnitude >= 2**16) + (magnitude >= 2**32 or magnitude < 0)
    return _tagged((0xCC if number > 0 else 0xD0) + size, number, 1 << size, data, to)
