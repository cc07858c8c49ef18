"""A file of labelled pairs."""

from pathlib import Path
from typing import NamedTuple

from blockboost.records.batch import SEPARATOR, find_column
from blockboost_worker.files.records import Columns, RecordFile

_VERDICTS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class LabelledPairs(NamedTuple):
    """Pairs of ids, or of identities where the file names sources or scopes."""

    matches: list[tuple[str, str]]
    non_matches: list[tuple[str, str]]


def read_labels(path: Path) -> LabelledPairs:
    """Reads `left` and `right`, or a file's only two columns. A `match` or `label` column may say no."""
    file, labels = RecordFile(path), LabelledPairs([], [])
    sides = [find_column("left", file.names), find_column("right", file.names)]
    if None in sides:
        if len(file.names) != 2:
            raise file.input.error("it needs pairs of ids, in columns called left and right")
        sides = list(file.names)
    for columns in file.columns():
        left, right = (
            _names(columns, str(name), side) for name, side in zip(sides, ("left", "right"), strict=True)
        )
        verdicts = _texts(columns, "match") or _texts(columns, "label") or ["true"] * len(left)
        for pair, verdict in zip(zip(left, right, strict=True), verdicts, strict=True):
            if verdict and verdict.lower() not in _VERDICTS:
                raise file.input.error(f"a label must be true or false, not {verdict!r}")
            if verdict:
                (labels.matches if _VERDICTS[verdict.lower()] else labels.non_matches).append(pair)
    return labels


def _names(columns: Columns, id_column: str, side: str) -> list[str]:
    ids = _texts(columns, id_column)
    scopes, sources = _texts(columns, "scope"), _texts(columns, f"{side}_source")
    if not scopes and not sources:
        return ids
    blank = [""] * len(ids)
    return [SEPARATOR.join(parts) for parts in zip(scopes or blank, sources or blank, ids, strict=True)]


def _texts(columns: Columns, name: str) -> list[str]:
    found = find_column(name, columns)
    return [(text or "").strip() for text in columns[found].to_pylist()] if found else []
