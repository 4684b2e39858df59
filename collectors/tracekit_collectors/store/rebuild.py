"""Reading every trace again, after the conventions have improved."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracekit_collectors.store.columns import arrays, texts
from tracekit_collectors.store.compaction import rewrite_every_file
from tracekit_collectors.store.derive import derive
from tracekit_collectors.store.linking import join_runs
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.spread import spread
from tracekit_collectors.store.table import DataFile, Table
from tracekit_collectors.store.trace_table import TRAJECTORIES

_TRACES_AT_ONCE = 2000
_KEPT = ["trace_id", "batch", "supersedes", "span_batches", "received_ns"]


def rebuild(place: Place, scheduler: str | None = None) -> None:
    """File by file. Each row keeps its batch, so spans that arrive meanwhile still supersede it."""

    def rebuild_files(files: list[DataFile]) -> Iterator[DataFile | None]:
        return spread(partial(_rebuild_file, place.location), files, scheduler)

    rewrite_every_file(place, TRAJECTORIES, rebuild_files)
    # Fragments find each other by their stored links, and only now are all of those up to date.
    if any(file.greatest["linked"] for file in Table(place, TRAJECTORIES).files):
        rewrite_every_file(place, TRAJECTORIES, rebuild_files)


def _rebuild_file(location: str, file: DataFile) -> DataFile | None:
    """Writes the file's successor and commits nothing, so a worker that dies here does no harm."""
    place = Place(location)
    trajectories, spans = Table(place, TRAJECTORIES), Table(place, SPANS)
    return trajectories.write(
        _read_again(rows.slice(start, _TRACES_AT_ONCE), spans, trajectories)
        for rows in trajectories.scan([file], _KEPT)
        for start in range(0, len(rows), _TRACES_AT_ONCE)
    )


def _read_again(rows: pa.Table, spans: Table, trajectories: Table) -> pa.Table:
    batches: set[Any] = set(pc.list_flatten(rows["span_batches"]).to_pylist())
    span_rows = spans.select(texts(rows["trace_id"]), batches)
    _, readings = join_runs(span_rows, derive(span_rows), trajectories, spans.last_batch)
    positions = pc.index_in(rows["trace_id"], readings["trace_id"].combine_chunks())
    rows, readings = rows.filter(positions.is_valid()), readings.take(positions.drop_null())
    return pa.table(arrays(readings) | arrays(rows), TRAJECTORIES.schema)
