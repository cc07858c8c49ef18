"""SIF (Arora, Liang and Ma): a text is the sum of its words' vectors, rare words counting for more.

Weighting and taking out the common component are linear, so both are folded into a table of small integers,
and the model needs neither the vectors nor their libraries afterwards.
"""

import json
from itertools import islice
from pathlib import Path

import numpy as np

from blockboost.errors import BlockBoostError
from blockboost.hashing.features import FeatureHasher, Hashed
from blockboost.kernels import arrow
from blockboost.model_file.parts import Field, View, Vocabulary
from blockboost.records.batch import Records

MAX_WORDS = 100_000  # vector files list the commonest first
_DIMENSIONS = 96
_SMOOTHING = 1e-3


def with_word_vectors(vocabulary: Vocabulary, source: str, sample: Records) -> Vocabulary:
    words, vectors = _from_file(Path(source)) if Path(source).exists() else _from_hub(source)
    listed = _words_of(words)
    single = listed.token_counts == 1
    hashes, first = np.unique(listed.tokens[np.repeat(single, listed.token_counts)], return_index=True)
    vectors = vectors[single][first]
    columns = [
        sample.fields[field.name][:3000].to_pylist() for field in vocabulary.fields if field.kind == "text"
    ]
    seen = _words_of([value for column in columns for value in column if value])
    known = np.isin(seen.tokens, hashes)
    if not known.any():
        raise BlockBoostError(f"{source} has a vector for no word of the records")
    rows = np.searchsorted(hashes, seen.tokens[known])
    frequency = np.bincount(rows, minlength=len(hashes))
    frequency[frequency < 3] = 0  # a model must not show what one record holds
    vectors = vectors * (_SMOOTHING / (_SMOOTHING + frequency / len(rows)))[:, None].astype(np.float32)
    texts = np.zeros((len(seen.token_counts), vectors.shape[1]), np.float32)
    np.add.at(texts, np.repeat(np.arange(len(texts)), seen.token_counts)[known], vectors[rows])
    texts /= np.maximum(1e-9, np.linalg.norm(texts, axis=1, keepdims=True))
    directions = np.linalg.eigh(texts.T @ texts)[1][:, ::-1]
    reduced = vectors @ directions[:, 1 : 1 + _DIMENSIONS]
    table = np.clip(np.rint(127 * reduced / np.quantile(np.abs(reduced), 0.999)), -127, 127).astype(np.int8)
    return vocabulary.model_copy(
        update={"sif_words": hashes.astype("<i8").tobytes(), "sif_vectors": table.tobytes()}
    )


def _words_of(texts: list[str]) -> Hashed:
    """The hashes of each text's words."""
    column = arrow.from_texts(texts)
    vocabulary = Vocabulary(fields=(Field(name="text", kind="text"),))
    hasher = FeatureHasher(vocabulary, views=[View(tokeniser="words", first=0, last=0)])
    hashed = hasher.run(Records(column, {"text": column}), tokens=True)
    has_value = hashed.token_counts > 0  # the hash of the whole value comes first
    starts = (np.cumsum(hashed.token_counts) - hashed.token_counts)[has_value]
    return hashed._replace(
        tokens=np.delete(hashed.tokens, starts), token_counts=hashed.token_counts - has_value
    )


def _from_file(path: Path) -> tuple[list[str], np.ndarray]:
    """The text format of word2vec, fastText and GloVe: a word and its numbers on each line."""
    with path.open(encoding="utf-8", errors="replace") as lines:
        rows = [
            row for line in islice(lines, MAX_WORDS) if (row := line.rstrip().partition(" "))[2].count(" ")
        ]
    try:
        return [word for word, _, _ in rows], np.stack(
            [np.array(numbers.split(), np.float32) for _, _, numbers in rows]
        )
    except ValueError as error:
        raise BlockBoostError(f"{path} is not a text file with a word and its vector on each line") from error


def _from_hub(name: str) -> tuple[list[str], np.ndarray]:
    """The whole words of a model's vocabulary, with their input embeddings."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open
    except ImportError as error:
        raise BlockBoostError(
            f"there is no file {name}, and a model-hub name needs the extra 'vectors'"
        ) from error
    try:
        tokenizer, weights = (hf_hub_download(name, file) for file in ("tokenizer.json", "model.safetensors"))
    except Exception as error:  # the hub's client has no common base for its errors
        raise BlockBoostError(
            f"{name} is neither a file nor a model that the hub gives ({type(error).__name__})"
        ) from error
    listed = json.loads(Path(tokenizer).read_text(encoding="utf-8"))["model"]["vocab"]
    pieces = listed if isinstance(listed, dict) else {piece: row for row, (piece, _) in enumerate(listed)}
    mark = max("Ġ▁", key=lambda mark: sum(piece.startswith(mark) for piece in pieces))
    if sum(piece.startswith(mark) for piece in pieces) > 100:  # word starts are marked, not continuations
        pieces = {piece[1:]: row for piece, row in pieces.items() if piece.startswith(mark)}
    rows = dict(islice(((piece, row) for piece, row in pieces.items() if piece.isalnum()), MAX_WORDS))
    with safe_open(weights, "numpy") as tensors:
        largest = max(
            tensors.keys(), key=lambda key: (len(shape := tensors.get_slice(key).get_shape()) == 2, shape[:1])
        )
        return list(rows), tensors.get_tensor(largest)[list(rows.values())].astype(np.float32)
