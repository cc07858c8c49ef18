"""Runs the per-record work of hashing over a batch: cells → tokens → projections and min-hash symbols."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blockboost.hashing import folding
from blockboost.hashing.normalising import KINDS, SLACK
from blockboost.hashing.tokens import (
    SCALES,
    TOKENISERS,
    VALUE,
    Lexicon,
    Workspace,
    normalise_record,
    tokenise_record,
)
from blockboost.kernels import arrow
from blockboost.kernels.compiling import kernel
from blockboost.kernels.hashes import scramble
from blockboost.kernels.simd import OVERRUN, SYMBOLS, get, min_hash, project, put
from blockboost.model_file.parts import MAX_PLACEHOLDERS, MAX_WEIGHT, Block, View, Vocabulary
from blockboost.records.batch import Records

# Weighted min-hash: a hash is scaled by 1 / weight², so heavy tokens are more often the minimum.
_HASH_SCALES = np.clip(2**15 // np.maximum(np.arange(MAX_WEIGHT + 1), 1) ** 2, 1, 1023).astype(np.uint32)


class Hashed(NamedTuple):
    """What a batch gives, a row per record."""

    values: np.ndarray  # [row, field] hash of the normal form; 0 if missing
    value_weight: np.ndarray  # [row] total weight of the values
    words: np.ndarray  # [row, projection block] signs
    present: np.ndarray  # [row, projection block]
    projections: np.ndarray  # [row, 64 × projection block] at a fixed length; only if asked for
    symbols: np.ndarray  # [row, 16 × min-hash block]; 0 if missing
    tokens: np.ndarray  # all token hashes, row after row; only if asked for
    token_counts: np.ndarray  # [row]


@kernel
def _hash_rows(
    data: np.ndarray,
    bounds: np.ndarray,
    first_row: int,
    lexicon: Lexicon,
    work: Workspace,
    projected: np.ndarray,
    minhash_blocks: np.ndarray,
    minhash_seeds: np.ndarray,
    scales: np.ndarray,
    sums: np.ndarray,
    minima: np.ndarray,
    out: Hashed,
) -> tuple[int, int]:
    """Blocks are rows of (first token bound, last token bound, seed, least values).

    Returns the row at which it stopped, and the code point that must be folded before it can go on.
    """
    fields, edges, hashes, weights = len(lexicon.kinds), work.token_bounds, work.hashes, work.weights
    listed = 0
    for row in range(first_row):
        listed += out.token_counts[row]
    for row in range(first_row, len(out.values)):
        unknown = normalise_record(data, bounds, row, lexicon, work)
        if unknown:
            return row, unknown
        count = tokenise_record(lexicon, work)
        value_weight, values = 0, edges[VALUE, fields] - edges[VALUE, 0]
        for field in range(fields):
            put(out.values, row * fields + field, get(work.values, field))
        for at in range(edges[VALUE, 0], edges[VALUE, fields]):
            value_weight += get(weights, at)
        out.value_weight[row], out.token_counts[row] = value_weight, count
        for block in range(len(projected)):
            start, stop = get(edges, projected[block, 0]), get(edges, projected[block, 1])
            out.words[row, block] = project(hashes, weights, start, stop, projected[block, 2], sums, 0)
            out.present[row, block] = (stop > start) & (values >= projected[block, 3])
            if out.projections.shape[1]:
                squares = 1
                for at in range(start, stop):
                    squares += np.int64(weights[at]) * weights[at]
                length = int(np.sqrt(squares))
                for lane in range(64):
                    out.projections[row, 64 * block + lane] = 256 * sums[lane] // length
        for block in range(len(minhash_blocks)):
            start, stop = get(edges, minhash_blocks[block, 0]), get(edges, minhash_blocks[block, 1])
            min_hash(hashes, weights, start, stop, scales, minhash_seeds, minima, block * SYMBOLS)
        for at in range(len(minima)):
            put(out.symbols, row * len(minima) + at, get(minima, at))
        if len(out.tokens):
            for at in range(count):
                put(out.tokens, listed + at, get(hashes, at))
            listed += count
    return len(out.values), 0


class FeatureHasher:
    """Computes these blocks' features. Blocks of each sort keep their order in the result."""

    def __init__(
        self, vocabulary: Vocabulary, blocks: Sequence[Block] = (), views: Sequence[View] = ()
    ) -> None:
        """`views` are tokenised even if no block reads them."""
        fields = vocabulary.fields
        self._names, self._least_values = [field.name for field in fields], vocabulary.least_values
        wanted = np.zeros((len(TOKENISERS), len(fields)), bool)
        wanted[VALUE] = True
        for view in (*views, *(block.view for block in blocks)):
            wanted[TOKENISERS.index(view.tokeniser), view.first : view.last + 1] = True
        placeholders = np.zeros((len(fields), MAX_PLACEHOLDERS), np.int64)
        for row, field in zip(placeholders, fields, strict=True):
            row[: len(field.placeholders)] = field.placeholders
        sif_words = np.frombuffer(vocabulary.sif_words, "<i8").copy()
        sif_vectors = np.frombuffer(vocabulary.sif_vectors, np.int8).copy()
        self._lexicon = Lexicon(
            folding.FOLDED,
            np.array([KINDS.index(field.kind) for field in fields]),
            np.array([field.digits for field in fields]),
            np.array([field.blank_is_a_value for field in fields]),
            placeholders,
            wanted[: np.flatnonzero(wanted.any(axis=1))[-1] + 1],
            np.frombuffer(vocabulary.idf, "<u2").copy(),
            vocabulary.rare_weight,
            sif_words,
            sif_vectors.reshape(len(sif_words), -1) if len(sif_words) else np.empty((0, 0), np.int8),
        )
        self._projected = self._table([block for block in blocks if block.features == "projections"])
        self._minhash_blocks = self._table([block for block in blocks if block.features == "minhash"])
        lanes = (self._minhash_blocks[:, 2:3].astype(np.uint64) + np.arange(SYMBOLS, dtype=np.uint64)).ravel()
        self._minhash_seeds = (scramble(lanes) | 1).astype(np.uint32)

    def _table(self, blocks: Sequence[Block]) -> np.ndarray:
        table = np.zeros((len(blocks), 4), np.int64)
        for row, block in zip(table, blocks, strict=True):
            base = TOKENISERS.index(block.view.tokeniser) * (len(self._names) + 1)
            row[:2] = base + block.view.first, base + block.view.last + 1
            row[3] = self._least_values * (block.view.last - block.view.first > 1)
        # Views get unrelated features even where they share tokens and a seed.
        seeds = np.array([block.seed for block in blocks], np.int64)
        table[:, 2] = scramble((seeds << 32 | table[:, 0] << 16 | table[:, 1]).view(np.uint64)) | 1
        return table

    def run(self, records: Records, projections: bool = False, tokens: bool = False) -> Hashed:
        rows, fields, lexicon = len(records), len(self._names), self._lexicon
        data, bounds = arrow.flat_bytes([records.column(name) for name in self._names], rows, spare=OVERRUN)
        sizes = np.diff(bounds.sum(axis=0))
        dimensions = lexicon.sif_vectors.shape[1]
        # A two-byte character can fold to several.
        growth = 1 if data.max(initial=0) < 128 else folding.MAX_PER_CHARACTER // 2
        spare = fields * (SLACK + SCALES + dimensions) + 2 * OVERRUN
        longest = growth * int(sizes.max(initial=0)) + spare
        tokenisers = int(lexicon.wanted.any(axis=1).sum())
        work = Workspace(
            np.empty(longest, np.int32),
            np.zeros(longest, np.int32),
            np.zeros(fields + 1, np.int64),
            np.empty(fields, np.int64),
            np.empty(longest * tokenisers, np.int64),
            np.empty(longest * tokenisers, np.int16),
            np.zeros((len(TOKENISERS), fields + 1), np.int64),
            np.empty(longest, np.int64),
        )
        blocks = len(self._projected)
        out = Hashed(
            np.empty((rows, fields), np.int64),
            np.empty(rows, np.int64),
            np.empty((rows, blocks), np.int64),
            np.empty((rows, blocks), bool),
            np.empty((rows, 64 * blocks * projections), np.int16),
            np.empty((rows, len(self._minhash_seeds)), np.uint32),
            np.empty(tokens * tokenisers * (growth * len(data) + rows * spare), np.int64),
            np.empty(rows, np.int64),
        )
        sums, minima = np.empty(64, np.int16), np.empty_like(self._minhash_seeds)
        blocks_and_seeds = self._projected, self._minhash_blocks, self._minhash_seeds, _HASH_SCALES
        row = 0
        while row < rows:
            row, unknown = _hash_rows(data, bounds, row, lexicon, work, *blocks_and_seeds, sums, minima, out)
            if unknown:
                folding.learn_block(unknown)
        return out._replace(tokens=out.tokens[: out.token_counts.sum()]) if tokens else out
