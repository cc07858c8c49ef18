"""Parquet, a batch at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from blockboost_worker.files.input_file import InputFile

_BATCH_ROWS = 20_000


def read_parquet(source: InputFile) -> Iterator[pa.Table]:
    with source.open() as (stream, file):
        try:
            # Parquet is read from its end, so a compressed copy must be unpacked first.
            reader = pq.ParquetFile(pa.BufferReader(stream.read()) if source.compression else file)
            # pandas saves its index too. Row numbers are no data, but times are.
            names = [
                field.name
                for field in reader.schema_arrow
                if not (field.name.startswith("__index_level_") and pa.types.is_integer(field.type))
            ]
            yield reader.schema_arrow.empty_table().select(names)  # so that a file with no rows has its types
            done = 0
            for batch in reader.iter_batches(_BATCH_ROWS, use_threads=False):
                done += batch.num_rows
                source.share_read = done / reader.metadata.num_rows
                yield pa.Table.from_batches([batch]).select(names)
        except pa.ArrowException as error:
            raise source.error(f"not a readable Parquet file ({error})") from None
