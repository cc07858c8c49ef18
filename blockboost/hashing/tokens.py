"""From a record's cells to its weighted tokens.

Each tokeniser reads a normal form text[start:stop], writes hashes (and, for vectors, weights) at `to`, and
returns where it stopped.
"""

from typing import NamedTuple, get_args

import numpy as np

from blockboost.hashing.normalising import (
    CHARACTER,
    DOT,
    MINUS,
    VECTOR_ZERO,
    VERBATIM,
    WORD_START,
    ZERO,
    copy_bytes,
    fold_bytes,
    normalise,
)
from blockboost.kernels.compiling import step
from blockboost.kernels.simd import get, mix, put, shingles
from blockboost.model_file.parts import MAX_PLACEHOLDERS, MAX_WEIGHT, WEIGHT_BITS, Tokeniser

TOKENISERS: tuple[Tokeniser, ...] = get_args(Tokeniser)
VALUE, WORDS, BIGRAMS, TRIGRAMS, WORD_TRIGRAMS, MAGNITUDE, EMBEDDING, SIF = range(len(TOKENISERS))
SCALES = 24  # tokens of a magnitude
WEIGHT_PER_NAT = 4
FINGERPRINT = (1 << 16 - WEIGHT_BITS) - 1


class Lexicon(NamedTuple):
    """What turns cells into tokens, as arrays."""

    folded: np.ndarray
    kinds: np.ndarray  # [field]
    digits: np.ndarray  # [field]
    blank_is_a_value: np.ndarray  # [field]
    placeholders: np.ndarray  # [field, MAX_PLACEHOLDERS] value hashes
    wanted: np.ndarray  # [tokeniser, field]
    idf: np.ndarray  # [2^k] fingerprint and weight; see `idf_place`
    rare_weight: int
    sif_words: np.ndarray  # [word] sorted hashes
    sif_vectors: np.ndarray  # [word, dimension]


class Workspace(NamedTuple):
    """One record on its way to tokens."""

    raw: np.ndarray
    text: np.ndarray
    text_bounds: np.ndarray  # [field + 1]
    values: np.ndarray  # [field] hash of the normal form; 0 if missing
    hashes: np.ndarray
    weights: np.ndarray
    token_bounds: np.ndarray  # [tokeniser, field + 1]
    sums: np.ndarray  # [dimension]


@step
def idf_place(token: int, size: int) -> tuple[int, int]:
    return token >> 32 & size - 1, token >> 20 & FINGERPRINT


@step
def word_tokens(text: np.ndarray, start: int, stop: int, hashes: np.ndarray, to: int) -> int:
    state = 0
    to -= 1
    for at in range(start, stop):
        character = get(text, at)
        starts = (character >> 21) | (at == start)
        to += starts
        state = (state & starts - 1) * 0x100000001B3 + (character & CHARACTER)
        put(hashes, to, mix(state, WORDS << 60))
    return to + 1


@step
def gram_tokens(tokeniser: int, text: np.ndarray, start: int, stop: int, hashes: np.ndarray, to: int) -> int:
    """Shingles run across spaces, so that "HDR-HC9" is "HDRHC9"; only word trigrams stop at them."""
    count, breaks = stop - start + (tokeniser == BIGRAMS), WORD_START * (tokeniser == WORD_TRIGRAMS)
    shingles(text, start, stop, count, breaks, CHARACTER * (tokeniser != BIGRAMS), hashes, to)
    return to + count


