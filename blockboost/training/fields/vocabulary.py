"""Learns the fields, their placeholders and what each token weighs."""

import math

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.hashing.features import FeatureHasher
from blockboost.hashing.tokens import FINGERPRINT, WEIGHT_PER_NAT, idf_place
from blockboost.kernels import arrow
from blockboost.kernels.hashes import scramble
from blockboost.model_file.parts import (
    MAX_FIELDS,
    MAX_PLACEHOLDERS,
    MAX_WEIGHT,
    WEIGHT_BITS,
    Field,
    View,
    Vocabulary,
)
from blockboost.options import TrainingOptions
from blockboost.records.batch import Records, find_column
from blockboost.training.fields.kinds import infer_kind, phone_digits

_NOTHING = "n/a,none,null,nil,nan,unknown,undefined,not available,not applicable,tbd"
_SEVERAL = 3  # a model keeps the hash of a token only if this many records have it
_MAX_BYTES = 3_000_000  # of text to count tokens in
_ROW_BITS = 20


def examples(column: pa.Array) -> list[str]:
    """Some distinct values, so that one common value cannot speak for the column."""
    return [value for value in column[:20_000].unique()[:400].to_pylist() if value and value.strip()]


def choose_fields(sample: Records, options: TrainingOptions) -> tuple[list[Field], dict[str, str]]:
    """The fields to use, embeddings last, and why others are not."""

    def find(name: str) -> str:
        found = find_column(name, sample.fields)
        if found is None:
            raise BlockBoostError(f"there is no field {name!r}; the fields are {', '.join(sample.fields)}")
        return found

    exact, kinds = set(map(find, options.exact)), {find(name): kind for name, kind in options.kinds.items()}
    names = dict.fromkeys(
        sample.fields if options.fields is None else [*map(find, options.fields), *sorted(exact)]
    )
    if len(names) > MAX_FIELDS:
        raise BlockBoostError(f"{len(names):,} fields are more than the limit of {MAX_FIELDS}; choose some")
    fields, ignored = [], {}
    for name in names:
        values = examples(sample.fields[name]) or examples(sample.fields[name].unique())
        if not values and name in exact:
            raise BlockBoostError(f"the exact field {name!r} is always blank, so nothing could pair")
        if not values:
            ignored[name] = "always blank"
            continue
        kind = kinds.get(name) or infer_kind(values)
        if name in exact and name not in kinds and kind == "phone" and all(map(str.isdecimal, values)):
            kind = "code"  # it may be an account number, whose every digit counts
        digits = phone_digits(values) if kind == "phone" else 9
        fields.append(Field(name=name, kind=kind, exact=name in exact, digits=digits))
    if not fields:
        raise BlockBoostError("the records have no field with a value to match on")
    return sorted(fields, key=lambda field: field.kind == "vector"), ignored


def value_hashes(fields: list[Field], records: Records) -> np.ndarray:
    """[record, field]; 0 where the value is missing."""
    return FeatureHasher(Vocabulary(fields=tuple(fields))).run(records).values


def row_hashes(values: np.ndarray) -> np.ndarray:
    return np.asarray((values * (scramble(range(values.shape[1])) | 1)).sum(axis=1))


def distinct_rows(values: np.ndarray) -> np.ndarray:
    return np.sort(np.unique(row_hashes(values), return_index=True)[1])


