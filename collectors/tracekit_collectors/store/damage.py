"""Looking for damage in a store. Nothing here changes a file."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from tracekit_collectors.core.store_format import FORMAT_FILE, StoreDamaged
from tracekit_collectors.ingest.inbox import RECEIPTS
from tracekit_collectors.store.compaction import LAYOUTS
from tracekit_collectors.store.delta_log import DATA_FILE, LOG, DataFile
from tracekit_collectors.store.layout import Layout
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.table import REPLACED, Table
from tracekit_collectors.store.trace_table import TRAJECTORIES

SET_ASIDE = "damaged"
"""The folder to which a repair moves the files that it cannot use."""
MISSING = "is missing"

Kind = Literal["format", "log", "table_file", "unlisted", "other_file", "index", "inbox"]

_UNREADABLE = (OSError, ValueError, pa.ArrowNotImplementedError, pa.ArrowIndexError, pa.ArrowTypeError)
_UNCOMMITTED_S = 600
"""How long a writer on S3, where it holds no lock, may take to commit a file."""


@dataclass
class Damage:
    kind: Kind
    path: str
    """Within the store."""
    problem: str
    repair: str = ""
    """What was done about it, and what was lost."""
    lost_records: int = 0
    lost_traces: list[str] = field(default_factory=list)
    """The traces that lost some or all of their spans."""

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.path} {self.problem}. {self.repair}".strip()


def find_damage(place: Place, *, thorough: bool) -> list[Damage]:
    """Checks the logs, and each file's size. `thorough` also reads every byte."""
    found = format_damage(place) + log_damage(place)
    for layout in LAYOUTS:
        if all(damage.folder != layout.name for damage in found):
            found += table_damage(Table(place, layout), thorough)
            found += [
                Damage("unlisted", f"{layout.name}/{name}", "is not listed in its table's log")
                for name in unlisted_files(Table(place, layout), only_old=True)
            ]
    return found + list(folder_damage(place, thorough))


def format_damage(place: Place) -> list[Damage]:
    try:
        place.check_format()
    except StoreDamaged:
        return [Damage("format", FORMAT_FILE, "is damaged")]
    return []


def log_damage(place: Place) -> list[Damage]:
    problems, last_batches = {}, {}
    for layout in (TRAJECTORIES, SPANS):  # In this order, the first is never ahead of the second.
        entries = place.entries(f"{layout.name}/{LOG}")
        try:
            last_batches[layout.name] = Table(place, layout).last_batch
        except StoreDamaged:
            for entry in entries.values():  # An error of the disk or the network is no damage.
                with suppress(FileNotFoundError):
                    place.read(entry.path)
            problems[layout.name] = "cannot be read" if entries else MISSING
        if empty := sorted(name for name, entry in entries.items() if name[:20].isdigit() and not entry.size):
            problems[layout.name] = f"has an empty file, {empty[0]}"
    if last_batches.get(TRAJECTORIES.name, 0) > last_batches.get(SPANS.name, float("inf")):
        problems.setdefault(SPANS.name, "has lost its latest commits")
    return [Damage("log", f"{name}/{LOG}", problem) for name, problem in sorted(problems.items())]


def table_damage(table: Table, thorough: bool | Collection[str]) -> list[Damage]:
    """`thorough` may name the files that are to be read whole."""
    place, folder = table.place, table.layout.name
    entries, found = place.entries(folder), []
    for file in table.files:
        is_read = thorough if isinstance(thorough, bool) else file.name in thorough
        if file.name not in entries:
            problem: str | None = MISSING
        elif entries[file.name].size != file.size:
            problem = f"has {entries[file.name].size:,} bytes in place of {file.size:,}"
        else:
            problem = content_problem(place, table.path(file)) if is_read else None
        if problem:
            found.append(Damage("table_file", f"{folder}/{file.name}", problem))
    # A file that was merged and deleted in the meantime is not missing.
    listed = {file.name for file in Table(place, table.layout).files} if found else set()
    return [damage for damage in found if damage.name in listed]


