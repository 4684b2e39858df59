"""Which traces a batch reads, and its rows for the `trajectories` table.

A trace is read as a whole. Reading a long run again for each of its steps would take time by the square of
its length, and reading many at once would take any amount of memory. So a batch reads only the traces that
are small, have just ended or are asked for, and only so many bytes of them. Each other trace gets a row that
says `deferred` and tells where its spans are. A query first has the deferred traces read.
"""

import logging
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import Gap, Trajectory
from tracekit_collectors.store.columns import arrays, texts
from tracekit_collectors.store.derive import derive
from tracekit_collectors.store.layout import row_sizes
from tracekit_collectors.store.linking import joined_readings, tied_traces
from tracekit_collectors.store.span_table import where
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import (
    TRAJECTORIES,
    TraceReading,
    current_rows,
    reading_columns,
)

log = logging.getLogger(__name__)

BYTES_AT_ONCE = 32 * 2**20
"""How much of the stored spans is read into memory together. A larger run is read alone."""
MAX_TRACE_BYTES = 1024 * 2**20
_SMALL_BYTES = 256 * 2**10
"""Reading this much costs less than a commit."""
_ASSUMED_BYTES = 8 * 2**20
"""A row of format 1 does not tell its trace's size, which may be large."""

_OUTLINE = ("start_ns", "end_ns", "tags", "run_id", "other_trace_ids", "links", "fragment")
"""What a row without a reading keeps of the one before it, so that its run and its links are still found."""
_DEFERRED = Gap("incomplete", "its latest spans have not been read yet", "Run any tracekit query.")
_NO_SPANS = Gap("incomplete", "its spans are no longer in the store", "Import the trace again.")
_TOO_LARGE = Gap(
    "incomplete",
    f"its spans hold more than {MAX_TRACE_BYTES >> 20:,} MiB, which is too much to read",
    "Record each run of the agent as a trace of its own.",
)
_FATAL = Gap(
    "incomplete",
    "reading its spans failed, or ended the process that tried",
    "If memory ran out, run `tracekit maintain --rebuild` with more. Otherwise upgrade tracekit first.",
)


@dataclass(slots=True)
class Whereabouts:
    """Where a trace's spans are, and how large they are."""

    batches: list[int] = field(default_factory=list)
    stored_bytes: int = 0
    fresh_bytes: int = 0
    is_deferred: bool = False


def batch_readings(
    spans: Table, trajectories: Table, fresh: pa.Table, batch: int, due: Collection[str]
) -> pa.Table:
    """Gives a row for each trace that the `fresh` spans change, and for those in `due` that fit."""
    return _BatchReader(spans, trajectories, fresh, batch, due).rows()


def outlines_only(
    spans: Table, trajectories: Table, fresh: pa.Table, batch: int, due: Collection[str]
) -> pa.Table:
    """Reads nothing. It defers the traces of the `fresh` spans, and gives up on those in `due`."""
    traces = _BatchReader(spans, trajectories, fresh, batch, due).traces
    for trace_id, trace in traces.items():
        trace.is_deferred = trace_id not in due
    gaps = {trace_id: _DEFERRED if trace.is_deferred else _FATAL for trace_id, trace in traces.items()}
    return _with_bookkeeping(_outlines(trajectories, gaps), traces, batch)


def ended_traces(rows: pa.Table) -> set[str]:
    """Finds the traces whose root span, which ends last, is among these rows."""
    return texts(rows["trace_id"].filter(pc.and_not(rows["parent_span_id"].is_null(), rows["is_log"])))


def deferred_rows(trajectories: Table, traces: dict[str, Whereabouts], batch: int) -> pa.Table:
    """Gives rows that only tell where the spans of these traces are."""
    return _with_bookkeeping(_outlines(trajectories, dict.fromkeys(traces, _DEFERRED)), traces, batch)


