"""A table's Delta log: which files it lists, how many batches it counts, and commits to it."""

import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Schema, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction

from tracekit_collectors.core.store_format import StoreDamaged
from tracekit_collectors.store.layout import Layout
from tracekit_collectors.store.place import Place

GRACE_HOURS = 1
"""How long the log remembers a replaced file, and S3 keeps it for its readers."""
LOG = "_delta_log"
DATA_FILE = re.compile(r"[0-9a-f]{32}\.parquet")

_CHECKPOINT_INTERVAL = 20
_STATISTICS = "delta.dataSkippingStatsColumns"
_SETTINGS = {
    "delta.checkpointInterval": str(_CHECKPOINT_INTERVAL),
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
    content: pa.Buffer | None = None
    """The bytes of a file that exists only in memory."""


@dataclass(frozen=True)
class _Snapshot:
    version: int | None = None
    """None if there is no table."""
    files: list[DataFile] = field(default_factory=list)
    last_batch: int = 0
    missing_columns: frozenset[str] = frozenset()
    """The columns of the layout that the log's schema lacks, or lacks a field of."""
    stamp: object = None
    """Tells the latest commit's file from one that has taken its place."""
    spare: list[DeltaTable] = field(default_factory=list)
    """The object of the last commit, while nobody uses it. Catching it up halves the time of the next."""


_SNAPSHOTS: WeakKeyDictionary[Place, dict[str, _Snapshot]] = WeakKeyDictionary()
"""Loading a log takes longer than most reads, so of a local one only the new commits are read."""


class DeltaLog:
    """A log as it was when this object was made. A commit that a rival beat raises CommitFailedError."""

    def __init__(self, place: Place, layout: Layout) -> None:
        self.place, self.layout = place, layout
        self._uri = f"{place.uri}/{layout.name}"
        self._delta: DeltaTable | None = None
        snapshots = _SNAPSHOTS.setdefault(place, {})
        snapshot = snapshots.get(layout.name)
        if not (snapshot and place.in_memory):
            snapshot = snapshots[layout.name] = (snapshot and self._advanced(snapshot)) or self._load()
        self._snapshot = snapshot
        self.last_batch = snapshot.last_batch
        self.files = snapshot.files
        """Oldest first. No two share a batch."""

    @classmethod
    def for_writing(cls, place: Place, layout: Layout) -> Self:
        """Makes the table if there is none, and adds the columns that an older one lacks."""
        table = cls(place, layout)
        if place.in_memory:
            return table
        if table._snapshot.version is None:
            place.create()
            cls.create(place, layout)
        elif table._snapshot.missing_columns:
            table._add_missing_columns()
        else:
            return table
        return cls(place, layout)

    @staticmethod
    def create(place: Place, layout: Layout) -> None:
        uri, settings = f"{place.uri}/{layout.name}", _SETTINGS | {_STATISTICS: ",".join(layout.ranged)}
        try:
            DeltaTable.create(uri, layout.schema, configuration=settings, storage_options=place.delta_options)
        except DeltaError:
            if not place.entries(f"{layout.name}/{LOG}"):  # Otherwise another writer made it meanwhile.
                raise

    def add(self, files: Sequence[DataFile], batch: int) -> None:
        """Commits files that are written already, and counts the batches up to this one."""
        if self.place.in_memory:
            grown = replace(self._snapshot, files=[*self.files, *files], last_batch=batch)
            _SNAPSHOTS[self.place][self.layout.name] = grown
        else:
            self._commit("batch", batch, files, [], data_change=True)

    def unlist(self, file: DataFile) -> None:
        """Takes a damaged file out of the table, without allowing it to be deleted."""
        self._commit("rewrite", self._next_rewrite(), [], [file], data_change=True)

    def _load(self, is_second_look: bool = False) -> _Snapshot:
        place, name = self.place, self.layout.name
        try:
            if not place.is_local or (place.home / name / LOG).is_dir():
                with suppress(TableNotFoundError):
                    return self._read_log(DeltaTable(self._uri, storage_options=place.delta_options))
        except PermissionError:
            raise
        except Exception as error:  # deltalake raises many kinds, a plain Exception among them.
            place.entries(name)  # If the store cannot be reached at all, this says so.
            raise StoreDamaged(f"The log {self._uri}/{LOG} cannot be read: {str(error).strip()}") from error
        if not any(map(DATA_FILE.fullmatch, place.entries(name))):
            return _Snapshot()
        if is_second_look:
            raise StoreDamaged(f"{self._uri} has data files, but its log {LOG} is missing")
        return self._load(is_second_look=True)  # A writer may have made the table just now.

    def _read_log(self, delta: DeltaTable) -> _Snapshot:
        self._delta, ranged, version = delta, self.layout.ranged, delta.version()
        files = [
            DataFile(
                action["path"],
                action["size_bytes"],
                action["num_records"],
                {name: action.get(f"min.{name}") or 0 for name in ranged},
                {name: action.get(f"max.{name}") or 0 for name in ranged},
            )
            for action in pa.table(delta.get_add_actions(flatten=True)).to_pylist()
        ]
        stamp = None
        for recent in (
            range(max(0, version - _CHECKPOINT_INTERVAL), version + 1) if self.place.is_local else ()
        ):
            if (stamp := self._stamp(recent)) and not stamp[0]:  # deltalake takes it for a commit of nothing.
                raise ValueError(f"its commit {recent} is empty")
        last_batch = delta.transaction_version("tracekit-batch") or 0
        known, wanted = (
            json.loads(each.to_json()) for each in (delta.schema(), Schema.from_arrow(self.layout.schema))
        )
        missing = frozenset(path[0] for path in _field_paths(wanted) - _field_paths(known))
        return _Snapshot(version, sorted(files, key=_first_batch), last_batch, missing, stamp)

    def _advanced(self, snapshot: _Snapshot) -> _Snapshot | None:
        """Applies the commits since a snapshot. None if the log needs to be loaded whole."""
        if (
            (version := snapshot.version) is None
            or not snapshot.stamp
            or snapshot.stamp != self._stamp(version)
        ):
            return None
        while stamp := self._stamp(version + 1):
            version += 1
            try:
                actions = list(map(json.loads, self._commit_file(version).read_bytes().splitlines()))
                [count] = [action["txn"] for action in actions if "txn" in action]
                removed = {action["remove"]["path"] for action in actions if "remove" in action}
                files = [_added_file(action["add"], self.layout) for action in actions if "add" in action]
            except (OSError, ValueError, LookupError, TypeError):  # It is damaged, or of another kind.
                return None
            files += (file for file in snapshot.files if file.name not in removed)
            last_batch = count["version"] if count["appId"] == "tracekit-batch" else snapshot.last_batch
            files.sort(key=_first_batch)
            snapshot = replace(snapshot, version=version, files=files, last_batch=last_batch, stamp=stamp)
        return snapshot

    def _commit_file(self, version: int) -> Path:
        return Path(self.place.path(self.layout.name, LOG, f"{version:020}.json"))

    def _stamp(self, version: int) -> tuple[int, int, int] | None:
        try:
            found = self._commit_file(version).stat()
        except FileNotFoundError:
            return None
        return found.st_size, found.st_ino, found.st_mtime_ns

    def _add_missing_columns(self) -> None:
        """Tells other engines of the columns and fields that this version writes."""
        delta, fields = self._as_opened(), Schema.from_arrow(self.layout.schema).fields
        with suppress(CommitFailedError):  # A rival came first, and the next writer looks again.
            delta.alter.set_table_properties({_STATISTICS: ",".join(self.layout.ranged)})
            delta.alter.add_columns([each for each in fields if each.name in self._snapshot.missing_columns])

    def _as_opened(self) -> DeltaTable:
        """A commit starts from the version that this object shows, so that a rival's conflicts with it."""
        version = self._snapshot.version
        assert version is not None, "a table with files, or one opened for writing"
        if self._delta is None:
            with suppress(IndexError):
                spare = self._snapshot.spare.pop()
                # The commits before the latest checkpoint may have been deleted.
                if 0 <= version - spare.version() <= (version + 1) % _CHECKPOINT_INTERVAL:
                    spare.load_as_version(version)
                    self._delta = spare
        self._delta = self._delta or DeltaTable(self._uri, version, self.place.delta_options)
        return self._delta

    def _next_rewrite(self) -> int:
        return (self._as_opened().transaction_version("tracekit-rewrite") or 0) + 1

    def _commit(
        self,
        kind: CommitKind,
        number: int,
        added: Sequence[DataFile],
        removed: Sequence[DataFile],
        data_change: bool,
    ) -> None:
        """Each kind is counted, and two that take the same number conflict."""
        delta, now = self._as_opened(), time.time_ns() // 10**6
        actions: list[AddAction | RemoveAction] = [
            *(RemoveAction(old.name, data_change, now, old.size, {}) for old in removed),
            *(AddAction(new.name, new.size, {}, now, data_change, _statistics(new)) for new in added),
        ]
        properties = CommitProperties(app_transactions=[Transaction(f"tracekit-{kind}", number)])
        delta.create_write_transaction(actions, "append", delta.schema(), commit_properties=properties)
        self._delta, self._snapshot.spare[:] = None, [delta]


def _first_batch(file: DataFile) -> int:
    return file.least["batch"]


def _added_file(add: dict[str, Any], layout: Layout) -> DataFile:
    statistics = json.loads(add["stats"])
    least, greatest = (
        {name: statistics[end][name] for name in layout.ranged} for end in ("minValues", "maxValues")
    )
    return DataFile(add["path"], add["size"], statistics["numRecords"], least, greatest)


def _field_paths(kind: Any) -> set[tuple[str, ...]]:
    """Lists the fields of a Delta type, nested ones included, each as the names that lead to it."""
    if isinstance(kind, str):
        return set()
    if "elementType" in kind:
        return _field_paths(kind["elementType"])
    return {(each["name"], *rest) for each in kind["fields"] for rest in {(), *_field_paths(each["type"])}}


def _statistics(file: DataFile) -> str:
    return json.dumps({"numRecords": file.rows, "minValues": file.least, "maxValues": file.greatest})