def unlisted_files(table: Table, *, only_old: bool = False, marked_too: bool = False) -> list[str]:
    """Names the data files that the log does not explain, the oldest first."""
    place = table.place
    entries = place.entries(table.layout.name)
    listed = {file.name for each in (table, Table(place, table.layout)) for file in each.files}
    cutoff = time.time_ns() - _UNCOMMITTED_S * 10**9 if only_old and not place.is_local else float("inf")
    names = [
        name
        for name, entry in entries.items()
        if DATA_FILE.fullmatch(name)
        and name not in listed
        and (marked_too or name + REPLACED not in entries)
        and (entry.mtime_ns or 0) < cutoff
    ]
    return sorted(names, key=lambda name: entries[name].mtime_ns or 0)


def folder_damage(place: Place, thorough: bool) -> Iterator[Damage]:
    """Checks the folders of plain Parquet files. They have no log, but each file has a receipt."""
    for folder in sorted({*place.folders(RECEIPTS)} - {"inbox"}):
        for name in sorted(place.written(folder).difference(place.names(folder))):
            yield Damage("other_file", f"{folder}/{name}", MISSING)
    folders = sorted({*place.folders()} - {SET_ASIDE, RECEIPTS, *(layout.name for layout in LAYOUTS)})
    for folder in (*folders, *(f"{each}/bundles" for each in folders)):
        for name in place.names(folder):
            if problem := content_problem(place, place.path(folder, name), footer_only=not thorough):
                yield Damage("other_file", f"{folder}/{name}", problem)


def content_problem(place: Place, path: str, *, footer_only: bool = False) -> str | None:
    """Fetches the file first, so that an error of the disk or the network is never taken for damage."""
    try:
        content = place.read(path)
    except FileNotFoundError:
        return None
    try:
        parquet = _parse(content)
        for group in range(0 if footer_only else parquet.num_row_groups):
            for piece in parquet.iter_batches(512, [group], use_threads=False):
                piece.validate(full=True)
    except _UNREADABLE as error:
        return f"cannot be read as Parquet ({str(error).strip().splitlines()[0][:120]})"
    return None


def intact_rows(place: Place, layout: Layout, path: str) -> Iterator[pa.Table]:
    """Reads those row groups of a file that can still be read."""
    try:
        content = place.read(path)
    except FileNotFoundError:  # Its writer has withdrawn it.
        return
    try:
        parquet = _parse(content, layout.shared)
    except _UNREADABLE:
        return
    for group in range(parquet.num_row_groups):
        try:
            rows = pa.concat_tables(layout.read(parquet, group, None))
            rows.validate(full=True)
        except _UNREADABLE:
            continue
        yield rows


def describe(place: Place, layout: Layout, name: str) -> DataFile | None:
    """Gives what the log says of a file, from the file's own footer. None if that cannot be read."""
    content = place.read(place.path(layout.name, name))
    try:
        footer = _parse(content).metadata
    except _UNREADABLE:
        return None
    positions = {footer.schema.column(n).path: n for n in range(footer.num_columns)}
    least, greatest = dict.fromkeys(layout.ranged, 0), dict.fromkeys(layout.ranged, 0)
    for column in positions.keys() & layout.ranged:
        groups = map(footer.row_group, range(footer.num_row_groups))
        bounds: list[Any] = [group.column(positions[column]).statistics for group in groups]
        least[column] = min((each.min or 0 for each in bounds if each), default=0)
        greatest[column] = max((each.max or 0 for each in bounds if each), default=0)
    return DataFile(name, len(content), footer.num_rows, least, greatest) if least["batch"] else None


def _parse(content: bytes, shared: Sequence[str] = ()) -> pq.ParquetFile:
    return pq.ParquetFile(
        pa.BufferReader(content), read_dictionary=list(shared), page_checksum_verification=True
    )
