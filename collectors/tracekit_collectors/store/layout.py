"""How a table's rows lie in its Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from tracekit_collectors.decoding.records import only_used

_ROW_GROUP_BYTES = 24 * 2**20
_WHOLE_ROWS_AT_ONCE = 512
"""Reading a row group in one go takes eight times its size in memory."""


@dataclass(frozen=True)
class Layout:
    name: str
    schema: pa.Schema
    ranged: Sequence[str]
    """The integer columns whose least and greatest values the log holds for each file."""
    repetitive: Sequence[str]
    """The columns with few different values, which get a dictionary in the files."""

    @property
    def shared(self) -> list[str]:
        """The columns that have a dictionary in memory too."""
        return [field.name for field in self.schema if pa.types.is_dictionary(field.type)]

    def writer(self, stream: pa.NativeFile) -> pq.ParquetWriter:
        return pq.ParquetWriter(
            stream,
            self.schema,
            compression="zstd",
            use_dictionary=list(self.repetitive),  # type: ignore[arg-type]
            write_statistics=[*self.ranged, "start_time"],
            bloom_filter_options={"trace_id": {"ndv": 8192, "fpp": 0.001}},
            store_schema=False,
        )

    def with_fresh_dictionaries(self, rows: pa.Table) -> pa.Table:
        """One for each column, with only the values in use. Else those of an erased row would be written."""
        for name in self.shared:
            fresh = only_used(rows[name].unify_dictionaries().combine_chunks())
            rows = rows.set_column(rows.schema.get_field_index(name), name, fresh)
        return rows


def read_in_pieces(parquet: pq.ParquetFile, group: int, columns: Sequence[str] | None) -> Iterator[pa.Table]:
    """One row group. With `columns`, it is one piece."""
    if columns:
        yield parquet.read_row_group(group, list(columns), use_threads=False)
        return
    for piece in parquet.iter_batches(_WHOLE_ROWS_AT_ONCE, [group], use_threads=False):
        yield pa.Table.from_batches([piece])


def row_groups(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    size = 0
    for part in filter(len, parts):
        waiting.append(part)
        size += part.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
