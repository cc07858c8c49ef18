"""How a file of records is read."""

import codecs
from pathlib import Path
from typing import ClassVar

from pydantic import Field, field_validator

from blockboost_worker.settings.base import BaseSettings, TrainingSettings

RECORDS_HELP = "A CSV, TSV, JSON Lines or Parquet file, compressed or not."
LABELS_HELP = "Known pairs to learn from, in columns left and right; a column match may say false."


class FileSettings(BaseSettings):
    id: str | None = Field(
        default=None,
        description="The column of unique ids. Default: `id` if there is one, else rows are numbered.",
    )
    link: str | None = Field(
        default=None, description="The column that names each record's source; only different sources pair."
    )
    scope: str | None = Field(
        default=None, description="A column such as the tenant; records in different scopes never pair."
    )
    encoding: str | None = Field(
        default=None, description="The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252."
    )
    separator: str | None = Field(
        default=None, description="The character between a CSV file's cells, if it is not found by itself."
    )
    header_line: int | None = Field(
        default=None, ge=0, description="The line that holds a CSV file's column names, or 0 if none does."
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"there is no encoding called {name}") from None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = "\t" if text in ("tab", "\\t") else text
        if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n'):
            raise ValueError("give one ASCII character, or `tab`")
        return text


class FileModelSettings(TrainingSettings, FileSettings):
    """For commands that run a file through a model, and train one first if none is named."""

    positional: ClassVar[tuple[str, ...]] = ("records",)

    records: Path = Field(description=RECORDS_HELP)
    model: Path | None = Field(None, description="A model from `train`. Without one, it is trained first.")
