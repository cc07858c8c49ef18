"""Finds the retries that `unique` would keep, and says which setting would drop them."""

import shlex
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from blockboost.options import UniqueOptions
from blockboost.records.batch import Records
from blockboost.retries.deliveries import MIN_REPEATS
from blockboost.retries.pattern import Retries, RetryPattern
from blockboost.unique.digests import Digester
from blockboost.unique.values import NO_FIELD, Values

_STUDIED_RECORDS = 50_000
_STUDIED_CELLS = 2_000_000
_STUDIED_FIELDS = 500


class _Tally:
    """Each record's digest under one setting. `unique` would keep one record for each distinct digest."""

    def __init__(self, options: UniqueOptions) -> None:
        self.options, self._digester = options, Digester(options)
        self._batches: list[np.ndarray] = []

    def add(self, values: Values, identities: pa.Array) -> None:
        self._batches.append(self._digester.digests(values, identities)[0][:, 1].copy())

    def digests(self) -> np.ndarray:
        return np.concatenate(self._batches)


@dataclass
class _Proposal:
    retries: Retries
    ignoring: _Tally
    by: _Tally | None  # if they keep an id


class Advisor:
    """It learns what retries change from the first records, and then counts them in all that it is given."""

    def __init__(self, by: tuple[str, ...] = (), ignore: tuple[str, ...] = ()) -> None:
        """`by` and `ignore` are the settings that are already in use."""
        self._present = _Tally(UniqueOptions(unique_by=by, unique_ignore=ignore))
        self._waiting: list[tuple[Values, pa.Array]] = []
        self._proposals: list[_Proposal] | None = None
        self._id_names: set[str] = set()
        self._doubts: list[str] = []

    @property
    def wants_more(self) -> bool:
        return self._proposals != []

    def add(self, values: Values, identities: pa.Array) -> None:
        if self._proposals is not None:
            return self._count(values, identities)
        self._waiting.append((values, identities))
        records, cells = np.sum([(len(each), len(each.texts)) for each, _ in self._waiting], axis=0)
        if records >= _STUDIED_RECORDS or cells >= _STUDIED_CELLS:
            self._study()

    def add_records(self, records: Records) -> None:
        values = Values.from_columns(
            records.fields | {"id": records.fields.get("id", records.ids)}, len(records)
        )
        self.add(values.with_id(None if "id" in records.fields else "id"), records.identities())

    def advice(self) -> list[str]:
        """The one setting that would drop the most. Where none is safe, what was seen instead."""
        if self._proposals is None and self._waiting:
            self._study()
        found = [advice for proposal in self._proposals or () if (advice := self._advise(proposal))]
        return [max(found, key=lambda advice: advice[:2])[2]] if found else self._doubts[:1]

    def _study(self) -> None:
        waiting, self._waiting = self._waiting, []
        uses: Counter[str] = Counter()
        for values, _ in waiting:
            uses.update(dict(zip(values.names, np.bincount(values.fields).tolist(), strict=False)))
            self._id_names |= {
                values.names[place] for place in np.unique(values.id_fields) if place != NO_FIELD
            }
        commonest = dict(uses.most_common(_STUDIED_FIELDS))
        names = [name for name in uses if name in commonest]
        columns = Records.concat([Records(ids, values.columns(names)) for values, ids in waiting]).fields
        # No rule compares ids that never repeat.
        for name in self._id_names & columns.keys():
            if len(columns[name].unique()) == len(columns[name]):
                del columns[name]
        pattern = RetryPattern(columns)
        self._proposals = []
        for retries in pattern.retries:
            ignoring = UniqueOptions(
                unique_ignore=tuple(name for name in retries.changes if name not in self._id_names)
            )
            by = _Tally(UniqueOptions(unique_by=(retries.stamp,))) if retries.stamp in pattern.ids else None
            if retries.certain:
                self._proposals.append(_Proposal(retries, _Tally(ignoring), by))
            elif retries.count >= MIN_REPEATS and self._present.options == UniqueOptions():
                self._doubts.append(
                    f"{retries.count:,} of the first {pattern.sample.count:,} records repeat an earlier "
                    f"{retries.stamp} and differ in {', '.join(retries.changes)}. No setting is advised, "
                    "since real events can do that too."
                )
        for batch in waiting if self._proposals else ():
            self._count(*batch)

    def _count(self, values: Values, identities: pa.Array) -> None:
        self._present.add(values, identities)
        for proposal in self._proposals or ():
            for tally in filter(None, (proposal.ignoring, proposal.by)):
                tally.add(values, identities)

    def _advise(self, proposal: _Proposal) -> tuple[int, bool, str] | None:
        """How many more records it drops, whether it is by an id, and the sentence."""
        present, ignoring = self._present.digests(), proposal.ignoring.digests()
        ignored, witness = proposal.ignoring.options.unique_ignore, proposal.retries.stamp
        differ = f"differ only in {', '.join(proposal.retries.changes)}"
        by = proposal.by.digests() if proposal.by else None
        # A weighted sum of two digests is equal only where both are.
        # An id is enough only if no two records with one id differ in anything else.
        if by is not None and _distinct(by) == _distinct(by + 3 * ignoring):
            count = _distinct(present + 3 * by) - _distinct(by)
            said = f"repeat an earlier {witness} and {differ}: --unique-by {shlex.quote(witness)}"
        elif ignored and witness not in self._id_names:
            count, by = _distinct(present + 3 * ignoring) - _distinct(ignoring), None
            said = f"repeat an earlier record and {differ}: --unique-ignore {shlex.quote(','.join(ignored))}"
        else:
            return None
        return (count, by is not None, f"{count:,} records {said}") if count else None


def _distinct(digests: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(digests))))
