"""A file's rows, parted into those that are kept and those that are dropped."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blockboost.entities.entities import ScoredPairs
from blockboost.options import UniqueOptions
from blockboost.unique.filtering import DuplicateFilter
from blockboost_worker.files.matching import FileBatch
from blockboost_worker.files.records import RecordFile
from blockboost_worker.files.rows import row_writer


class UniqueRows(ExitStack):
    """Give it every batch in order, and then `finish`."""

    def __init__(
        self,
        file: RecordFile,
        options: UniqueOptions,
        outs: Mapping[Path, IO[bytes]],
        kept: Path | None,
        dropped: Path | None,
    ) -> None:
        super().__init__()
        self._file, self._duplicates, self._paths = file, DuplicateFilter(options), (kept, dropped)
        self._reasons = ["duplicate_of", *["duplicate_of_source"] * bool(file.settings.link), "rule"]
        self._write_kept, self._write_dropped = (
            self.enter_context(row_writer(outs[path], path, file, added)) if path else None
            for path, added in ((kept, []), (dropped, self._reasons))
        )
        self._names: dict[str, None] = {}
        self._rules: Counter[str] = Counter()
        self._rows = self._other_ids = 0

    def add(self, batch: FileBatch) -> None:
        values, pairs = batch.values, None if batch.changes is None else ScoredPairs.of(batch.changes)
        filtered = self._duplicates.apply(batch.identities, values, pairs)
        dropped = filtered.dropped
        rows = np.flatnonzero(filtered.rules)
        if self._write_kept:
            self._write_kept(batch.chunk, np.flatnonzero(filtered.unique), [])
        if self._write_dropped and len(rows):
            self._write_dropped(batch.chunk, rows, [dropped[name].combine_chunks() for name in self._reasons])
        self._names |= dict.fromkeys(values.names[:100])
        self._rows += len(values)
        self._rules.update(dropped["rule"].to_pylist())
        own: pa.Array = batch.identities.take(dropped["row"].combine_chunks())
        self._other_ids += pc.not_equal(own, filtered.originals).true_count

    def finish(self) -> list[str]:
        """What to tell the user. It raises if a setting names a field that no row had."""
        if self._rows:
            self._duplicates.digester.refuse_unseen(list(self._names))
        (kept, dropped), count, id = self._paths, self._rules.total(), self._file.id_column
        lines = [
            f"{self._rows - count:,} rows kept and {count:,} duplicates dropped" + f": {kept}" * bool(kept)
        ]
        if count:
            rules = ", ".join(f"{count:,} by the rule {rule}" for rule, count in self._rules.items())
            lines.append(f"Dropped {rules}" + (f": {dropped}" if dropped else "; --dropped FILE lists them."))
        if id and self._other_ids and self._rules.keys() == {"copy"}:
            lines.append(
                f"{self._other_ids:,} of them have another {id} than their original. "
                f"If that tells real events apart, pass --unique-by {id}"
            )
        if id and (replaced := self._rows - count - len(self._duplicates.kept)):
            lines.append(
                f"{replaced:,} rows update an earlier one with their {id}. If each is an event, pass --id ''"
            )
        return lines
