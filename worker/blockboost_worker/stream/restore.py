"""Builds an index from stored state."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from blockboost import Index
from blockboost_worker.runtime import metrics
from blockboost_worker.stored.frame import encode_payloads
from blockboost_worker.stored.state import StateRows


def restore(
    index: Index, state: Iterable[StateRows], expected: int, each_batch: Callable[[int, int], None]
) -> None:
    """Fill an empty index with about `expected` records.

    `each_batch` gets the count of records and of those with evidence, and may raise to give up.
    """
    model = index.model
    # One batch is loaded while the next is read and hashed.
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(index.reserve, expected)
        for rows in state:
            stored = ~rows.deletes
            codes = encode_payloads(model, rows.identities, rows.payloads, stored)
            loading.result()
            metrics.BUILD_PROGRESS.set(min(0.99, len(index) / max(1, expected)))
            loading = loader.submit(
                index.load, rows.identities, codes, rows.sequences, times=rows.times, deletes=~stored
            )
            each_batch(int(stored.sum()), int((model.can_pair(codes) & stored).sum()))
        loading.result()
    index.settle()
    metrics.BUILD_PROGRESS.set(1)
