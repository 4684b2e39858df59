"""How a table's rows lie in its Parquet files."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tracekit_collectors.decoding.records import only_used

_ROW_GROUP_BYTES = 24 * 2**20
_LARGE_ROW_BYTES = 16 * 2**10
_LARGE_ROWS_GROUP_BYTES = 4 * 2**20
_ROWS_IN_A_PIECE = 512
"""Reading a row group in one go takes eight times its size in memory."""


@dataclass(frozen=True)
class Layout:
    name: str
    schema: pa.Schema
    ranged: Sequence[str]
    """The integer columns whose least and greatest values the log holds for each file."""
    repetitive: Sequence[str]
    """The columns with few different values, which get a dictionary in the files."""
    recorded: tuple[str, str]
    """The column, and the field in it, where a trial's row holds what playback gave it."""

    @property
    def shared(self) -> list[str]:
        """The columns that have a dictionary in memory too."""
        return [field.name for field in self.schema if pa.types.is_dictionary(field.type)]

    @cached_property
    def fingerprint(self) -> str:
        """Begins the name of each new file, so that a reader can tell which have all of today's fields."""
        described = ", ".join(f"{field.name} {field.type}" for field in self.schema)
        return hashlib.sha256(described.encode()).hexdigest()[:8]

    def writer(self, stream: pa.NativeFile, first_group: pa.Table) -> pq.ParquetWriter:
        # Large spans repeat a history. zstd finds that far back at level 3, and then takes half the time.
        is_large = _are_large_spans(first_group)
        return pq.ParquetWriter(
            stream,
            self.schema,
            compression="zstd",
            compression_level=3 if is_large else 1,
            data_page_size=_LARGE_ROWS_GROUP_BYTES if is_large else None,
            use_dictionary=list(self.repetitive),  # type: ignore[arg-type]
            write_statistics=[*self.ranged, "start_time"],
            bloom_filter_options={"trace_id": {"ndv": 8192, "fpp": 0.001}},
            write_page_checksum=True,
            store_schema=False,
        )

    def row_groups(self, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Cuts rows into row groups, each with dictionaries of only its own values.

        A dictionary that was passed on would still hold the values of an erased row.
        """
        for rows in gathered(parts):
            for group in _by_trace(rows):
                for name in self.shared:
                    fresh = only_used(group[name].unify_dictionaries().combine_chunks())
                    group = group.set_column(group.schema.get_field_index(name), name, fresh)
                yield group
            del rows, group  # They would be held while the next ones are gathered.

    def read(self, parquet: pq.ParquetFile, group: int, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        """Reads one row group in pieces. With `columns`, it is one piece."""
        if columns:
            yield self._with_later_fields(
                parquet.read_row_group(group, list(columns), use_threads=False), columns
            )
            return
        for piece in parquet.iter_batches(_ROWS_IN_A_PIECE, [group], use_threads=False):
            yield self._with_later_fields(pa.Table.from_batches([piece]), self.schema.names)

    def _with_later_fields(self, rows: pa.Table, columns: Sequence[str]) -> pa.Table:
        """A file lacks the columns and fields that were added after it was written. They read as null."""
        schema = pa.schema(map(self.schema.field, columns))
        if rows.schema == schema:
            return rows
        present = set(rows.column_names)
        filled: list[Any] = [
            rows[field.name].cast(field.type) if field.name in present else pa.nulls(len(rows), field.type)
            for field in schema
        ]
        return pa.table(filled, schema=schema)


def gathered(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Joins small parts into tables of a row group's size."""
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


def row_sizes(rows: pa.Table) -> NDArray[np.int64]:
    """Counts the bytes of text in each row."""
    sizes = [sum(map(_text_bytes, part.columns), np.zeros(len(part), np.int64)) for part in rows.to_batches()]
    return np.concatenate([np.zeros(0, np.int64), *sizes])


def _text_bytes(values: Any) -> Any:
    if pa.types.is_string(values.type):
        return np.diff(np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset))
    if pa.types.is_struct(values.type):
        return sum(map(_text_bytes, values.flatten()), np.zeros(len(values), np.int64))
    if pa.types.is_list(values.type) and len(items := values.flatten()):
        offsets = values.offsets.to_numpy()
        totals = np.concatenate([[0], np.cumsum(_text_bytes(items) + np.zeros(len(items), np.int64))])
        return np.diff(totals[offsets - offsets[0]])
    return 0


def _are_large_spans(rows: pa.Table) -> bool:
    return "span_id" in rows.column_names and rows.nbytes >= _LARGE_ROW_BYTES * len(rows)


def _by_trace(rows: pa.Table) -> Iterator[pa.Table]:
    """Sorts large spans by trace into small groups, so that reading one long run skips most of the others.

    The steps of a run repeat each other, so they also compress far better side by side.
    """
    if not _are_large_spans(rows):
        yield rows
        return
    order = pc.sort_indices(rows["trace_id"]).to_numpy().astype(np.int64)
    group_of = row_sizes(rows)[order].cumsum() // _LARGE_ROWS_GROUP_BYTES
    parts = rows.to_batches()
    starts = np.cumsum([0, *map(len, parts)])
    for positions in np.split(order, np.flatnonzero(np.diff(group_of)) + 1):
        # Taking from the table as a whole would first copy all of it into one piece, for each group.
        part_of = starts.searchsorted(positions, "right") - 1
        taken = [_taken(parts[n], positions[part_of == n] - starts[n]) for n in np.unique(part_of)]
        yield pa.Table.from_batches(taken)


def _taken(part: pa.RecordBatch, positions: Any) -> pa.RecordBatch:
    """Rows that are side by side already need no copy."""
    is_in_a_row = (np.diff(positions) == 1).all()
    return part.slice(positions[0], len(positions)) if is_in_a_row else part.take(positions)
