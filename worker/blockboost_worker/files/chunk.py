"""Some consecutive rows of a file."""

from dataclasses import dataclass

from blockboost.records.tables import Table


@dataclass(frozen=True)
class Chunk:
    table: Table
    """The rows with their nesting and their types."""
    json_lines: str | None = None
    """Their text, if they came as JSON Lines. It may also hold blank lines."""
