"""One line of the preflight's report."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"
    DETAIL = ""


class Finding(NamedTuple):
    level: Level
    text: str

    def __str__(self) -> str:
        # Field names come from messages, and must not steer the terminal.
        text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in self.text)
        return f"{self.level:<6}{text}"
