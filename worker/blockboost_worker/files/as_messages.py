"""A file's records as Kafka messages."""

from collections.abc import Iterator

import msgspec

from blockboost_worker.files.records import RecordFile


def messages(file: RecordFile) -> Iterator[tuple[str, bytes]]:
    """Each record's key and JSON value. Numbered rows carry their number as `id`."""
    done = 0
    for columns in file.columns():
        ids = file.to_records(columns, done, len(next(iter(columns.values()), ()))).ids.to_pylist()
        values = {name: column.to_pylist() for name, column in columns.items()} | {
            file.id_column or "id": ids
        }
        for key, row in zip(ids, zip(*values.values(), strict=True), strict=True):
            yield key, msgspec.json.encode(dict(zip(values, row, strict=True)))
        done += len(ids)
