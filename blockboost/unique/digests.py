"""Turns each record's values into a 128-bit digest, so that two have the same one if the rule says so."""

from collections.abc import Sequence
from difflib import get_close_matches
from enum import IntEnum

import numpy as np
import pyarrow as pa

from blockboost.errors import BlockBoostError
from blockboost.kernels import arrow
from blockboost.kernels.compiling import kernel
from blockboost.kernels.hashes import hash_texts
from blockboost.options import UniqueOptions
from blockboost.records.batch import split_identities
from blockboost.unique.values import NO_FIELD, Values

_OPTIONAL = "?"  # ends the name of a field that the data need not have
_LISTED_FIELDS = 20
_SCOPE_SEED, _IDENTITY_SEED = 1, 2


class Rule(IntEnum):
    """Why a record is dropped."""

    NONE = 0
    COPY = 1
    UNIQUE_IGNORE = 2
    UNIQUE_BY = 3
    UNIQUE_PROBABILITY = 4


RULE_NAMES = ("", "copy", "unique-ignore", "unique-by", "unique-probability")


@kernel
def _add_cells(
    hashes: np.ndarray,
    rows: np.ndarray,
    fields: np.ndarray,
    counted: np.ndarray,
    skipped: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add hashes[cell, 2] to sums[row, 2], if counted[field] and the field is not skipped[row]."""
    for cell in range(len(hashes)):
        row, field = rows[cell], fields[cell]
        if counted[field] and field != skipped[row]:
            sums[row, 0] += hashes[cell, 0]
            sums[row, 1] += hashes[cell, 1]


def _sum_of(values: Values, counted: np.ndarray, with_id: bool) -> np.ndarray:
    """int64[record, 2], which is zero for a record with no value in the counted fields."""
    sums = np.zeros((len(values), 2), np.int64)
    skipped = np.full(len(values), NO_FIELD) if with_id else values.id_fields
    _add_cells(values.hashes, values.rows, values.fields, counted, skipped, sums)
    return sums


class Digester:
    """A digest is a sum over the record's cells, so the order of its fields does not matter.

    Digests are stored, so a change to how they are made needs a new `fingerprint`.
    """

    def __init__(self, options: UniqueOptions) -> None:
        self._by, self._ignore = options.unique_by, options.unique_ignore
        self._spellings: dict[str, str] = {}  # each name as the data has it, with a dot after it
        self._unseen = {name for name in (*self._by, *self._ignore) if not name.endswith(_OPTIONAL)}

    @property
    def fingerprint(self) -> str:
        """Equal for two digesters that give the same digests."""
        return repr([1, sorted(self._by), sorted(self._ignore)])

    def digests(self, values: Values, identities: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """int64[record, 2], and the `Rule` that drops each record if a kept one has its digest."""
        self.see(values.names)
        counted = ~self._among(self._ignore, values.names)
        sums = _sum_of(values, counted, with_id=False)
        rules = np.full(
            len(values), Rule.UNIQUE_IGNORE if self._ignore else Rule.NONE if self._by else Rule.COPY
        )
        if self._by:
            parts = [
                _sum_of(values, counted & self._among([name], values.names), with_id=True)
                for name in self._by
            ]
            has_all = np.all([part[:, 1] != 0 for part in parts], axis=0)
            sums[has_all], rules[has_all] = np.sum(parts, axis=0)[has_all], Rule.UNIQUE_BY
        # Having no values is no proof of being another record's copy, so then the id counts.
        blank = np.flatnonzero(sums[:, 1] == 0)
        sums[blank] = hash_texts(arrow.take(identities, blank), _IDENTITY_SEED)
        sums += hash_texts(split_identities(identities)[0], _SCOPE_SEED)
        sums[:, 0] |= 1  # zero stands for no digest
        return sums, rules

    def see(self, names: Sequence[str]) -> None:
        """Find the named fields among these. Letter case counts only where it tells two fields apart."""
        for wanted in {*self._by, *self._ignore} - self._spellings.keys():
            prefix = wanted.removesuffix(_OPTIONAL).strip() + "."
            starts = [f"{name}."[: len(prefix)] for name in names]
            if alike := [start for start in starts if start.casefold() == prefix.casefold()]:
                self._spellings[wanted] = prefix if prefix in alike else alike[0]
                self._unseen.discard(wanted)

    def refuse_unseen(self, names: Sequence[str]) -> None:
        """A misspelt name would silently let every retry pass. `names` are shown as the data's fields."""
        self.see(names)
        for wanted in sorted(self._unseen):
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(wanted, names, n=1))
            raise BlockBoostError(
                f"--unique-{'by' if wanted in self._by else 'ignore'} names {wanted}, but no record has it; "
                f"the fields are {', '.join(names[:_LISTED_FIELDS])}.{hint} "
                f"If it is rare, write '{wanted}{_OPTIONAL}'"
            )

    @property
    def names_seen(self) -> bool:
        return not self._unseen

    def trust_names(self) -> None:
        """The named fields were seen by an earlier process."""
        self._unseen.clear()

    def _among(self, wanted: Sequence[str], names: Sequence[str]) -> np.ndarray:
        """Which names are one of `wanted`, or are nested inside one."""
        prefixes = tuple(self._spellings[name] for name in wanted if name in self._spellings)
        return np.array([f"{name}.".startswith(prefixes) for name in names], bool)
