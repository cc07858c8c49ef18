"""Other ways to find each new record's candidates among the earlier ones, on one thread.

A peer inserts every record, but searches for an even sample, whose time is scaled up: a full run of some
would take hours. Making shingles or codes is off its clock, and it neither checks nor scores its candidates.
"""

import os
import time
from functools import partial

import numpy as np

from benchmarks.data import among
from benchmarks.runs import Run

os.environ["RAYON_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

_BATCH = 10_000
_PERMUTATIONS = 128
# The record itself, and five neighbours.
_NEIGHBOURS = 6


def trigrams(records, model):
    rows = zip(*(records.column(name).to_pylist() for name in model.field_names), strict=True)
    texts = (" ".join(filter(None, row)).lower() for row in rows)
    return [[text[at : at + 3] for at in range(len(text) - 2)] for text in texts]


def bits(records, model):
    return np.ascontiguousarray(model.encode(records)[:, : model.parts.word_count]).view(np.uint8)


class Rensa:
    prepare, searches = staticmethod(trigrams), 500

    def __init__(self, model, bands):
        import rensa

        self._hash = partial(rensa.RMinHash.from_token_sets, num_perm=_PERMUTATIONS, seed=1)
        self._index = rensa.RMinHashLSH(0.5, _PERMUTATIONS, bands)

    def insert(self, shingles, first_row):
        self._hashes = self._hash(shingles)
        self._index.insert_many(self._hashes, first_row)

    def search(self, rows):
        return self._index.query_all([self._hashes[row] for row in rows])


class Datasketch:
    searches = 500

    def __init__(self, model):
        import datasketch

        self._hash = partial(datasketch.MinHash.bulk, num_perm=_PERMUTATIONS)
        self._index = datasketch.MinHashLSH(num_perm=_PERMUTATIONS, params=(32, 4))

    @staticmethod
    def prepare(records, model):
        return [{gram.encode() for gram in grams} for grams in trigrams(records, model)]

    def insert(self, shingles, first_row):
        self._hashes = self._hash(shingles)
        for row, minhash in enumerate(self._hashes, first_row):
            self._index.insert(row, minhash, check_duplication=False)

    def search(self, rows):
        return [self._index.query(self._hashes[row]) for row in rows]


class Faiss:
    prepare = staticmethod(bits)

    def __init__(self, model, description, searches):
        import faiss

        faiss.omp_set_num_threads(1)
        self._index = faiss.index_binary_factory(64 * model.parts.word_count, description)
        self.searches = searches
        if hasattr(self._index, "hnsw"):
            self._index.hnsw.efSearch = 64  # as in USearch; FAISS's 16 misses too much

    def insert(self, codes, first_row):
        self._codes = codes
        self._index.add(codes)

    def search(self, rows):
        return self._index.search(self._codes[rows], _NEIGHBOURS)[1]


class USearch:
    prepare, searches = staticmethod(bits), 500

    def __init__(self, model):
        from usearch.index import Index

        self._index = Index(ndim=64 * model.parts.word_count, metric="hamming", dtype="b1")

    def insert(self, codes, first_row):
        self._codes = codes
        self._index.add(np.arange(first_row, first_row + len(codes)), codes, threads=1)

    def search(self, rows):
        return self._index.search(self._codes[rows], _NEIGHBOURS, threads=1).keys.reshape(len(rows), -1)


PEERS = {
    "rensa-32x4": partial(Rensa, bands=32),
    "rensa-16x8": partial(Rensa, bands=16),
    "datasketch-32x4": Datasketch,
    "faiss-flat": partial(Faiss, description="BFlat", searches=30),
    "faiss-multihash": partial(Faiss, description="BHash32x24", searches=200),
    "faiss-hnsw": partial(Faiss, description="BHNSW16", searches=500),
    "usearch": USearch,
}


def run_peer(name, model, records, truth, seconds):
    """Stops early once `seconds` have passed, which flatters the peer: a smaller index is cheaper."""
    peer, run, searched, found, candidates = PEERS[name](model), Run(name), [], 0, 0
    deadline = time.perf_counter() + seconds
    for start in range(0, len(records), _BATCH):
        batch = records.slice(start, start + _BATCH)
        rows = np.unique(np.linspace(0, len(batch) - 1, peer.searches).astype(int))
        prepared, preparing = _timed(peer.prepare, batch, model)
        _, inserting = _timed(peer.insert, prepared, start)
        answers, searching = _timed(peer.search, rows)
        run.add(len(batch), inserting + searching * len(batch) / len(rows))
        run.unclocked_seconds += preparing

        left = np.concatenate([np.asarray(answer, np.int64) for answer in answers])
        right = np.repeat(start + rows, [len(answer) for answer in answers])
        pairs = np.stack([left, right], axis=1)[(left >= 0) & (left < right)]
        found += among(truth[np.isin(truth[:, 1], start + rows)], pairs).sum()
        candidates += len(pairs)
        searched += (start + rows).tolist()
        if time.perf_counter() > deadline:
            break
    run.recall, run.pairs_per_record = (
        found / np.isin(truth[:, 1], searched).sum(),
        candidates / len(searched),
    )
    return run


def _timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
