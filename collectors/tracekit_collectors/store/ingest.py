"""From OTLP requests to a committed batch: first its spans, then the trajectories that they change.

Both tables count their batches in the Delta log. A writer checks its spans against the batches so far and
commits the next number, which only one writer can do; that is what keeps each span once. Trajectories follow
in the same order, so the gap between the two counts is exactly what is still to be read.
"""

import logging
import random
import time
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake.exceptions import CommitFailedError
from google.protobuf.message import DecodeError

from tracekit_collectors.attributes import WITHHELD
from tracekit_collectors.decoding.records import ROW
from tracekit_collectors.decoding.rows import is_id, request_rows
from tracekit_collectors.errors import TracekitError
from tracekit_collectors.inbox_file import Requests
from tracekit_collectors.lean import without_collections
from tracekit_collectors.signals import REQUEST_TYPES, Signal
from tracekit_collectors.store.columns import texts
from tracekit_collectors.store.derive import derive
from tracekit_collectors.store.linking import join_runs
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS, batch_rows, unseen, where
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, find_spans, new_rows

log = logging.getLogger(__name__)

_BATCH_BYTES = 24 * 2**20
"""Decoded. A commit has a fixed cost, and a batch of this size gives files that need no early merging."""
_ATTEMPTS = 100
_PATIENCE_S = 3.0
"""How long a writer waits for the one before it to commit its trajectories, before it does so itself."""


@without_collections()
def ingest(place: Place, pieces: Iterable[Requests]) -> int | None:
    """Takes as many pieces as make a batch. Gives its number, or None if all was stored already."""
    arrived = _decode(pieces)
    if not len(arrived):
        return None
    for attempt in range(_ATTEMPTS):
        # In this order, so that `trajectories` is never ahead of `spans`.
        trajectories, spans = Table.for_writing(place, TRAJECTORIES), Table.for_writing(place, SPANS)
        stored, batch = find_spans(spans, trajectories, texts(arrived["trace_id"])), spans.last_batch + 1
        fresh = batch_rows(unseen(arrived, stored), batch)
        if not len(fresh):
            catch_up(place, spans.last_batch)
            return None
        try:
            spans.append([fresh], batch)
        except CommitFailedError:
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
            continue
        rows = pa.concat_tables([stored, fresh])
        readings = derive(rows)
        if trajectories.last_batch < batch - 1:
            catch_up(place, batch - 1)
            trajectories = Table(place, TRAJECTORIES)
        if not _commit(trajectories, rows, readings, batch):
            catch_up(place, batch)
        return batch
    raise _too_busy(place)


def catch_up(place: Place, last_batch: int) -> None:
    """Reads the batches whose writer stopped between its two commits."""
    deadline = time.monotonic() + (0 if place.is_local else _PATIENCE_S)
    conflicts = 0
    while (batch := (trajectories := Table.for_writing(place, TRAJECTORIES)).last_batch + 1) <= last_batch:
        if time.monotonic() < deadline:
            time.sleep(0.05)
            continue
        spans = Table(place, SPANS)
        arrivals = spans.joined(
            spans.scan(spans.files, ["trace_id", "batch"], [batch]), ["trace_id", "batch"]
        )
        trace_ids = texts(arrivals["trace_id"].filter(pc.equal(arrivals["batch"], pa.scalar(batch))))
        rows = find_spans(spans, trajectories, trace_ids, until=batch)
        conflicts += not _commit(trajectories, rows, derive(rows), batch)
        if conflicts > _ATTEMPTS:
            raise _too_busy(place)


def _commit(trajectories: Table, rows: pa.Table, readings: pa.Table, batch: int) -> bool:
    """False if a rival came first: one that did this for us, or one that removed or rebuilt rows."""
    if trajectories.last_batch < batch:
        rows, readings = join_runs(rows, readings, trajectories, batch)
        try:
            trajectories.append([new_rows(readings, batch, rows)], batch)
        except CommitFailedError:
            return False
    return True


def _too_busy(place: Place) -> TracekitError:
    return TracekitError(f"Other writers keep {place.location} too busy. The spans wait in the inbox.")


def _decode(pieces: Iterable[Requests]) -> pa.Table:
    parts, size = [ROW.empty_table()], 0
    for requests in pieces:
        for signal in REQUEST_TYPES:
            if payloads := [payload for its_signal, payload in requests if its_signal == signal]:
                parts.append(_tight(_findable(_whole(_sound_rows(payloads, signal)))))
                size += parts[-1].get_total_buffer_size()
        if size >= _BATCH_BYTES:
            break
    return pa.concat_tables(parts)


def _sound_rows(payloads: list[bytes], signal: Signal) -> pa.Table:
    """Each was parsed on its way into the inbox. Should one fail all the same, it must not stop the rest."""
    try:
        return request_rows(payloads, signal)
    except (ValueError, DecodeError) as error:
        if len(payloads) > 1:
            return pa.concat_tables(_sound_rows([payload], signal) for payload in payloads)
        log.warning("A request in the inbox was skipped: %s", error)
        return ROW.empty_table()


def _whole(rows: pa.Table) -> pa.Table:
    """A copy with its content withheld has the ids of the whole span, and must not take its place."""
    lists = rows["attributes"]
    is_mark = pc.equal(pc.struct_field(pc.list_flatten(lists), "key"), pa.scalar(WITHHELD))
    is_whole = np.ones(len(rows), bool)
    is_whole[pc.list_parent_indices(lists).filter(is_mark).to_numpy()] = False
    return where(rows, pa.array(is_whole))


def _tight(rows: pa.Table) -> pa.Table:
    """A copy without the decoder's spare room, which is up to as much again."""
    copies = [pa.concat_batches([part]) for part in rows.to_batches()]  # type: ignore[attr-defined]
    return pa.Table.from_batches(copies, ROW)


def _findable(rows: pa.Table) -> pa.Table:
    """A record without a trace id belongs to no trace, and nothing could ever find or delete it."""
    kept = where(rows, pc.and_(is_id(rows["trace_id"]), pc.or_(rows["is_log"], is_id(rows["span_id"]))))
    if len(kept) < len(rows) and not rows["is_log"][0].as_py():
        log.warning("%d spans without a trace id or a span id were skipped.", len(rows) - len(kept))
    return kept
