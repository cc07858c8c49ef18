"""The ledger: which message got which sequence, and with what outcome. It holds ids but no values.

An entry is committed with its events. So a reader that has an entry, and then reads the output topic to
its end, has all of that shard's events up to the entry's last sequence.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from blockboost.kernels.arrow import byte_lengths
from blockboost_worker.stored.versioned import MAX_MESSAGE_BYTES, Format, cuts_by_size

OUTCOMES = ("new", "updated", "unchanged", "deleted", "dead")
"""The `outcome` column holds places in this list. The first four are the numbers of the index's `Outcome`."""
NEW, UPDATED, UNCHANGED, DELETED, DEAD = range(len(OUTCOMES))

LEDGER_ROWS = pa.schema(
    [
        ("topic", pa.string()),
        ("partition", pa.int32()),
        ("offset", pa.int64()),
        ("identity", pa.string()),
        ("time", pa.int64()),
        ("sequence", pa.int64()),
        ("outcome", pa.uint8()),
    ]
)
_FIXED_ROW_BYTES = 40


class LedgerHeader(msgspec.Struct, frozen=True):
    generation: int
    shard: int
    shards: int
    """1 for the single worker."""
    last_sequence: int
    """This shard has applied every message up to here; -1 before the first."""
    model: str
    window: int
    """In milliseconds; 0 is none."""
    expired_before: int | None = None
    """If set, the watermark moved after `last_sequence`, and records older than this were forgotten."""
    silent: bool = False
    """The messages were indexed without events."""


LEDGER = Format[LedgerHeader]("the ledger", LedgerHeader, version=1)


@dataclass(frozen=True)
class LedgerEntry:
    header: LedgerHeader
    rows: pa.RecordBatch
    """The messages that this shard owns, by rising sequence."""


def pack_entry(
    header: LedgerHeader, rows: pa.RecordBatch, sequences: np.ndarray, outcomes: np.ndarray
) -> Iterator[bytes]:
    """One entry, or several where one would be too large."""
    origins = [rows[name] for name in LEDGER_ROWS.names[:-2]]
    table = pa.record_batch([*origins, sequences, outcomes], LEDGER_ROWS)
    sizes = byte_lengths(rows["topic"]) + byte_lengths(rows["identity"]) + _FIXED_ROW_BYTES
    *early, (last, _) = cuts_by_size(sizes, MAX_MESSAGE_BYTES)
    for start, stop in early:
        part = msgspec.structs.replace(header, last_sequence=int(sequences[stop - 1]), expired_before=None)
        yield LEDGER.pack_table(part, table.slice(start, stop - start))
    yield LEDGER.pack_table(header, table.slice(last))


def decode_entry(data: bytes) -> LedgerEntry:
    return LedgerEntry(*LEDGER.unpack_table(data, LEDGER_ROWS))
