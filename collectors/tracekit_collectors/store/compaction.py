"""Replacing files by better ones, while others read and write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from deltalake.exceptions import CommitFailedError

from tracekit_collectors.store.delta_log import GRACE_HOURS, DataFile
from tracekit_collectors.store.layout import Layout
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS, where
from tracekit_collectors.store.table import REPLACED, Table
from tracekit_collectors.store.trace_table import TRAJECTORIES

LAYOUTS = (SPANS, TRAJECTORIES)

_SMALL_BYTES = 2**20
_SMALL_ROWS_BYTES = 12 * 2**20
_MERGED_BYTES = 128 * 2**20
_MEDIUM_FILES = 64
_ATTEMPTS = 10


def compact(table: Table, at_least: int | None) -> int:
    """Merges small files once there are `at_least` of them, or with None all. Gives how many it merged."""
    groups = _all_groups(table.files) if at_least is None else _due_groups(table, at_least)
    merged = 0
    for group in groups:
        parts = without_superseded(table, group) if table.layout is TRAJECTORIES else table.scan(group)
        if swap(table.place, table.layout, group, table.write(parts), data_change=False):
            merged += len(group)
    return merged


def swap(
    place: Place, layout: Layout, old: Sequence[DataFile], new: DataFile | None, *, data_change: bool = True
) -> bool:
    """Commits `new` in place of `old`. Returns False if a rival has replaced one of them first."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        table = Table.for_writing(place, layout)
        listed = {file.name for file in table.files}
        if new and new.name in listed:  # the commit went through, though S3's answer was lost
            return True
        if not attempts_left or not {file.name for file in old} <= listed:
            break
        with suppress(CommitFailedError):
            table.replace(old, new, data_change=data_change)
            return True
    if new:
        # The old files' marks must not outlive the only other copy of their rows.
        for name in listed.intersection(file.name for file in old):
            place.delete(place.path(layout.name, name + REPLACED))
        place.delete(table.path(new))
    return False


def rewrite_every_file(
    place: Place, layout: Layout, rewrite: Callable[[list[DataFile]], Iterable[DataFile | None]]
) -> None:
    """`rewrite` gives each file's successor: itself, a new one or none. What a rival merges is done again."""
    last_batch = Table(place, layout).last_batch
    done: set[str] = set()
    while files := [
        file
        for file in Table(place, layout).files
        if file.name not in done and file.least["batch"] <= last_batch
    ]:
        for old, new in zip(files, rewrite(files), strict=True):
            if (new == old or swap(place, layout, [old], new)) and new:
                done.add(new.name)


def sweep(place: Place) -> None:
    """Frees the space of replaced files, unless a reader may still need them. Call it without a lease."""
    if not place.is_local:
        for layout in LAYOUTS:
            Table(place, layout).delete_replaced(GRACE_HOURS)
        return
    with suppress(BlockingIOError), place.without("reader", wait=False):
        delete_leftovers(place)


def delete_leftovers(place: Place) -> None:
    """Deletes replaced files, and those that a killed writer left half written. No writer may be at work."""
    for layout in LAYOUTS:
        Table(place, layout).delete_replaced()
        for name, entry in place.entries(layout.name).items():
            if name.startswith(".") and name.endswith(".partial"):
                place.delete(entry.path)


def without_superseded(table: Table, files: Sequence[DataFile]) -> Iterator[pa.Table]:
    """Reads neighbouring files of `trajectories`, without the rows that a later reading has replaced."""
    latest = _latest_batches(table)
    return (_drop_superseded(latest, files[0].least["batch"], rows) for rows in table.scan(files))


def _due_groups(table: Table, at_least: int) -> Iterator[list[DataFile]]:
    """A file is merged only with as much newer data, so each row is rewritten a few times at most."""
    files = table.files
    small = {file.name for file, is_small in zip(files, table.per_file(_is_small), strict=True) if is_small}
    medium = [group for group in _all_groups(files) if len(group) > 2]
    if medium and sum(file.size < _MERGED_BYTES // 2 for file in files) - len(small) >= _MEDIUM_FILES:
        yield medium[0]  # one at a time, as it takes seconds
        return
    for is_small, neighbours in groupby(files, lambda file: file.name in small):
        run = list(neighbours)
        if not is_small:
            continue
        if run[-1] is not files[-1]:  # nothing will ever join these
            yield from _all_groups(run)
            continue
        while len(run) >= at_least and run[0].size > sum(file.size for file in run[1:]):
            del run[0]
        if len(run) >= at_least:
            yield from _all_groups(run)


def _is_small(table: Table, file: DataFile) -> bool:
    """A merge takes time by the rows' own size, and long runs shrink to a fiftieth of that in a file."""
    return file.size < _SMALL_BYTES // 8 or (
        file.size < _SMALL_BYTES and table.uncompressed_size(file) < _SMALL_ROWS_BYTES
    )


def _all_groups(files: Sequence[DataFile]) -> list[list[DataFile]]:
    """Only neighbours are merged, which keeps the rows in the order of their batches."""
    groups: list[list[DataFile]] = [[]]
    size = 0
    for file in files:
        size += file.size
        if size > _MERGED_BYTES:
            groups.append([])
            size = file.size
        groups[-1].append(file)
    return [group for group in groups if len(group) > 1]


def _latest_batches(table: Table) -> pa.Table:
    """Lists the batches of the traces that were read again, newest first, as a search stops at the first."""
    columns = ["key", "batch", "supersedes"]
    scanned = table.scan([file for file in table.files if file.greatest["supersedes"]], columns)
    later = table.joined(
        (rows.filter(pc.greater(rows["supersedes"], pa.scalar(0))) for rows in scanned), columns
    )
    return later.sort_by([("batch", "descending")])


def _drop_superseded(latest: pa.Table, first_batch: int, rows: pa.Table) -> pa.Table:
    newest: Any = latest["batch"].take(pc.index_in(rows["key"], latest["key"].combine_chunks()))
    rows = where(rows, pc.greater_equal(rows["batch"], newest.fill_null(0)))
    # A row whose forerunners were all in these files has none left, and the views need not look for them.
    supersedes = pc.if_else(pc.less(rows["supersedes"], pa.scalar(first_batch)), rows["supersedes"], 0)
    return rows.set_column(rows.schema.get_field_index("supersedes"), "supersedes", supersedes)
