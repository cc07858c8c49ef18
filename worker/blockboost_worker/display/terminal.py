"""Tables for the terminal. Users' text is never read as markup or as an escape sequence."""

import re
import sys
from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from blockboost import Records

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MAX_VALUE_LENGTH = 120
_WIDTH_OFF_TERMINAL = 120
_EVIDENCE_STYLES = {"agrees": "green", "differs": "yellow", "missing": "dim"}


def console() -> Console:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    return Console(
        highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else _WIDTH_OFF_TERMINAL
    )


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROLS.sub(" ", text), style)


def heading(text: str) -> Text:
    return Text("\n") + plain(text, "bold")


def table(*columns: str, numbers: tuple[int, ...] = ()) -> Table:
    """`numbers` gives the columns that are aligned to the right."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="cyan", show_header=any(columns))
    for position, name in enumerate(columns):
        result.add_column(plain(name), justify="right" if position in numbers else "left", overflow="fold")
    return result


def facts(values: Mapping[str, str]) -> Table:
    result = table("", "")
    for name, value in values.items():
        result.add_row(plain(name, "cyan"), plain(value))
    return result


def side_by_side(
    left: Records, right: Records, evidence: Mapping[str, str], distances: Mapping[str, str] | None = None
) -> Table:
    """Two single records, a field per row, with what each field says about them."""
    ids = [f"id {records.ids[0].as_py()}" for records in (left, right)]
    result = table("field", *ids, "evidence", *["distance"] * bool(distances), numbers=(4,))
    for field, said in evidence.items():
        cells = [
            plain(text, _EVIDENCE_STYLES[said]) for text in (_value(left, field), _value(right, field), said)
        ]
        result.add_row(plain(field), *cells, *([distances[field]] if distances else []))
    return result


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def _value(records: Records, field: str) -> str:
    column = records.column(field)
    text = "" if column is None else column[0].as_py() or ""
    return text if len(text) <= _MAX_VALUE_LENGTH else text[:_MAX_VALUE_LENGTH] + "…"