class _BatchReader:
    def __init__(
        self, spans: Table, trajectories: Table, fresh: pa.Table, batch: int, due: Collection[str]
    ) -> None:
        self._spans, self._trajectories, self._fresh, self._batch = spans, trajectories, fresh, batch
        self._due, self._bytes_read = set(due), 0
        self.traces: dict[str, Whereabouts] = {}
        coded = fresh["trace_id"].combine_chunks().dictionary_encode()
        arrived: list[Any] = coded.dictionary.to_pylist()
        self._look_up([*due, *arrived])
        sizes = np.bincount(coded.indices.to_numpy(), row_sizes(fresh)).astype(np.int64).tolist()
        for trace_id, size in zip(arrived, sizes, strict=True):
            trace = self.traces.setdefault(trace_id, Whereabouts())
            trace.batches.append(batch)
            trace.fresh_bytes = size

    def rows(self) -> pa.Table:
        wanted = self._due | ended_traces(self._fresh)
        unread: dict[str, Gap] = {}
        chosen = []
        for trace_id, trace in self.traces.items():
            size = trace.stored_bytes + trace.fresh_bytes
            is_cheap = size <= _SMALL_BYTES and not trace.is_deferred
            if size > MAX_TRACE_BYTES:
                trace.is_deferred, unread[trace_id] = False, _TOO_LARGE
            elif (is_cheap or trace_id in wanted) and self._reserve(trace.stored_bytes):
                trace.is_deferred = False
                chosen.append(trace_id)
            elif trace.fresh_bytes:
                trace.is_deferred, unread[trace_id] = True, _DEFERRED
        rows = self._span_rows(chosen)
        readings = derive(rows)
        if len(readings) < len(chosen):
            unread |= dict.fromkeys({*chosen} - texts(readings["trace_id"]), _NO_SPANS)
        try:
            readings, unjoined = self._join(rows, readings, {*chosen})
        except (OSError, TracekitError, MemoryError):
            raise
        except Exception as error:  # The spans are committed, so a failure here would stop every later batch.
            log.warning("Some traces could not be joined into runs, and stay apart: %r", error)
        else:
            unread |= dict.fromkeys(unjoined, _DEFERRED)
            if unread:
                readings = _without(readings, unjoined)
                unread = {each: unread[each] for each in unread.keys() - texts(readings["trace_id"])}
        if unread:
            readings = pa.concat_tables([readings, _outlines(self._trajectories, unread)])
        return _with_bookkeeping(readings, self.traces, self._batch)

    def _join(self, rows: pa.Table, readings: pa.Table, chosen: set[str]) -> tuple[pa.Table, list[str]]:
        """Reads tied traces together. Also gives the stored traces whose run must wait."""
        groups: list[list[str]] = []
        waiting: list[str] = []
        tied = tied_traces(readings, self._trajectories)
        self._look_up({trace_id for group in tied for trace_id in group} - self.traces.keys())
        for group in tied:
            others = [self.traces[each] for each in group if each not in chosen and each in self.traces]
            size = sum(other.stored_bytes for other in others)
            is_cheap = size <= _SMALL_BYTES and not any(other.is_deferred for other in others)
            is_due = not self._due.isdisjoint(group)
            # The first run that is due is read whatever its size, or it never would be.
            if (
                (is_cheap or is_due)
                and size <= MAX_TRACE_BYTES
                and self._reserve(size, is_due and not groups)
            ):
                groups.append(group)
            elif size <= MAX_TRACE_BYTES:
                for trace_id in chosen.intersection(group):
                    self.traces[trace_id].is_deferred = True
                    # A new trace keeps the reading that it has alone, since that holds its links.
                    waiting += [trace_id] if self.traces[trace_id].stored_bytes else []
        if groups:
            others_rows = self._span_rows({each for group in groups for each in group} - chosen)
            readings = joined_readings(pa.concat_tables([rows, others_rows]), readings, groups)
        return readings, waiting

    def _reserve(self, size: int, is_forced: bool = False) -> bool:
        if size and self._bytes_read and self._bytes_read + size > BYTES_AT_ONCE and not is_forced:
            return False
        self._bytes_read += size
        return True

    def _look_up(self, trace_ids: Collection[str]) -> None:
        rows = current_rows(self._trajectories, trace_ids, ["span_batches", "span_bytes", "deferred"])
        for row in rows.to_pylist():
            size = row["span_bytes"] or _ASSUMED_BYTES
            self.traces[row["trace_id"]] = Whereabouts(row["span_batches"], size, 0, bool(row["deferred"]))

    def _span_rows(self, trace_ids: Collection[str]) -> pa.Table:
        known = {each: self.traces[each] for each in trace_ids if each in self.traces}
        stored_ids = [each for each, trace in known.items() if trace.stored_bytes]
        batches = {batch for each in stored_ids for batch in known[each].batches} - {self._batch}
        stored = self._spans.select(stored_ids, batches)
        return pa.concat_tables(
            [
                where(stored, pc.less(stored["batch"], pa.scalar(self._batch))),
                where(self._fresh, pc.is_in(self._fresh["trace_id"], pa.array(known, pa.string()))),
            ]
        )


def _without(readings: pa.Table, trace_ids: Iterable[str]) -> pa.Table:
    return where(readings, pc.invert(pc.is_in(readings["trace_id"], pa.array(trace_ids, pa.string()))))


def _outlines(trajectories: Table, gaps: dict[str, Gap]) -> pa.Table:
    before = {
        row["trace_id"]: row
        for row in current_rows(trajectories, gaps, ["run_trace_id", *_OUTLINE]).to_pylist()
    }
    outlines = []
    for trace_id, gap in gaps.items():
        known = before.get(trace_id, {"trace_id": trace_id, "start_ns": time.time_ns()})
        run_trace_id = known.pop("run_trace_id", None) or (trace_id if gap in (_TOO_LARGE, _FATAL) else None)
        outlines.append(TraceReading(Trajectory(**known, gaps=[gap]), run_trace_id))
    return reading_columns(outlines)


def _with_bookkeeping(readings: pa.Table, whereabouts: dict[str, Whereabouts], batch: int) -> pa.Table:
    trace_ids: list[Any] = readings["trace_id"].to_pylist()
    traces = [whereabouts[trace_id] for trace_id in trace_ids]
    bookkeeping: dict[str, Any] = {
        "batch": pa.repeat(batch, len(readings)),
        "supersedes": [first if (first := min(trace.batches)) < batch else 0 for trace in traces],
        "span_batches": [trace.batches for trace in traces],
        "span_bytes": [trace.stored_bytes + trace.fresh_bytes for trace in traces],
        "deferred": [int(trace.is_deferred) for trace in traces],
        "received_ns": pa.repeat(time.time_ns(), len(readings)),
    }
    return pa.table(arrays(readings) | bookkeeping, TRAJECTORIES.schema)
