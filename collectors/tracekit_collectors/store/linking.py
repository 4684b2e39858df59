"""Putting together the runs that are spread over several traces, which were read apart or at other times."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracekit_collectors.core.disjoint_sets import DisjointSets
from tracekit_collectors.core.trajectory import PAUSE, SOUGHT
from tracekit_collectors.store.columns import extremes, texts
from tracekit_collectors.store.derive import derive
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import current_rows

_DAY_NS = 24 * 3600 * 10**9
"""How far apart, by the sender's clock, the traces of one run may start."""
_LONGEST_PAUSE_NS = 30 * _DAY_NS
"""The same, for a run that waited for a person."""

Tie = tuple[str, str]
"""A trace's id, and another's or a link that it holds."""


def tied_traces(readings: pa.Table, trajectories: Table) -> list[list[str]]:
    """Finds the groups of traces, among these and the stored ones, that must be read together."""
    any_stored = any(file.greatest["linked"] for file in trajectories.files)
    if not len(readings) or not (any_stored or extremes(readings["linked"])[1]):
        return []
    run_of = dict(_pairs(readings["trace_id"], pc.coalesce(readings["run_trace_id"], readings["trace_id"])))
    ties = _shared_links(trajectories, readings)
    ties += _stored_runs(trajectories, {*run_of, *(trace_id for trace_id, _ in ties)})
    ties += run_of.items()
    sets: DisjointSets[str] = DisjointSets()
    for trace_id, other in ties:
        sets.union(trace_id, other)
    groups = sets.groups(dict(ties))
    return [group for group in groups if len({run_of.get(trace_id, trace_id) for trace_id in group}) > 1]


def joined_readings(rows: pa.Table, readings: pa.Table, groups: list[list[str]]) -> pa.Table:
    """Replaces the readings of the traces in `groups`, whose spans must all be among `rows`."""
    group_of = {trace_id: number for number, group in enumerate(groups) for trace_id in group}
    again = pa.array(list(group_of), pa.string())
    tied = rows.filter(pc.is_in(rows["trace_id"], again))
    joined = derive(tied, pc.take(pa.array(group_of.values()), pc.index_in(tied["trace_id"], again)))
    return pa.concat_tables([readings.filter(pc.invert(pc.is_in(readings["trace_id"], again))), joined])


def _shared_links(trajectories: Table, readings: pa.Table) -> list[Tie]:
    """Finds the links that one trace seeks and another holds. Only a linked trace seeks any."""
    links = pc.list_flatten(readings["links"].combine_chunks())
    if not len(links):
        return []
    earliest, latest = extremes(readings["start_ns"].filter(readings["is_run"]))
    any_seeks = extremes(readings["linked"])[1]
    wanted = _counterparts(links)
    pauses = wanted.filter(pc.starts_with(pc.utf8_ltrim(wanted, SOUGHT), PAUSE))
    ties = []
    for sought, window_ns in ((wanted, _DAY_NS), (pauses, _LONGEST_PAUSE_NS)):
        near = [
            file
            for file in (trajectories.files if len(sought) else ())
            if (any_seeks or file.greatest["linked"])
            and file.least["start_ns"] - window_ns <= latest
            and file.greatest["start_ns"] + window_ns >= earliest
        ]
        ties += [
            tie for rows in trajectories.scan(near, ["trace_id", "links"]) for tie in _holders(rows, sought)
        ]
    stored_links = pa.array([link for _, link in ties], pa.string())
    ties += _holders(readings, pa.concat_arrays([wanted, _counterparts(stored_links)]))
    return [(trace_id, f"link {link.removeprefix(SOUGHT)}") for trace_id, link in ties]


def _counterparts(links: Any) -> Any:
    as_held, as_sought = (
        pc.utf8_slice_codeunits(links, len(SOUGHT)),
        pc.utf8_replace_slice(links, 0, 0, SOUGHT),
    )
    return pc.if_else(pc.starts_with(links, SOUGHT), as_held, as_sought)


def _holders(rows: pa.Table, links: Any) -> Iterator[Tie]:
    lists = rows["links"].combine_chunks()
    held = pc.list_flatten(lists)
    is_shared = pc.is_in(held, links)
    return _pairs(
        rows["trace_id"].take(pc.list_parent_indices(lists).filter(is_shared)), held.filter(is_shared)
    )


def _stored_runs(trajectories: Table, trace_ids: set[str]) -> list[Tie]:
    firsts = texts(current_rows(trajectories, trace_ids, ["run_trace_id"])["run_trace_id"])
    runs = current_rows(trajectories, firsts, ["other_trace_ids"])
    return [
        (trace_id, first)
        for first, others in _pairs(runs["trace_id"], runs["other_trace_ids"])
        for trace_id in (first, *others)
    ]


def _pairs(left: Any, right: Any) -> Iterator[tuple[Any, Any]]:
    return zip(left.to_pylist(), right.to_pylist(), strict=True)
