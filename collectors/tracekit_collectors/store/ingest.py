"""From OTLP requests to a committed batch: first its spans, then the trajectories that they change.

Both tables count their batches in the Delta log. A writer checks its spans against the batches so far and
commits the next number, which only one writer can do; that is what keeps each span once. Trajectories follow
in the same order, so the gap between the two counts is exactly what is still to be read.
"""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from deltalake.exceptions import CommitFailedError

from tracekit_collectors.errors import TracekitError
from tracekit_collectors.lean import without_collections
from tracekit_collectors.otlp import decode_logs, decode_spans
from tracekit_collectors.signals import Signal
from tracekit_collectors.store.columns import texts
from tracekit_collectors.store.derive import derive, related_traces
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS, Telemetry
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, find_spans, new_rows

log = logging.getLogger(__name__)

_ATTEMPTS = 100
_PATIENCE_S = 3.0
"""How long a writer waits for the one before it to commit its trajectories, before it does so itself."""


class Traces:
    """Some traces with all that is stored of them, and the batches where that lies."""

    def __init__(self, rows: pa.Table) -> None:
        self.telemetry = Telemetry()
        self.batches: dict[str, list[int]] = defaultdict(list)
        self.add_rows(rows)

    def add_rows(self, rows: pa.Table) -> None:
        if not len(rows):
            return
        self.telemetry.extend(Telemetry.from_rows(rows))
        places = rows.select(["trace_id", "batch"]).to_pydict()
        for trace_id, batch in dict.fromkeys(zip(places["trace_id"], places["batch"], strict=True)):
            self.batches[trace_id].append(batch)

    def add_batch(self, telemetry: Telemetry, batch: int) -> None:
        self.telemetry.extend(telemetry)
        for trace_id in telemetry.trace_ids():
            self.batches[trace_id].append(batch)

    def with_related(self, readings: pa.Table, trajectories: Table, last_batch: int) -> pa.Table:
        """`readings`, or if other stored traces bear on them, new ones that cover those too."""
        related = related_traces(trajectories, readings)
        if not related:
            return readings
        self.add_rows(_up_to(find_spans(Table(trajectories.place, SPANS), trajectories, related), last_batch))
        return derive(self.telemetry)


@without_collections()
def ingest(place: Place, requests: Iterable[tuple[Signal, bytes]]) -> int | None:
    """Gives the number of the new batch, or None if all was stored already."""
    arrived = _decode(requests)
    if not arrived:
        return None
    for attempt in range(_ATTEMPTS):
        # In this order, so that `trajectories` is never ahead of `spans`.
        trajectories, spans = Table.for_writing(place, TRAJECTORIES), Table.for_writing(place, SPANS)
        traces = Traces(find_spans(spans, trajectories, arrived.trace_ids()))
        fresh, batch = arrived.without(traces.telemetry), spans.last_batch + 1
        if not fresh:
            catch_up(place, spans.last_batch)
            return None
        try:
            spans.append([fresh.rows(batch)], batch)
        except CommitFailedError:
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
            continue
        traces.add_batch(fresh, batch)
        readings = derive(traces.telemetry)
        if trajectories.last_batch < batch - 1:
            catch_up(place, batch - 1)
            trajectories = Table(place, TRAJECTORIES)
        _commit(trajectories, traces, readings, batch)
        return batch
    raise TracekitError(f"Other writers keep {place.location} too busy. The spans wait in the inbox.")


def catch_up(place: Place, last_batch: int) -> None:
    """Reads the batches whose writer stopped between its two commits."""
    deadline = time.monotonic() + (0 if place.is_local else _PATIENCE_S)
    while (batch := (trajectories := Table.for_writing(place, TRAJECTORIES)).last_batch + 1) <= last_batch:
        if time.monotonic() < deadline:
            time.sleep(0.05)
            continue
        spans = Table(place, SPANS)
        arrivals = spans.joined(
            spans.scan(spans.files, ["trace_id", "batch"], [batch]), ["trace_id", "batch"]
        )
        trace_ids = texts(arrivals["trace_id"].filter(pc.equal(arrivals["batch"], pa.scalar(batch))))
        traces = Traces(_up_to(find_spans(spans, trajectories, trace_ids, until=batch), batch))
        _commit(trajectories, traces, derive(traces.telemetry), batch)


def _commit(trajectories: Table, traces: Traces, readings: pa.Table, batch: int) -> None:
    if trajectories.last_batch >= batch:
        return
    readings = traces.with_related(readings, trajectories, batch)
    try:
        trajectories.append([new_rows(readings, batch, traces.batches)], batch)
    except CommitFailedError:
        if Table(trajectories.place, TRAJECTORIES).last_batch < batch:  # else another writer did it for us
            raise


def _decode(requests: Iterable[tuple[Signal, bytes]]) -> Telemetry:
    """A record without a trace id belongs to no trace, and nothing could ever find or delete it."""
    telemetry = Telemetry()
    for signal, payload in requests:
        try:
            if signal == "logs":
                telemetry.logs += [record for record in decode_logs(payload) if record.trace_id.strip("0")]
                continue
            spans = decode_spans(payload)
        except TracekitError as error:
            log.warning("A request in the inbox was skipped. %s", error)
            continue
        named = [span for span in spans if span.trace_id and span.span_id]
        if len(named) < len(spans):
            log.warning("%d spans without a trace id or a span id were skipped.", len(spans) - len(named))
        telemetry.spans += named
    return telemetry


def _up_to(rows: pa.Table, batch: int) -> pa.Table:
    return rows.filter(pc.less_equal(rows["batch"], pa.scalar(batch)))