def without_floods(fields: list[Field], sample: Records) -> np.ndarray:
    """The rows left when any one record keeps only some of its copies, whatever their event ids and times."""
    lasting = [field for field in fields if field.kind in ("text", "email", "phone")]
    hashes = row_hashes(value_hashes(lasting if len(lasting) >= 2 else fields, sample))
    order = np.argsort(hashes, stable=True)
    earlier = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
    return np.sort(order[earlier < max(10, len(np.unique(hashes)) // 500)])


def find_placeholders(fields: list[Field], sample: Records) -> list[Field]:
    """Give each field the values that are no evidence: words for "nothing", and over-common ones."""
    nothing = arrow.from_texts(_NOTHING.split(","))
    listed = value_hashes(fields, Records(nothing, {field.name: nothing for field in fields}))
    values = value_hashes(fields, sample)
    values = values[distinct_rows(values)]  # a flood of one record does not make its values common
    found = [_over_common(column) for column in values.T]
    filled_in = np.stack(
        [np.isin(column, known) for column, known in zip(values.T, found, strict=True)], axis=1
    )
    result = []
    for number, field in enumerate(fields):
        others = np.delete(filled_in, number, axis=1).sum(axis=1)
        learnt = [] if field.exact else [*found[number], *_companions(values[:, number], others >= 2)]
        known = dict.fromkeys(int(value) for value in (*listed[:, number], *learnt) if value)
        result.append(field.model_copy(update={"placeholders": tuple(known)[:MAX_PLACEHOLDERS]}))
    return result


def _over_common(column: np.ndarray) -> np.ndarray:
    """Values far above where the field's other counts lead. Real frequencies fall off smoothly."""
    values, counts = np.unique(column[column != 0], return_counts=True)
    order = np.argsort(-counts, stable=True)
    values, counts = values[order], counts[order]
    if len(values) < 100:
        return values[:0]  # a field of categories has nothing but common values
    ranks = np.arange(1, 25)
    # Zipf's law lets the first count be twice the second, and later ones ever closer.
    cliffs = (counts[:24] >= 10) & (counts[:24] > (2.5 + 3 / ranks) * (counts[1:25] + 1))
    cliffs &= counts[1:25] < 0.02 * counts.sum()
    return values[: ranks[cliffs].max(initial=0)]


def _companions(column: np.ndarray, beside_placeholders: np.ndarray) -> np.ndarray:
    """Values that are nearly always found in records that are filled with placeholders."""
    if beside_placeholders.mean() > 0.6:
        return column[:0]
    values, which, counts = np.unique(column, return_inverse=True, return_counts=True)
    return values[(counts >= 20) & (np.bincount(which, beside_placeholders) > 0.8 * counts)]


def weigh_tokens(fields: list[Field], views: list[View], sample: Records) -> Vocabulary:
    """A token weighs its inverse document frequency."""
    sample = sample.take(distinct_rows(value_hashes(fields, sample)))
    size = sum(arrow.byte_lengths(sample.fields[field.name]) for field in fields if field.kind != "vector")
    count = max(1, int(np.searchsorted(np.cumsum(size + np.zeros(len(sample))), _MAX_BYTES)))
    counted = [view for view in views if view.tokeniser not in ("vector", "sif")]
    hashed = FeatureHasher(Vocabulary(fields=tuple(fields)), views=counted).run(
        sample.slice(0, count), tokens=True
    )
    # The table reads only a hash's upper bits, so the lower ones can hold the record's number.
    sightings = np.sort(
        hashed.tokens >> _ROW_BITS << _ROW_BITS | np.repeat(np.arange(count), hashed.token_counts)
    )
    tokens, records = np.unique(
        sightings[np.diff(sightings, prepend=0) != 0] >> _ROW_BITS, return_counts=True
    )
    order = np.flatnonzero(records >= _SEVERAL)
    order = order[np.argsort(records[order], stable=True)]  # the commoner token keeps a contested place

    def weight(records: np.ndarray | float) -> np.ndarray:
        return np.clip(np.rint(WEIGHT_PER_NAT * np.log((count + 2) / records)), 1, MAX_WEIGHT).astype(
            np.int64
        )

    table = np.zeros(1 << min(18, max(4, (2 * len(order)).bit_length())), "<u2")
    places, fingerprints = idf_place.py_func(tokens[order] << _ROW_BITS, len(table))
    table[places] = (fingerprints & FINGERPRINT) << WEIGHT_BITS | weight(records[order])
    vocabulary = Vocabulary(fields=tuple(fields), idf=table.tobytes(), rare_weight=int(weight(1.5)))
    some = FeatureHasher(vocabulary).run(sample.slice(0, 2000))
    # A value that one record in 500 has, or the like, is the least that singles a record out.
    least_evidence = min(
        WEIGHT_PER_NAT * min(math.log(500), 0.7 * math.log(count + 1)), np.median(some.value_weight) / 2
    )
    usual = np.median(np.count_nonzero(some.values, axis=1))
    return vocabulary.model_copy(
        update={"least_evidence": max(1, int(least_evidence)), "least_values": 3 * bool(usual >= 6)}
    )
