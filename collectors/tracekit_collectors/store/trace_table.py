"""The `trajectories` table: a row for each trace, each time that it is read.

A trace's row with the highest batch is the current one. It holds a trajectory if the trace is the first of
an agent run. Every row also says which batches hold the trace's spans, so this table is their index.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tracekit_collectors.core.store_format import StoreDamaged
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_collectors.store.columns import (
    Columns,
    arrays,
    by_field,
    extremes,
    list_of_structs,
    struct_of_lists,
    texts,
)
from tracekit_collectors.store.delta_log import DataFile
from tracekit_collectors.store.layout import Layout
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS, TIMESTAMP, timestamps
from tracekit_collectors.store.table import Table

_COLUMNS = Columns(Trajectory)
_BY_FIELD = ("tool_calls", "model_calls")
"""Kept as a list for each field. Of a list of structs, DuckDB would read every field to count one."""

TRAJECTORIES = Layout(
    "trajectories",
    pa.schema(
        [
            pa.field("batch", pa.int64()),
            # A hash of trace_id: a search reads 8 bytes a trace.
            pa.field("key", pa.int64()),
            # The first batch that may hold an older row of this trace, or 0.
            pa.field("supersedes", pa.int64()),
            pa.field("span_batches", pa.list_(pa.int64())),
            pa.field("span_bytes", pa.int64()),
            # 1 if the trace has spans that this row does not reflect yet.
            pa.field("deferred", pa.int64()),
            pa.field("received_ns", pa.int64()),
            # The trace that holds this one's trajectory: itself, another, or null if it has no agent.
            pa.field("run_trace_id", pa.string()),
            pa.field("is_run", pa.bool_()),
            # 1 for a fragment or a trace that shares its run, so that the log tells which files have any.
            pa.field("linked", pa.int64()),
            pa.field("start_time", TIMESTAMP),
            *(by_field(field) if field.name in _BY_FIELD else field for field in _COLUMNS.fields),
        ]
    ),
    ranged=["batch", "supersedes", "received_ns", "linked", "start_ns", "deferred"],
    repetitive=[
        *("batch", "supersedes", "received_ns", "linked", "deferred", "service", "response_model"),
        "tool_calls.name.list.element",
        *(
            f"model_calls.{name}.list.element"
            for name in ("provider", "request_model", "response_model", "system_prompt", "tool_definitions")
        ),
    ],
    recorded=("tool_calls", "result"),
)


class Deferred(NamedTuple):
    """A trace whose reading was put off."""

    trace_id: str
    is_linked: bool
    received_ns: int


class TraceReading(NamedTuple):
    """What came of one trace. Unless it is the first of a run, `trajectory` has only its id and tags."""

    trajectory: Trajectory
    run_trace_id: str | None

    @property
    def is_linked(self) -> bool:
        run = self.trajectory
        return run.fragment or bool(run.other_trace_ids) or self.run_trace_id not in (None, run.trace_id)


def keys(trace_ids: Iterable[str]) -> NDArray[np.int64]:
    digests = b"".join([blake2b(trace_id.encode(), digest_size=8).digest() for trace_id in trace_ids])
    return np.frombuffer(digests, "<i8")


def reading_columns(readings: Sequence[TraceReading]) -> pa.Table:
    """Makes the columns that depend on the spans alone."""
    trajectories = [reading.trajectory for reading in readings]
    columns: dict[str, Any] = _COLUMNS.write(trajectories)
    run_trace_ids = pa.array([reading.run_trace_id for reading in readings], pa.string())
    columns |= {name: struct_of_lists(columns[name]) for name in _BY_FIELD}
    columns |= {
        "key": keys(trajectory.trace_id for trajectory in trajectories),
        "run_trace_id": run_trace_ids,
        "is_run": pc.equal(run_trace_ids, columns["trace_id"]).fill_null(False),
        "linked": pa.array([int(reading.is_linked) for reading in readings], pa.int64()),
        "start_time": timestamps(columns["start_ns"]),
    }
    return pa.table(columns)


def read_trajectories(rows: pa.Table) -> list[Trajectory]:
    columns = arrays(rows)
    return _COLUMNS.read(columns | {name: list_of_structs(columns[name]) for name in _BY_FIELD})


def open_tables(place: Place, *, for_writing: bool = False) -> tuple[Table, Table]:
    """Opens `spans` and `trajectories`, in such an order that the second is never ahead of the first."""
    open_table = Table.for_writing if for_writing else Table
    trajectories, spans = open_table(place, TRAJECTORIES), open_table(place, SPANS)
    if trajectories.last_batch > spans.last_batch:
        raise StoreDamaged(f"The log of {place.uri}/{SPANS.name} has lost its latest commits")
    return spans, trajectories


def current_rows(table: Table, trace_ids: Collection[str], columns: Sequence[str] | None = None) -> pa.Table:
    """Reads the current row of each of these traces that the table has."""
    batches = likely_batches(table, trace_ids) if trace_ids else set()
    columns = columns and ["trace_id", *columns]
    rows = table.select(trace_ids, batches, columns)
    last = {trace_id: row for row, trace_id in enumerate(rows["trace_id"].to_pylist())}
    return rows if len(last) == len(rows) else rows.take(pa.array(last.values(), pa.int64()))


def deferred_traces(table: Table, among: Collection[str] | None = None) -> list[Deferred]:
    """Lists the traces whose reading was put off."""
    ever: set[str] = set().union(*table.per_file(_deferred_ids))
    if not (trace_ids := ever if among is None else ever.intersection(among)):
        return []
    rows = current_rows(table, trace_ids, ["deferred", "linked", "received_ns"]).to_pylist()
    return [
        Deferred(row["trace_id"], bool(row["linked"]), row["received_ns"]) for row in rows if row["deferred"]
    ]


def find_spans(
    spans: Table, trajectories: Table, trace_ids: Collection[str], columns: Sequence[str] | None = None
) -> pa.Table:
    """Reads the rows of `spans` for these traces, also from batches that `trajectories` has not read yet."""
    return spans.joined(find_pieces(spans, trajectories, trace_ids, columns), columns)


def find_pieces(
    spans: Table, trajectories: Table, trace_ids: Collection[str], columns: Sequence[str] | None = None
) -> Iterator[pa.Table]:
    """Gives the same rows as `find_spans`, a few at a time."""
    return spans.pieces(trace_ids, span_batches(spans, trajectories, trace_ids), columns)


def span_batches(spans: Table, trajectories: Table, trace_ids: Collection[str]) -> set[int]:
    known = current_rows(trajectories, trace_ids, ["span_batches"])
    batches: set[Any] = set(pc.list_flatten(known["span_batches"]).unique().to_pylist())
    return batches.union(range(trajectories.last_batch + 1, spans.last_batch + 1))


def whole_runs(table: Table, trace_ids: Collection[str]) -> set[str]:
    """Gives these traces, and all that share a run with one of them."""
    firsts = texts(current_rows(table, trace_ids, ["run_trace_id"])["run_trace_id"])
    others = current_rows(table, firsts, ["other_trace_ids"])["other_trace_ids"]
    return {*trace_ids, *firsts, *texts(pc.list_flatten(others))}


def _deferred_ids(table: Table, file: DataFile) -> set[str]:
    pieces = table.scan([file] if file.greatest["deferred"] else [], ["trace_id", "deferred"])
    return {
        each
        for rows in pieces
        for each in texts(rows["trace_id"].filter(pc.equal(rows["deferred"], pa.scalar(1))))
    }


def likely_batches(table: Table, trace_ids: Collection[str]) -> set[int]:
    """Gives a batch of each row group that may hold one of the traces.

    Every arriving trace is looked up, and pyarrow cannot read Bloom filters. So an index of the keys stays in
    memory. It holds 32 bits of each key: a chance match costs only the reading of one row group's ids.
    """
    wanted = np.sort(keys(trace_ids).astype(np.int32))
    return {
        batch
        for groups in table.per_file(_key_index)
        for batch, stored in groups
        if (stored.take(stored.searchsorted(wanted), mode="clip") == wanted).any()
    }


def _key_index(table: Table, file: DataFile) -> list[tuple[int, NDArray[np.int32]]]:
    groups = table.scan([file], ["batch", "key"])
    return [(extremes(rows["batch"])[0], np.sort(rows["key"].to_numpy().astype(np.int32))) for rows in groups]
