"""Removing traces: when they are too old, and on request."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from tracekit_collectors.core.attributes import RUN_ID
from tracekit_collectors.core.feedback import trace_id_for_response
from tracekit_collectors.core.views import View
from tracekit_collectors.store import recordings, sql
from tracekit_collectors.store.columns import texts
from tracekit_collectors.store.compaction import delete_leftovers, rewrite_every_file
from tracekit_collectors.store.damage import intact_rows, unlisted_files
from tracekit_collectors.store.delta_log import GRACE_HOURS, DataFile
from tracekit_collectors.store.layout import Layout
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, current_rows

_AT_ONCE = 200_000

# A trace that is part of another's run goes when that one does. A deferred one may have tags yet unread.
_EXPIRED = View(
    "expired",
    """
    SELECT list_prepend(trace_id, other_trace_ids) AS trace_ids, received_ns, batch FROM current_rows
    WHERE (is_run OR run_trace_id IS NULL) AND len(tags) = 0 AND deferred IS DISTINCT FROM 1
    """,
    {},
)
_TAGGED = View("tagged", "SELECT trace_id FROM current_rows WHERE len(tags) > 0", {})
_ATTRIBUTES = View(
    "attribute_sets",
    """
    SELECT trace_id, resource, list_concat(attributes, flatten([e.attributes FOR e IN events])) AS pairs
    FROM span_rows
    """,
    {},
)
_TRACE_IDS = View(
    "trace_ids", "SELECT trace_id FROM span_rows UNION ALL SELECT trace_id FROM current_rows", {}
)
_TRIAL_TEXTS = View(
    "trial_texts",
    f"""
    SELECT unnest(attributes).text AS text FROM span_rows WHERE contains(resource, '"{RUN_ID}":')
    UNION ALL SELECT unnest(tool_calls.result) FROM current_rows WHERE run_id IS NOT NULL
    """,
    {},
)


def expired_traces(place: Place, days: float, spare: Collection[str], limit: int | None = None) -> set[str]:
    """Age counts from the last arrival, by our clock: a sender's wrong clock must not cost its traces."""
    cutoff = max(time.time_ns() - int(days * 86_400e9), 0)
    if all(file.least["received_ns"] >= cutoff for file in Table(place, TRAJECTORIES).files):
        return set()
    select = """
        SELECT trace_ids FROM expired
        WHERE received_ns < ? AND NOT list_has_any(trace_ids, ?::VARCHAR[]) ORDER BY batch LIMIT ?
    """
    tagged = sql.query(place, "FROM tagged", [], [_TAGGED], confined=False)["trace_id"]
    kept = {*spare, *evaluation_traces(place, {*spare, *texts(tagged)})}
    runs = sql.query(place, select, [cutoff, list(kept), limit], [_EXPIRED], confined=False)
    return texts(pc.list_flatten(runs["trace_ids"]))


def expire(place: Place, days: float, spare: Collection[str], *, at_once: bool = False) -> int:
    """Removes old traces, except tagged ones and those in `spare`, and returns how many went.

    `at_once` frees each file's space before the next is rewritten, and needs the other writers kept out.
    """
    count = 0
    while trace_ids := expired_traces(place, days, spare, _AT_ONCE):
        if at_once:  # The files that go whole need no space, and make room for rewriting the others.
            _remove(place, SPANS, trace_ids, at_once, whole_files_only=True)
        # The table that they were found in goes last, so that after a crash they are found again.
        for layout in (SPANS, TRAJECTORIES):
            _remove(place, layout, trace_ids, at_once)
        count += len(trace_ids)
    return count


def traces_with_attribute(place: Place, key: str, value: str) -> set[str]:
    """Looks on spans, resources, events and log records, for the value or a list that holds it."""
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")
    select = """
        SELECT DISTINCT trace_id FROM (
            SELECT trace_id, unnest(list_append(
                [coalesce(pair.json::JSON, to_json(pair.text)) FOR pair IN pairs IF pair.key = $1],
                json_extract(resource, $2)
            )) AS found
            FROM attribute_sets
        )
        WHERE (found ->> '$') = $3 OR list_contains(found ->> '$[*]', $3)
    """
    return texts(sql.query(place, select, [key, pointer, value], [_ATTRIBUTES], confined=False)["trace_id"])


