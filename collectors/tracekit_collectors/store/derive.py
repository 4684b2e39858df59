"""From the spans of some traces to their rows in the `trajectories` table."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracekit_collectors.attributes import RUN_ID, TAGS
from tracekit_collectors.conventions import read_runs
from tracekit_collectors.store.columns import extremes, texts
from tracekit_collectors.store.span_table import Telemetry
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.tags import is_tag
from tracekit_collectors.store.trace_table import Reading, reading_columns, whole_runs
from tracekit_collectors.trajectory import Gap, Trajectory

log = logging.getLogger(__name__)

_LINK_WINDOW_NS = 24 * 3600 * 10**9
"""How far apart, by the sender's clock, the traces of one run may start."""


def derive(telemetry: Telemetry) -> pa.Table:
    """One row for each trace. A trace that cannot be read says so in its row, and costs no other."""
    try:
        return reading_columns(_read(telemetry))
    except Exception:
        sound, failed = Telemetry(), []
        for trace_id, trace in telemetry.by_trace().items():
            try:
                reading_columns(_read(trace))
                sound.extend(trace)
            except Exception as error:
                failed.append(_unreadable(trace_id, trace, error))
        try:
            return reading_columns([*_read(sound), *failed])
        except Exception:  # it is the joining of traces that fails
            apart = [reading for trace in sound.by_trace().values() for reading in _read(trace)]
            return reading_columns([*apart, *failed])


def related_traces(trajectories: Table, readings: pa.Table) -> set[str]:
    """The other stored traces that share a run with these, or may do so."""
    if (
        not any(file.greatest["linked"] for file in trajectories.files)
        and not pc.any(readings["fragment"]).as_py()
    ):
        return set()
    own = texts(readings["trace_id"])
    return whole_runs(trajectories, own | set(_sharing_links(trajectories, readings))) - own


def _sharing_links(trajectories: Table, readings: pa.Table) -> Iterator[Any]:
    """A link counts only if the trace at one of its ends is a fragment."""
    links = pc.list_flatten(readings["links"].combine_chunks())
    fragment_links = pc.list_flatten(readings["links"].filter(readings["fragment"]).combine_chunks())
    if not len(links):
        return
    earliest, latest = extremes(readings["start_ns"].filter(readings["is_run"]))
    near = [
        file
        for file in trajectories.files
        if (file.greatest["linked"] or len(fragment_links))
        and file.least["start_ns"] - _LINK_WINDOW_NS <= latest
        and file.greatest["start_ns"] + _LINK_WINDOW_NS >= earliest
    ]
    for stored in trajectories.scan(near, ["trace_id", "fragment", "links"]):
        for rows, wanted in ((stored.filter(stored["fragment"]), links), (stored, fragment_links)):
            lists = rows["links"].combine_chunks()
            shared = pc.is_in(pc.list_flatten(lists), wanted)
            yield from rows["trace_id"].take(pc.list_parent_indices(lists).filter(shared)).to_pylist()


def _read(telemetry: Telemetry) -> list[Reading]:
    readings: dict[str, Reading] = {}
    for run in read_runs(telemetry.spans, [record for record in telemetry.logs if not is_tag(record)]):
        readings[run.trace_id] = Reading(run, run.trace_id)
        for other in run.other_trace_ids:
            readings[other] = Reading(Trajectory(other, start_ns=run.start_ns), run.trace_id)
    if len(readings) < len(telemetry.trace_ids()):
        for trace_id, trace in telemetry.by_trace().items():
            if trace_id not in readings:
                readings[trace_id] = Reading(_outline(trace_id, trace), None)
    for record in filter(is_tag, telemetry.logs):
        run = readings[readings[record.trace_id].run_trace_id or record.trace_id].trajectory
        run.tags = list(dict.fromkeys([*run.tags, str(record.event.body)]))
    return list(readings.values())


def _outline(trace_id: str, trace: Telemetry) -> Trajectory:
    """What retention must know of a trace that gave no trajectory."""
    tags: list[Sequence[Any]] = [span.attributes[TAGS] for span in trace.spans if TAGS in span.attributes]
    run_ids = [str(span.resource[RUN_ID]) for span in trace.spans if RUN_ID in span.resource]
    return Trajectory(
        trace_id,
        start_ns=min((span.start_ns for span in trace.spans), default=0),
        tags=sorted({str(tag) for some in tags if isinstance(some, list) for tag in some}),
        run_id=min(run_ids, default=None),
    )


def _unreadable(trace_id: str, trace: Telemetry, error: Exception) -> Reading:
    log.warning(
        "Trace %s is stored, but could not be read as a trajectory: %s", trace_id, type(error).__name__
    )
    run = _outline(trace_id, trace)
    run.end_ns = max((span.end_ns for span in trace.spans), default=0)
    run.tags += [str(record.event.body) for record in filter(is_tag, trace.logs)]
    reason = f"its spans could not be read ({type(error).__name__})"
    run.gaps = [Gap("incomplete", reason, "Upgrade tracekit, then run `tracekit maintain --rebuild`.")]
    return Reading(run, trace_id)
