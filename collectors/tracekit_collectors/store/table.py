"""A Delta table whose rows arrive in numbered batches, and stay in that order.

The files are written here, not by deltalake, so that they carry Bloom filters, and so that the log's
statistics hold numbers alone and never a user's text.
"""

import json
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Transaction
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction

from tracekit_collectors.store.columns import extremes
from tracekit_collectors.store.layout import Layout, read_in_pieces, row_groups
from tracekit_collectors.store.place import Place

GRACE_HOURS = 1
"""How long the log remembers a replaced file, and S3 keeps it for its readers."""

_SETTINGS = {
    "delta.checkpointInterval": "20",
    "delta.logRetentionDuration": f"interval {GRACE_HOURS} hours",
    "delta.deletedFileRetentionDuration": f"interval {GRACE_HOURS} hours",
}

CommitKind = Literal["batch", "rewrite"]


@dataclass(frozen=True)
class DataFile:
    name: str
    size: int
    rows: int
    least: dict[str, int]
    greatest: dict[str, int]


class Table:
    """As it was when this object was made. A commit raises CommitFailedError if a rival's came first."""

    def __init__(self, place: Place, layout: Layout) -> None:
        self.place, self.layout = place, layout
        self._uri = f"{place.uri}/{layout.name}"
        self._delta: DeltaTable | None = None
        if not place.is_local or (place.home / layout.name / "_delta_log").is_dir():
            with suppress(TableNotFoundError):
                self._delta = self._load()

    @classmethod
    def for_writing(cls, place: Place, layout: Layout) -> "Table":
        table = cls(place, layout)
        if table._delta is None:
            place.create()
            with suppress(DeltaError):  # another writer made it meanwhile; any other fault shows below
                settings = _SETTINGS | {"delta.dataSkippingStatsColumns": ",".join(layout.ranged)}
                DeltaTable.create(
                    table._uri, layout.schema, configuration=settings, storage_options=place.delta_options
                )
            table._delta = table._load()
        return table

    @cached_property
    def files(self) -> list[DataFile]:
        """Oldest first. No two share a batch."""
        actions = pa.table(self._delta.get_add_actions(flatten=True)).to_pylist() if self._delta else []
        files = [
            DataFile(
                action["path"],
                action["size_bytes"],
                action["num_records"],
                {name: action[f"min.{name}"] for name in self.layout.ranged},
                {name: action[f"max.{name}"] for name in self.layout.ranged},
            )
            for action in actions
        ]
        return sorted(files, key=lambda file: file.least["batch"])

    @cached_property
    def last_batch(self) -> int:
        return self._count("batch")

    def path(self, file: DataFile) -> str:
        return self.place.path(self.layout.name, file.name)

    def scan(
        self,
        files: Iterable[DataFile],
        columns: Sequence[str] | None = None,
        batches: Collection[int] | None = None,
    ) -> Iterator[pa.Table]:
        """Piece by piece; with `batches`, only the row groups that may hold one of them."""
        for parquet, group in self._groups_with(files, batches):
            yield from read_in_pieces(parquet, group, columns)

    def select(
        self, trace_ids: Collection[str], batches: Collection[int], columns: Sequence[str] | None = None
    ) -> pa.Table:
        """The rows of these traces, which are known to lie in these batches."""
        wanted = pa.array(list(trace_ids), pa.string())
        parts: list[pa.Table] = []
        for parquet, group in self._groups_with(self.files, batches):
            ids = parquet.read_row_group(group, ["trace_id"], use_threads=False)["trace_id"]
            missing = len(ids.filter(pc.is_in(ids, wanted)))
            pieces = read_in_pieces(parquet, group, columns)
            while missing:
                piece = next(pieces)
                parts.append(piece.filter(pc.is_in(piece["trace_id"], wanted)))
                missing -= len(parts[-1])
        return self.joined(parts, columns)

    def joined(self, parts: Iterable[pa.Table], columns: Sequence[str] | None = None) -> pa.Table:
        empty = self.layout.schema.empty_table()
        return pa.concat_tables([empty.select(list(columns)) if columns else empty, *parts])

    def write(self, parts: Iterable[pa.Table]) -> DataFile | None:
        """A new file, which is no part of the table until it is committed. None if there are no rows."""
        layout, name = self.layout, f"{uuid.uuid4().hex}.parquet"
        path = self.place.path(layout.name, name)
        rows, ranges = 0, []
        with self.place.writing(path) as stream:
            with layout.writer(stream) as writer:
                for group in row_groups(parts):
                    writer.write_table(layout.with_fresh_dictionaries(group), len(group))
                    rows += len(group)
                    ranges.append({name: extremes(group[name]) for name in layout.ranged})
                    del group  # else it is held while the next one is gathered
            size = stream.tell()
        if not rows:
            self.place.filesystem.delete_file(path)
            return None
        least = {name: min(group[name][0] for group in ranges) for name in layout.ranged}
        greatest = {name: max(group[name][1] for group in ranges) for name in layout.ranged}
        return DataFile(name, size, rows, least, greatest)

    def append(self, parts: Iterable[pa.Table], batch: int) -> None:
        self._commit("batch", batch, self.write(parts), [], data_change=True)

    def replace(self, old: Sequence[DataFile], new: DataFile | None, *, data_change: bool) -> None:
        self._commit("rewrite", self._count("rewrite") + 1, new, old, data_change)

    def vacuum(self, hours: int, *, orphans: bool) -> None:
        """Deletes the files that were replaced this long ago; with `orphans`, those never committed too."""
        if self._delta:
            self._delta.vacuum(hours, dry_run=False, enforce_retention_duration=False, full=orphans)

    def _groups_with(
        self, files: Iterable[DataFile], batches: Collection[int] | None
    ) -> Iterator[tuple[pq.ParquetFile, int]]:
        position = self.layout.schema.get_field_index("batch")
        for file in files:
            if not _holds(file.least["batch"], file.greatest["batch"], batches):
                continue
            with self._open(file) as parquet:
                for group in range(parquet.num_row_groups):
                    bounds: Any = parquet.metadata.row_group(group).column(position).statistics
                    if _holds(bounds.min, bounds.max, batches):
                        yield parquet, group

    def _open(self, file: DataFile) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.path(file), filesystem=self.place.filesystem, read_dictionary=self.layout.shared
        )

    def _load(self) -> DeltaTable:
        return DeltaTable(self._uri, storage_options=self.place.delta_options)

    def _count(self, kind: CommitKind) -> int:
        return (self._delta and self._delta.transaction_version(f"tracekit-{kind}")) or 0

    def _commit(
        self,
        kind: CommitKind,
        number: int,
        new: DataFile | None,
        removed: Sequence[DataFile],
        data_change: bool,
    ) -> None:
        """Each kind is counted, and two that take the same number conflict."""
        assert self._delta, "a table with files, or one opened for writing"
        now = time.time_ns() // 10**6
        actions: list[AddAction | RemoveAction] = [
            RemoveAction(old.name, data_change, now, old.size, {}) for old in removed
        ]
        if new:
            actions.append(AddAction(new.name, new.size, {}, now, data_change, _statistics(new)))
        properties = CommitProperties(app_transactions=[Transaction(f"tracekit-{kind}", number)])
        self._delta.create_write_transaction(
            actions, "append", self._delta.schema(), commit_properties=properties
        )


def _holds(least: int, greatest: int, batches: Collection[int] | None) -> bool:
    return batches is None or any(least <= batch <= greatest for batch in batches)


def _statistics(file: DataFile) -> str:
    return json.dumps({"numRecords": file.rows, "minValues": file.least, "maxValues": file.greatest})
