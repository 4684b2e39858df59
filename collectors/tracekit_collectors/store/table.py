"""A Delta table whose rows arrive in numbered batches, and stay in that order.

The files are written here, not by deltalake, so that they carry Bloom filters, and so that the log's
statistics hold numbers alone and never a user's text.

A file is deleted only if a writer has marked it as replaced. That the log does not list a file proves
nothing, since the log may be damaged.
"""

import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake.exceptions import CommitFailedError

from tracekit_collectors.store.columns import extremes
from tracekit_collectors.store.delta_log import DataFile, DeltaLog
from tracekit_collectors.store.place import Place, reading_file
from tracekit_collectors.store.recordings import with_references, with_values
from tracekit_collectors.store.span_table import where

T = TypeVar("T")

REPLACED = ".replaced"
"""An empty file with this suffix marks the data file of the same name as replaced."""

_PER_FILE: WeakKeyDictionary[Place, dict[object, dict[str, Any]]] = WeakKeyDictionary()
"""What has been worked out from each file. A file never changes, so this never goes out of date."""


class Table(DeltaLog):
    """The files that a log lists, as they were when this object was made."""

    def path(self, file: DataFile) -> str:
        return self.place.path(self.layout.name, file.name)

    def per_file(self, work_out: Callable[["Table", DataFile], T]) -> list[T]:
        """Gives the function's result for each file, and calls it only for those that are new."""
        results = _PER_FILE.setdefault(self.place, {})
        known = results.get((self.layout.name, work_out), {})
        results[self.layout.name, work_out] = current = {
            file.name: known[file.name] if file.name in known else work_out(self, file) for file in self.files
        }
        return list(current.values())

    def narrow_to(self, batches: Collection[int]) -> None:
        """Makes this object forget the files that hold none of these batches."""
        self.files = _holding(self.files, batches)

    def uncompressed_size(self, file: DataFile) -> int:
        with self._open(file) as parquet:
            return sum(parquet.metadata.row_group(n).total_byte_size for n in range(parquet.num_row_groups))

    def scan(
        self,
        files: Iterable[DataFile],
        columns: Sequence[str] | None = None,
        batches: Collection[int] | None = None,
    ) -> Iterator[pa.Table]:
        """Reads rows as they are stored, in pieces. `batches` skips the row groups that hold none of them."""
        for file in _holding(files, batches):
            with self._open(file) as parquet:
                for group in _groups_with(parquet, batches):
                    yield from self.layout.read(parquet, group, columns)

    def select(
        self, trace_ids: Collection[str], batches: Collection[int], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """Reads the rows of these traces, which are known to lie in these batches."""
        return self.joined(self.pieces(trace_ids, batches, columns), columns)

    def pieces(
        self, trace_ids: Collection[str], batches: Collection[int], columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """Gives the same rows as `select`, a few at a time."""
        wanted = pa.array(list(trace_ids), pa.string())
        for file in _holding(self.files if trace_ids else (), batches):
            with self._open(file) as parquet:
                for group in _groups_with(parquet, batches):
                    ids = parquet.read_row_group(group, ["trace_id"], use_threads=False)["trace_id"]
                    missing = len(ids.filter(pc.is_in(ids, wanted)))
                    pieces = self.layout.read(parquet, group, columns)
                    while missing:
                        piece = next(pieces)
                        piece = where(piece, pc.is_in(piece["trace_id"], wanted))
                        missing -= len(piece)
                        yield with_values(self.place, self.layout, piece)

    def joined(self, parts: Iterable[pa.Table], columns: Sequence[str] | None = None) -> pa.Table:
        schema = self.layout.schema
        empty = pa.Table.from_batches([], pa.schema(map(schema.field, columns)) if columns else schema)
        return pa.concat_tables([empty, *parts])

    def write(self, parts: Iterable[pa.Table]) -> DataFile | None:
        """Writes a file, which is no part of the table until it is committed. No rows make no file."""
        layout, name = self.layout, f"{self.layout.fingerprint}{secrets.token_hex(12)}.parquet"
        groups = layout.row_groups(
            parts if self.place.in_memory else with_references(self.place, layout, parts)
        )
        if (group := next(groups, None)) is None:
            return None
        rows, ranges, memory = 0, [], pa.BufferOutputStream() if self.place.in_memory else None
        with ExitStack() as opened:
            stream = memory or opened.enter_context(self.place.writing(self.place.path(layout.name, name)))
            with layout.writer(stream, group) as writer:
                while group is not None:
                    writer.write_table(group, len(group))
                    rows += len(group)
                    ranges.append({name: extremes(group[name]) for name in layout.ranged})
                    del group  # It would be held while the next one is gathered.
                    group = next(groups, None)
            size = stream.tell()
        least = {name: min(group[name][0] for group in ranges) for name in layout.ranged}
        greatest = {name: max(group[name][1] for group in ranges) for name in layout.ranged}
        return DataFile(name, size, rows, least, greatest, memory.getvalue() if memory else None)

    def append(self, parts: Iterable[pa.Table], batch: int) -> None:
        new = list(filter(None, [self.write(parts)]))
        try:
            self.add(new, batch)
        except CommitFailedError:
            self.mark_replaced(file.name for file in new)
            raise

    def replace(self, old: Sequence[DataFile], new: DataFile | None, *, data_change: bool) -> None:
        self.mark_replaced(file.name for file in old)
        self._commit("rewrite", self._next_rewrite(), [new] if new else [], old, data_change)

    def mark_replaced(self, names: Iterable[str]) -> None:
        """Allows these files to be deleted once the log no longer lists them."""
        for name in names:
            self.place.filesystem.open_output_stream(
                self.place.path(self.layout.name, name + REPLACED)
            ).close()

    def delete_replaced(self, older_than_hours: float = 0) -> None:
        listed, cutoff = {file.name for file in self.files}, time.time_ns() - older_than_hours * 3600e9
        for name, mark in self.place.entries(self.layout.name).items():
            if name.endswith(REPLACED) and (not older_than_hours or (mark.mtime_ns or 0) < cutoff):
                if name.removesuffix(REPLACED) not in listed:
                    self.place.delete(mark.path.removesuffix(REPLACED))
                self.place.delete(mark.path)

    @contextmanager
    def _open(self, file: DataFile) -> Iterator[pq.ParquetFile]:
        path = self.path(file)
        with (
            reading_file(path),
            pa.BufferReader(file.content)
            if file.content
            else self.place.filesystem.open_input_file(path) as source,
        ):
            yield pq.ParquetFile(source, read_dictionary=self.layout.shared, page_checksum_verification=True)


def _holding(files: Iterable[DataFile], batches: Collection[int] | None) -> list[DataFile]:
    return [file for file in files if _holds(file.least["batch"], file.greatest["batch"], batches)]


def _groups_with(parquet: pq.ParquetFile, batches: Collection[int] | None) -> Iterator[int]:
    for group in range(parquet.num_row_groups):
        bounds: Any = parquet.metadata.row_group(group).column(0).statistics  # `batch` is the first column.
        if _holds(bounds.min, bounds.max, batches):
            yield group


def _holds(least: int, greatest: int, batches: Collection[int] | None) -> bool:
    return batches is None or any(least <= batch <= greatest for batch in batches)
