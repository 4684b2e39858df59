"""From rows to a committed batch: first its spans, then the trajectories that they change.

Both tables count their batches in the Delta log. A writer checks its spans against the batches so far and
commits the next number, which only one writer can do; that is what keeps each span once. Trajectories follow
in the same order, so the gap between the two counts is exactly what is still to be read.
"""

import random
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from deltalake.exceptions import CommitFailedError

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.lean import without_collections
from tracekit_collectors.decoding.records import ROW
from tracekit_collectors.store.columns import texts
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.readings import batch_readings, ended_traces, outlines_only
from tracekit_collectors.store.span_table import IDENTITY, SPANS, batch_rows, unseen
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import (
    TRAJECTORIES,
    Deferred,
    deferred_traces,
    find_pieces,
    open_tables,
)

_ATTEMPTS = 100
_PATIENCE_S = 3.0
"""How long a writer waits for the one before it to commit its trajectories, before it does so itself."""
_DUE_AT_ONCE = 5000

Reader = Callable[[Table, Table, pa.Table, int, Collection[str]], pa.Table]


class Batch(NamedTuple):
    number: int
    records: int
    """How many of the spans and log records were new."""


def ingest(place: Place, arrived: pa.Table) -> Batch | None:
    """Commits the decoded rows that are new, and reads the runs that they end. None if none was new."""
    if not len(arrived):
        return None
    batch = _commit_batch(place, arrived, ())
    # A lone call is a whole trace, but its run may go on.
    read_deferred(place, lambda trace: not trace.is_linked, ended_traces(arrived))
    return batch


def commit_unread(place: Place, arrived: pa.Table) -> None:
    """Commits the rows that are new, and puts off the reading of all their traces."""
    _commit_batch(place, arrived, (), outlines_only)


def abandon(place: Place, trace_id: str) -> None:
    """Records that a deferred trace cannot be read, so that no query tries it again."""
    _commit_batch(place, ROW.empty_table(), [trace_id], outlines_only)


def read_deferred(
    place: Place, is_due: Callable[[Deferred], bool] = bool, among: Collection[str] | None = None
) -> None:
    """Reads the traces whose reading was put off, in batches that bring no spans."""
    waiting = [each.trace_id for each in deferred_traces(Table(place, TRAJECTORIES), among) if is_due(each)]
    for start in range(0, len(waiting), _DUE_AT_ONCE):
        some = waiting[start : start + _DUE_AT_ONCE]
        # Each batch reads at least one. A trace that keeps getting spans must not keep this loop going.
        for _ in range(len(some)):
            _commit_batch(place, ROW.empty_table(), some)
            if not (some := [each.trace_id for each in deferred_traces(Table(place, TRAJECTORIES), some)]):
                break


def catch_up(place: Place, last_batch: int, read: Reader = batch_readings) -> None:
    """Reads the batches whose writer stopped between its two commits."""
    deadline = time.monotonic() + (0 if place.is_local or place.in_memory else _PATIENCE_S)
    conflicts = 0
    while (batch := (trajectories := Table.for_writing(place, TRAJECTORIES)).last_batch + 1) <= last_batch:
        if time.monotonic() < deadline:
            time.sleep(0.05)
            continue
        spans, columns = Table(place, SPANS), ["trace_id", "batch"]
        ids = _of_batch(spans.joined(spans.scan(spans.files, columns, [batch]), columns), batch)
        fresh = _of_batch(spans.select(texts(ids["trace_id"]), [batch]), batch)
        conflicts += not _commit_readings(spans, trajectories, fresh, batch, (), read)
        if conflicts > _ATTEMPTS:
            raise _too_busy(place)


@without_collections()
def _commit_batch(
    place: Place, arrived: pa.Table, due: Collection[str], read: Reader = batch_readings
) -> Batch | None:
    trace_ids = texts(arrived["trace_id"])
    has_logs = bool(pc.any(arrived["is_log"]).as_py())
    for attempt in range(_ATTEMPTS):
        spans, trajectories = open_tables(place, for_writing=True)
        batch = spans.last_batch + 1
        stored = find_pieces(spans, trajectories, trace_ids, None if has_logs else IDENTITY)
        fresh = batch_rows(unseen(arrived, stored), batch)
        if not len(fresh) and not due:
            catch_up(place, spans.last_batch, read)
            return None
        try:
            spans.append([fresh], batch)
        except CommitFailedError:
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
            continue
        if trajectories.last_batch < batch - 1:
            catch_up(place, batch - 1, read)
            trajectories = Table(place, TRAJECTORIES)
        if not _commit_readings(spans, trajectories, fresh, batch, due, read):
            catch_up(place, batch, read)
        return Batch(batch, len(fresh))
    raise _too_busy(place)


def _commit_readings(
    spans: Table, trajectories: Table, fresh: pa.Table, batch: int, due: Collection[str], read: Reader
) -> bool:
    """Returns False if a rival came first: one that did this for us, or one that removed or rebuilt rows."""
    if trajectories.last_batch < batch:
        try:
            trajectories.append([read(spans, trajectories, fresh, batch, due)], batch)
        except CommitFailedError:
            return False
    return True


def _of_batch(rows: pa.Table, batch: int) -> pa.Table:
    return rows.filter(pc.equal(rows["batch"], pa.scalar(batch)))


def _too_busy(place: Place) -> TracekitError:
    return TracekitError(f"Other writers keep {place.location} too busy. The spans wait in the inbox.")