@step
def magnitude_tokens(text: np.ndarray, start: int, stop: int, hashes: np.ndarray, to: int) -> int:
    """The cells that hold a number on shifted grids over its logarithm: close numbers share many."""
    value, unit, sign, in_fraction = 0.0, 1.0, 1, False
    for at in range(start, min(stop, start + 30)):
        character = text[at] & CHARACTER
        if character == MINUS:
            sign = -1
        elif character == DOT:
            in_fraction = True
        else:
            value, unit = value * 10 + (character - ZERO), unit * 10 if in_fraction else unit
    # A float's bits are a piecewise linear logarithm that every CPU agrees on.
    logarithm = np.float64(value / unit).view(np.int64) >> 32
    for scale in range(SCALES):
        width = (1 << 15) << scale // 4
        hashes[to + scale] = mix(sign * ((logarithm + width * (scale % 4) // 4) // width), scale << 40)
    return to + SCALES


@step
def dense_tokens(sums: np.ndarray, size: int, hashes: np.ndarray, weights: np.ndarray, to: int) -> int:
    """A token per dimension, weighing what the vector holds there."""
    largest = 0
    for dimension in range(size):
        largest = max(largest, abs(sums[dimension]))
    if largest == 0:
        return to
    for dimension in range(size):
        hashes[to + dimension] = mix(mix(dimension, EMBEDDING), 0)
        weights[to + dimension] = (2 * MAX_WEIGHT * sums[dimension] + largest) // (2 * largest)
    return to + size


@step
def add_word_vectors(lexicon: Lexicon, hashes: np.ndarray, start: int, stop: int, sums: np.ndarray) -> None:
    known, vectors = lexicon.sif_words, lexicon.sif_vectors
    for dimension in range(vectors.shape[1]):
        sums[dimension] = 0
    for at in range(start, stop):
        low, high = 0, len(known)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if known[middle] < hashes[at] else (low, middle)
        if low < len(known) and known[low] == hashes[at]:
            for dimension in range(vectors.shape[1]):
                sums[dimension] += vectors[low, dimension]


@step
def normalise_record(
    data: np.ndarray, bounds: np.ndarray, row: int, lexicon: Lexicon, work: Workspace
) -> int:
    """Fill the workspace's text and values. Returns a code point that must be folded first, or 0."""
    text, to = work.text, 1  # shingles look one character back
    work.text_bounds[0] = to
    for field in range(len(lexicon.kinds)):
        start, end, kind = bounds[field, row], bounds[field, row + 1], lexicon.kinds[field]
        if kind == VERBATIM:
            stop = copy_bytes(data, start, end, text, to)
        else:
            size = fold_bytes(data, start, end, lexicon.folded, work.raw)
            if size < 0:
                return -size
            stop = normalise(kind, lexicon.digits[field], work.raw, size, text, to) if size else to
        if stop == to and lexicon.blank_is_a_value[field]:
            text[to], stop = 0, to + 1
        value = 0
        for at in range(to, stop):
            value = value * 0x100000001B3 + (get(text, at) & CHARACTER)
        value = mix(mix(value, stop - to), 0) | 1
        missing = stop == to
        for known in range(MAX_PLACEHOLDERS):
            missing |= get(lexicon.placeholders, field * MAX_PLACEHOLDERS + known) == value
        to = to if missing else stop
        work.values[field], work.text_bounds[field + 1] = 0 if missing else value, to
    return 0


@step
def tokenise_record(lexicon: Lexicon, work: Workspace) -> int:
    """Fill the workspace's tokens, by tokeniser and then by field. Returns their number."""
    text, hashes, weights, to = work.text, work.hashes, work.weights, 0
    fields, rare = len(lexicon.kinds), lexicon.rare_weight
    for tokeniser in range(len(lexicon.wanted)):
        first = to
        for field in range(fields):
            work.token_bounds[tokeniser, field] = to
            start, stop = work.text_bounds[field], work.text_bounds[field + 1]
            if not lexicon.wanted[tokeniser, field] or start == stop:
                continue
            if tokeniser == VALUE:
                hashes[to] = work.values[field]
                to += 1
            elif tokeniser in (WORDS, SIF):
                end = word_tokens(text, start, stop, hashes, to)
                if tokeniser == SIF:
                    add_word_vectors(lexicon, hashes, to, end, work.sums)
                    end = dense_tokens(work.sums, lexicon.sif_vectors.shape[1], hashes, weights, to)
                to = end
            elif tokeniser == MAGNITUDE:
                to = magnitude_tokens(text, start, stop, hashes, to)
            elif tokeniser == EMBEDDING:
                for at in range(start, stop):
                    work.sums[at - start] = text[at] - VECTOR_ZERO
                to = dense_tokens(work.sums, stop - start, hashes, weights, to)
            else:
                to = gram_tokens(tokeniser, text, start, stop, hashes, to)
        work.token_bounds[tokeniser, fields] = to
        if tokeniser < EMBEDDING:
            for at in range(first, to):
                place, fingerprint = idf_place(get(hashes, at), len(lexicon.idf))
                entry = get(lexicon.idf, place)
                known = (entry >> WEIGHT_BITS == fingerprint) & (entry != 0)
                put(weights, at, rare + known * ((entry & MAX_WEIGHT) - rare))
    return to
