"""Builds an index from stored state."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from blockboost import Index
from blockboost_worker.runtime import metrics
from blockboost_worker.stored.frame import encode_payloads
from blockboost_worker.stored.state import StateRows


def restore(
    index: Index,
    state: Iterable[StateRows],
    expected: int,
    each_batch: Callable[[int, int], None],
    hashing_threads: int = 2,
) -> None:
    """Fill an empty index with about `expected` records.

    `each_batch` gets the count of records and of those with evidence, and may raise to give up.
    Hashing takes twice as long as inserting, which only this thread can do.
    """
    model, hashing = index.model, deque[tuple[StateRows, Future[np.ndarray]]]()

    def load_oldest() -> None:
        rows, answer = hashing.popleft()
        codes, deletes = answer.result(), rows.deletes
        index.load(rows.identities, codes, rows.sequences, times=rows.times, deletes=deletes)
        metrics.BUILD_PROGRESS.set(min(0.99, len(index) / max(1, expected)))
        each_batch(int((~deletes).sum()), int((model.can_pair(codes) & ~deletes).sum()))

    index.reserve(expected)
    with ThreadPoolExecutor(hashing_threads) as pool:
        for rows in state:
            hashing.append(
                (rows, pool.submit(encode_payloads, model, rows.identities, rows.payloads, ~rows.deletes))
            )
            if len(hashing) > 2 * hashing_threads:
                load_oldest()
        while hashing:
            load_oldest()
    index.settle()
    metrics.BUILD_PROGRESS.set(1)
