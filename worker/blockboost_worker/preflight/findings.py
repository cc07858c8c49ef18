"""One line of the preflight's report."""

from enum import StrEnum
from typing import NamedTuple

from blockboost_worker.runtime.logs import printable


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"
    DETAIL = ""


class Finding(NamedTuple):
    level: Level
    text: str

    def __str__(self) -> str:
        return f"{self.level:<6}{printable(self.text)}"
