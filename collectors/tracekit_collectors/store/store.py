"""A store in a folder or on S3.

The modules that write are imported where they are needed, because a query needs no protobuf and a process
that only drains needs no DuckDB. None of them imports this one.
"""

import errno
import logging
import os
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from deltalake.exceptions import DeltaError

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.signals import Signal
from tracekit_collectors.core.spans import Span
from tracekit_collectors.core.store_format import StoreDamaged
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_collectors.core.views import View
from tracekit_collectors.ingest.inbox import Claim, Inbox
from tracekit_collectors.masking import Masker
from tracekit_collectors.store.bundles import bundle_folder
from tracekit_collectors.store.compaction import LAYOUTS, compact, sweep
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import IDENTITY, SPANS, Telemetry
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import (
    TRAJECTORIES,
    Deferred,
    current_rows,
    deferred_traces,
    find_spans,
    open_tables,
    read_trajectories,
)

if TYPE_CHECKING:
    import duckdb

    from tracekit_collectors.store.ingest import Batch

log = logging.getLogger(__name__)

_COMPACT_AT = 16
_BUNDLING_EVERY_S = 600

IsDue = Callable[[Deferred], bool]


class StoreUnusable(TracekitError):
    """The disk or the bucket refused."""


class DiskFull(StoreUnusable):
    pass


