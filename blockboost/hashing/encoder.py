"""Assembles codes: weighted bits, the trailer and the substring keys."""

import numpy as np

from blockboost.hashing.features import FeatureHasher, Hashed
from blockboost.kernels import arrow
from blockboost.kernels.code_layout import GROUP, LOWER, PRESENT, SOURCE, stored_width
from blockboost.kernels.compiling import kernel
from blockboost.kernels.hashes import hash_bytes, scramble
from blockboost.kernels.simd import SYMBOLS, get, mix, put
from blockboost.model_file.parts import Block, Parts, Substring, Symbol
from blockboost.records.batch import Records

_ROWS_AT_ONCE = 16_384


def bit_keys(substring: Substring) -> np.ndarray:
    """What each set bit XORs into a key. Keys are linear in the bits, so a probe can flip some."""
    return scramble(range(len(substring.bits))) & LOWER - 1


def symbol_block(symbol: Symbol) -> Block:
    return Block(view=symbol.view, seed=symbol.number // SYMBOLS, features="minhash")


def features(hashed: Hashed) -> np.ndarray:
    """The real-valued features that stumps test: projections, then min-hash symbols."""
    return np.hstack([hashed.projections.astype(np.int32), (hashed.symbols >> 1).astype(np.int32)])


def feature_starts(blocks: list[Block]) -> dict[Block, int]:
    """Where each block begins in `features`."""
    ordered = sorted(blocks, key=lambda block: block.features == "minhash")
    widths = [SYMBOLS if block.features == "minhash" else 64 for block in ordered]
    return dict(zip(ordered, np.cumsum([0, *widths]).tolist(), strict=False))


@kernel
def _assemble(
    hashed: Hashed,
    words: np.ndarray,
    present: np.ndarray,
    least_evidence: int,
    exact: np.ndarray,
    labels: np.ndarray,
    label_bounds: np.ndarray,
    key_bounds: np.ndarray,
    key_parts: np.ndarray,
    of_bits: bool,
    keys_missing_words: bool,
    stored: int,
    codes: np.ndarray,
    halves: np.ndarray,
) -> None:
    """label_bounds is [scope or source, row + 1]; key_parts is [part, (symbol or bit, its key)].

    `halves` is `codes` as 32-bit numbers.
    """
    width, symbols = codes.shape[1], hashed.symbols
    for row in range(len(codes)):
        mask = 0
        for word in range(words.shape[1]):
            put(codes, row * width + word, get(words, row * words.shape[1] + word))
            mask |= (1 if present[row, word] else 0) << word
        group = hash_bytes(labels, label_bounds[0, row], label_bounds[0, row + 1])
        for field in exact:
            group = mix(group, hashed.values[row, field])
            mask = mask if hashed.values[row, field] else 0
        mask = mask if hashed.value_weight[row] >= least_evidence else 0
        codes[row, stored + PRESENT], codes[row, stored + GROUP] = mask, group
        codes[row, stored + SOURCE] = (
            hash_bytes(labels, label_bounds[1, row], label_bounds[1, row + 1]) & LOWER
        )
        for substring in range(len(key_bounds) - 1):
            key, whole = group, mask != 0
            for part in range(get(key_bounds, substring), get(key_bounds, substring + 1)):
                place = get(key_parts, 2 * part)
                if of_bits:
                    key ^= get(key_parts, 2 * part + 1) * (words[row, place >> 6] >> (place & 63) & 1)
                    whole &= present[row, place >> 6] | keys_missing_words
                else:
                    symbol = get(symbols, row * symbols.shape[1] + place)
                    key, whole = mix(key, symbol), whole & (symbol != 0)
            put(halves, 2 * (row * width + stored) + substring, key | 1 if whole else 0)


class Encoder:
    def __init__(self, parts: Parts) -> None:
        substrings = parts.plan.substrings
        self._vocabulary, self._word_count = parts.vocabulary, parts.word_count
        self.stored = stored_width(parts.word_count)
        self.width = self.stored + -(-len(substrings) // 2)
        self._of_bits = any(substring.bits for substring in substrings)
        # Sampled substrings span all views, so few records would have a whole one.
        self._keys_missing_words = parts.plan.planner == "sampled"
        blocks = [word.block for word in parts.words] or list(dict.fromkeys(s.block for s in parts.stumps))
        symbol_blocks = [symbol_block(symbol) for substring in substrings for symbol in substring.symbols]
        blocks += [block for block in dict.fromkeys(symbol_blocks) if block not in blocks]
        self._hasher = FeatureHasher(parts.vocabulary, blocks)

        starts = feature_starts(blocks)
        self._stump_features = np.array([starts[stump.block] + stump.feature for stump in parts.stumps], int)
        self._thresholds = np.array([stump.threshold for stump in parts.stumps])
        minhash_starts = feature_starts([block for block in blocks if block.features == "minhash"])
        key_parts = [
            list(zip(substring.bits, bit_keys(substring), strict=True))
            if self._of_bits
            else [
                (minhash_starts[symbol_block(symbol)] + symbol.number % SYMBOLS, 0)
                for symbol in substring.symbols
            ]
            for substring in substrings
        ]
        self._key_bounds = np.cumsum([0, *map(len, key_parts)])
        self._key_parts = np.array([part for key in key_parts for part in key], np.int64).reshape(-1, 2)
        self._exact = np.flatnonzero([field.exact for field in parts.vocabulary.fields])

    def encode(self, records: Records) -> np.ndarray:
        codes = np.zeros((len(records), self.width), np.int64)
        for start in range(0, len(records), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            some = records if len(records) <= _ROWS_AT_ONCE else records.slice(start, stop)
            self._encode(some, codes[start:stop])
        return codes.view(np.uint64)

    def _encode(self, records: Records, codes: np.ndarray) -> None:
        has_stumps = len(self._thresholds) > 0
        hashed = self._hasher.run(records, projections=has_stumps)
        words, present = hashed.words, hashed.present
        if has_stumps:
            bits = np.zeros((len(records), 64 * self._word_count), bool)
            bits[:, : len(self._thresholds)] = features(hashed)[:, self._stump_features] >= self._thresholds
            words = np.packbits(bits, axis=1, bitorder="little").view(np.int64)
            present = np.ones(words.shape, bool)
        labels = arrow.flat_bytes([records.scopes, records.sources], len(records))
        keys = self._key_bounds, self._key_parts, self._of_bits, self._keys_missing_words
        evidence = present, self._vocabulary.least_evidence, self._exact
        _assemble(hashed, words, *evidence, *labels, *keys, self.stored, codes, codes.view(np.uint32))
