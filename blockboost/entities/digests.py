"""64-bit digests of contents, which tell a resend from an update.

A record's code cannot do that: it is blind to letter case, and to every field that the model leaves out.
"""

import numpy as np
import pyarrow as pa

from blockboost import strings
from blockboost.compiling import kernel
from blockboost.hashing.encoder import hash_bytes
from blockboost.records import Records

UNKNOWN = 0
"""Equal to no digest, not even to itself."""


@kernel
def _hash_all(data: np.ndarray, bounds: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_bytes(data, bounds[row], bounds[row + 1]) | 1


def hash_spans(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """An odd number for each data[bounds[i]:bounds[i + 1]]."""
    hashes = np.empty(len(bounds) - 1, np.int64)
    _hash_all(data, bounds, hashes)
    return hashes


def digest_values(values: pa.Array) -> np.ndarray:
    data, (bounds,) = strings.flatten([values], len(values))
    return hash_spans(data, bounds)


def digest_records(records: Records) -> np.ndarray:
    """The order of the columns does not count, and a blank field is the same as an absent one."""
    digests = np.zeros(len(records), np.int64)
    names = digest_values(strings.from_texts(list(records.fields)))
    for name, column in zip(names, records.fields.values(), strict=True):
        data, (bounds,) = strings.flatten([column], len(column))
        digests += name * hash_spans(data, bounds) * (np.diff(bounds) > 0)
    return digests | 1