class Store:
    """Every read sees all that was added before it began. Reading creates nothing."""

    def __init__(self, location: str, masker: Masker | None = None) -> None:
        self.place = Place(location)
        self.inbox = Inbox(self.place.home, masker)
        self._next_bundling: dict[str, float] = {}

    def add(self, payload: bytes, signal: Signal = "traces") -> None:
        if self.place.is_local:
            self.place.check_format()
        self.inbox.put(payload, signal)

    def require_writable(self) -> None:
        """Raises now what saving would raise later, at the cost of one empty file."""
        with self.writing():
            probe = self.place.path(f".{uuid.uuid4().hex}.probe")
            with self.place.writing(probe):
                pass
            self.place.delete(probe)

    def drain(self) -> None:
        """Commits what is waiting in the inbox now."""
        with self.explained():
            waiting = set(self.inbox.waiting())
        while waiting:
            with self.writing(), self.inbox.claim(among=waiting) as claim:
                batch = self._ingest(self.place, claim) if claim else None
            # A collector's upkeep gets there first. Without one, this keeps small commits from adding up.
            if batch and batch.number % _COMPACT_AT == 0:
                with suppress(DiskFull, StoreDamaged):  # Neither stops the spans from being stored.
                    self.compact(2 * _COMPACT_AT)
            waiting = waiting.intersection(self.inbox.waiting()).difference(claim.unreadable)

    def finish_reading(self, is_due: IsDue = bool) -> None:
        """Brings trajectories up to date: after a crash between two commits, and where they were deferred."""
        with self.opened():
            spans, trajectories = open_tables(self.place)
            if trajectories.last_batch < spans.last_batch or any(map(is_due, deferred_traces(trajectories))):
                self.inbox.create()
                with self.writing(), self.inbox.lock():  # A drainer that is at work does its own batch.
                    self._finish_reading(self.place, is_due)

    def compact(self, at_least: int | None = None) -> int:
        """Merges small files once there are `at_least` of them, or else all. Returns how many it merged."""
        with self.opened():
            if not Table(self.place, SPANS).last_batch:
                return 0
        with self.writing():
            merged = sum(compact(Table(self.place, layout), at_least) for layout in LAYOUTS)
        if merged or at_least is None:
            with self.explained():
                sweep(self.place)
        return merged

    def known(self, ids: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        """Gives those of these (trace id, span id) that are stored."""
        asked = set(ids)
        with self.reading(None) as place:
            rows = find_spans(*open_tables(place), {trace_id for trace_id, _ in asked}, IDENTITY)
        return asked & {(row["trace_id"], row["span_id"]) for row in rows.to_pylist() if not row["is_log"]}

    def connect(self, views: Sequence[View] = ()) -> "duckdb.DuckDBPyConnection":
        """The views show the store as it is now, for as long as the connection or a relation of it lives."""
        from tracekit_collectors.store import sql as sql_engine

        with self.reading() as place:
            connection = sql_engine.connect(place, views)
            weakref.finalize(connection, place.lease("reader").close)
        return connection

    def query(
        self, sql: str, parameters: Sequence[Any] = (), *, views: Sequence[View] = (), confined: bool = False
    ) -> pa.Table:
        """`confined` allows one SELECT, which reaches no file, network or setting, within time and rows."""
        from tracekit_collectors.store import sql as sql_engine
        from tracekit_collectors.store.catalog import reads_trajectories

        with self.reading(bool if reads_trajectories(sql, views) else None) as place:
            return sql_engine.query(place, sql, parameters, views, confined)

    def trajectories(self, trace_ids: Sequence[str]) -> list[Trajectory]:
        """Gives those that exist, in the order asked."""
        asked = set(trace_ids)
        with self.reading(lambda trace: trace.is_linked or trace.trace_id in asked) as place:
            rows = current_rows(Table(place, TRAJECTORIES), asked)
        runs = {run.trace_id: run for run in read_trajectories(rows.filter(rows["is_run"]))}
        return [runs[trace_id] for trace_id in trace_ids if trace_id in runs]

    def spans(self, trace_id: str) -> list[Span]:
        """Gives a trace's spans by their start, with their log records among their events."""
        with self.reading(None, only_for=trace_id) as place:
            trace = Telemetry.from_rows(find_spans(*open_tables(place), [trace_id]))
        spans = {span.span_id: span for span in trace.spans}
        for record in trace.logs:
            if record.span_id in spans:
                spans[record.span_id].events.append(record.event)
        return sorted(trace.spans, key=lambda span: span.start_ns)

    def tag(self, trace_id: str, tags: Sequence[str], remove: bool = False) -> None:
        from tracekit_collectors.store.arrivals import tag_request

        with self.reading(None) as place:
            if not len(find_spans(*open_tables(place), [trace_id], IDENTITY)):
                raise TracekitError(f"The store has no trace {trace_id}. `tracekit traces` lists them.")
        self.add(tag_request(trace_id, tags, remove), "logs")
        self.drain()

    def write_file(self, folder: str, name: str, table: pa.Table) -> None:
        with self.writing():
            self.place.write_table(self._file(folder, name), table)
            self.place.write_receipt(folder, f"{name}.parquet")
        if time.monotonic() >= self._next_bundling.get(folder, 0):  # It lists the folder, so not every time.
            self._next_bundling[folder] = time.monotonic() + _BUNDLING_EVERY_S
            with self.explained():
                bundle_folder(self.place, folder)

    def read_file(self, folder: str, name: str) -> pa.Table:
        with self.opened():
            return self.place.read_table(self._file(folder, name))

    def list_files(self, folder: str) -> list[str]:
        """Lists the names of a folder's files, sorted, as `read_file` takes them."""
        with self.opened():
            return [name.removesuffix(".parquet") for name in self.place.names(folder)]

    @contextmanager
    def reading(self, is_due: IsDue | None = bool, only_for: str | None = None) -> Iterator[Place]:
        """Gives a place that holds all that was added. `is_due` picks the deferred traces to read first.

        With `only_for`, the inbox is left as it is unless it holds something of that trace.
        If the store cannot be written, what is still to be committed is added in memory instead.
        """
        is_committed = False
        with suppress(StoreUnusable):
            if only_for is None or self._is_waiting(only_for):
                self.drain()
            if is_due:
                self.finish_reading(is_due)
            is_committed = True
        with self.opened():
            if failed := self.inbox.failed():
                log.warning(
                    "%d requests could not be stored, and are missing here. Run `tracekit maintain`.",
                    len(failed),
                )
            yield self.place if is_committed else self._in_memory(is_due)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.explained():
            self.place.create()
            with self.place.lease("reader"), self.place.lease("writer"):
                yield

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self.explained(), self.place.lease("reader"):
            self.place.check_format()
            yield

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns an error of the disk or the bucket into one that names the store and the remedy."""
        try:
            yield
        except (OSError, DeltaError) as error:
            problem = f"The store {self.place.location} cannot be used: {str(error).strip().rstrip('.')}."
            # Arrow and deltalake pass the system's error on as text.
            if any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT)):
                remedy = "Free some space, or run `tracekit maintain --retention-days DAYS`."
                raise DiskFull(f"{problem} {remedy}") from error
            raise StoreUnusable(f"{problem} Check its path and its permissions.") from error

    def _is_waiting(self, trace_id: str) -> bool:
        with self.explained(), suppress(ValueError):  # No trace has an id that is not hex.
            raw = bytes.fromhex(trace_id)
            return any(raw in payload for piece in self.inbox.peek() for _, payload in piece)
        return False

    def _in_memory(self, is_due: IsDue | None) -> Place:
        place = Place(self.place.location, in_memory=True)
        with self.inbox.lock():
            open_tables(place)  # From here on, this place ignores other writers.
            claim = self.inbox.peek()
            while claim:
                self._ingest(place, claim)
            if is_due:
                self._finish_reading(place, is_due)
        return place

    def _ingest(self, place: Place, claim: Claim) -> "Batch | None":
        from tracekit_collectors.store.arrivals import arrived_rows
        from tracekit_collectors.store.ingest import ingest
        from tracekit_collectors.store.isolation import isolated

        return isolated(place, self.inbox, claim, lambda: ingest(place, arrived_rows(claim)))

    def _finish_reading(self, place: Place, is_due: IsDue) -> None:
        from tracekit_collectors.store.ingest import catch_up, read_deferred
        from tracekit_collectors.store.isolation import isolated

        def finish() -> None:
            catch_up(place, open_tables(place)[0].last_batch)
            read_deferred(place, is_due)

        isolated(place, self.inbox, Claim([]), finish)

    def _file(self, folder: str, name: str) -> str:
        if any("/" in part or part.startswith(".") for part in (folder, name)):
            raise TracekitError(f'"{folder}/{name}" is no name for a file of the store.')
        return self.place.path(folder, f"{name}.parquet")