def stored_traces(place: Place, trace_ids: Collection[str]) -> set[str]:
    """Looks in both tables, so that a deletion that was cut short can be repeated."""
    select = "SELECT DISTINCT trace_id FROM trace_ids WHERE trace_id IN ?::VARCHAR[]"
    return texts(sql.query(place, select, [list(trace_ids)], [_TRACE_IDS], confined=False)["trace_id"])


def evaluation_traces(place: Place, trace_ids: Collection[str]) -> set[str]:
    """Names the traces that would keep the evaluations which know these only by a response's id."""
    links = current_rows(Table(place, TRAJECTORIES), trace_ids, ["links"])["links"]
    return {trace_id_for_response(link.partition(" ")[0]) for link in texts(pc.list_flatten(links))}


def erase(place: Place, trace_ids: Collection[str]) -> None:
    """Deletes the traces' bytes at once, even from under a reader. Call it without a writer's lease."""
    with place.lease("reader"), place.without("writer", wait=True):
        used_before = recordings_in_use(place)
        for layout in (TRAJECTORIES, SPANS):
            _remove(place, layout, trace_ids, at_once=place.is_local)
            table = Table(place, layout)
            table.delete_replaced()
            # On S3, a file that was never committed may remain. No repair may take the traces from it.
            for name in unlisted_files(table):
                stored = intact_rows(place, layout, place.path(layout.name, name))
                if any(not texts(rows["trace_id"]).isdisjoint(trace_ids) for rows in stored):
                    table.mark_replaced([name])
        for name in used_before - recordings_in_use(place):
            place.delete(place.path(recordings.FOLDER, name))


def recordings_in_use(place: Place) -> set[str]:
    """Names the files of the recordings that a stored trial refers to."""
    select = "SELECT DISTINCT text FROM trial_texts WHERE starts_with(text, ?)"
    found = sql.query(place, select, [recordings.REFERENCE_START], [_TRIAL_TEXTS], confined=False)
    return set(filter(None, map(recordings.file_name, texts(found["text"]))))


def missing_recordings(place: Place) -> list[str]:
    in_use = recordings_in_use(place) if Table(place, SPANS).files else set()
    return sorted(in_use.difference(place.names(recordings.FOLDER)))


def delete_unused_recordings(place: Place) -> None:
    """Call it without a lease. On S3, where nothing keeps a writer out, a recent file stays."""
    if not place.names(recordings.FOLDER):
        return
    cutoff = time.time_ns() - (0 if place.is_local else GRACE_HOURS * 3600e9)
    with suppress(BlockingIOError), place.without("reader", wait=False):
        in_use = recordings_in_use(place)
        for name, entry in place.entries(recordings.FOLDER).items():
            if name not in in_use and (entry.mtime_ns or 0) < cutoff:
                place.delete(entry.path)


def _remove(
    place: Place, layout: Layout, trace_ids: Collection[str], at_once: bool, whole_files_only: bool = False
) -> None:
    table, doomed = Table(place, layout), pa.array(list(trace_ids), pa.string())

    def successors(files: list[DataFile]) -> Iterator[DataFile | None]:
        for file in files:
            if at_once and Table(place, layout).files != table.files:
                delete_leftovers(place)
            ids = table.joined(table.scan([file], ["trace_id"]), ["trace_id"])["trace_id"]
            found = pc.is_in(ids, doomed)
            if pc.all(found).as_py():
                yield None
            elif whole_files_only or not pc.any(found).as_py():
                yield file
            else:
                yield table.write(
                    rows.filter(pc.invert(pc.is_in(rows["trace_id"], doomed))) for rows in table.scan([file])
                )

    rewrite_every_file(place, layout, successors)
    if at_once:
        delete_leftovers(place)
