"""`blockboost explain`: what a model uses, or why two records did or did not pair."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from blockboost_worker.settings.files import FileSettings

if TYPE_CHECKING:
    from blockboost import Records
    from blockboost_worker.files.records import RecordFile


class Settings(FileSettings):
    positional: ClassVar[tuple[str, ...]] = ("model", "records", "left_id", "right_id")

    model: Path = Field(description="A model from `train`.")
    records: Path | None = Field(None, description="The file that holds the two records.")
    left_id: str | None = Field(None, description="One record's id, or SOURCE:ID or SCOPE:ID if ids repeat.")
    right_id: str | None = Field(None, description="The other record's id.")

    @model_validator(mode="after")
    def _all_or_none(self) -> Self:
        if len({part is None for part in (self.records, self.left_id, self.right_id)}) > 1:
            raise ValueError("to explain a pair, give RECORDS, LEFT_ID and RIGHT_ID")
        if self.left_id is not None and self.left_id == self.right_id:
            raise ValueError("give two different ids")
        return self


def run(settings: Settings) -> None:
    from blockboost import Model
    from blockboost_worker.display.models import show_bounds, show_model, show_substrings
    from blockboost_worker.display.pairs import show_pair
    from blockboost_worker.display.terminal import console
    from blockboost_worker.files.modelling import fit_to_file
    from blockboost_worker.files.records import RecordFile

    model, out = Model.load(settings.model), console()
    if settings.records is None:
        for show in (show_model, show_substrings, show_bounds):
            show(out, model)
    else:
        file = RecordFile(settings.records, settings)
        fit_to_file(model, file, settings)
        show_pair(out, model, *_find(file, [str(settings.left_id), str(settings.right_id)]))


def _find(file: "RecordFile", names: list[str]) -> list["Records"]:
    import pyarrow as pa
    import pyarrow.compute as pc

    from blockboost.records.batch import SEPARATOR

    endings = pa.array([name.split(":", parts)[-1] for name in names for parts in range(3)])
    found: dict[str, dict[str, Records]] = {name: {} for name in names}
    for batch in file.batches():
        candidates = batch.take(pc.is_in(batch.ids, endings))
        for row, identity in enumerate(candidates.identities().to_pylist()):
            scope, source, id = identity.split(SEPARATOR, 2)
            for name in found.keys() & {id, f"{source}:{id}", f"{scope}:{id}", f"{scope}:{source}:{id}"}:
                found[name][identity] = candidates.take([row])
    for name, records in found.items():
        if not records:
            raise file.input.error(f"no record has the id {name}")
        if len(records) > 1:
            raise file.input.error(
                f"{len(records)} records have the id {name}; write SOURCE:ID or SCOPE:SOURCE:ID"
            )
    return [record for records in found.values() for record in records.values()]
