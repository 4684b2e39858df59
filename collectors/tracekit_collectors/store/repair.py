"""Repairing a store. A file that cannot be used is moved to `damaged/`, and never deleted.

Each step leaves a state from which the next repair can go on, so a repair may be killed at any moment.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracekit_collectors.core.store_format import FORMAT_FILE
from tracekit_collectors.core.views import View
from tracekit_collectors.decoding.records import ROW
from tracekit_collectors.store import recordings, sql
from tracekit_collectors.store.bundles import bundle_with
from tracekit_collectors.store.compaction import LAYOUTS
from tracekit_collectors.store.damage import (
    MISSING,
    SET_ASIDE,
    Damage,
    content_problem,
    describe,
    folder_damage,
    format_damage,
    intact_rows,
    log_damage,
    table_damage,
    unlisted_files,
)
from tracekit_collectors.store.delta_log import DATA_FILE, LOG, DataFile
from tracekit_collectors.store.ingest import catch_up, ingest
from tracekit_collectors.store.layout import Layout, gathered
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.readings import Whereabouts, deferred_rows, outlines_only
from tracekit_collectors.store.removal import missing_recordings
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.table import REPLACED, Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, open_tables

_NOTHING_LOST = "Nothing was lost."
_OF_TRACES = (SPANS.name, TRAJECTORIES.name, recordings.FOLDER)
_CAUGHT_UP_BATCHES = 8
_TRACES_AT_ONCE = 20_000
_STORED = View("stored", "SELECT DISTINCT trace_id, batch FROM span_rows", {})
_INDEXED = View("indexed", "SELECT trace_id, unnest(span_batches) AS batch FROM current_rows", {})
_SIZES = View(
    "sizes",
    """
    SELECT trace_id, batch, 100 + coalesce(strlen(body), 0) + coalesce(list_sum([
        strlen(coalesce(pair.text, pair.json))
        FOR pair IN list_concat(attributes, flatten([e.attributes FOR e IN events]))
    ]), 0) AS size
    FROM span_rows
    """,
    {},
)


def repair(place: Place, *, thorough: bool = True) -> list[Damage]:
    """Repairs what is damaged, and returns it with what was done. Call it without a writer's lease.

    Without `thorough`, it only compares the logs with the files' names and sizes.
    """
    with place.lease("reader"):
        return _Repair(place).run(thorough)


def delete_set_aside(place: Place) -> int:
    """Deletes the files with parts of traces that were set aside, and returns their number."""
    names = [name for name in place.names(SET_ASIDE) if any(f"-{each}-" in name for each in _OF_TRACES)]
    for name in names:
        place.delete(place.path(SET_ASIDE, name))
    return len(names)


class _Repair:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._found: list[Damage] = []
        self._moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())

    def run(self, thorough: bool) -> list[Damage]:
        place = self._place
        for damage in format_damage(place):
            self._note(damage, f"{self._set_aside(FORMAT_FILE)}, and was written anew. {_NOTHING_LOST}")
            place.create()
        if not place.check_format() and not any(place.entries(layout.name) for layout in LAYOUTS):
            return []
        place.create()
        if log_damage(place):
            with place.without("writer", wait=True):
                self._rebuild_logs()
        # Reading every file takes long, so writers are kept out only while the suspects are dealt with.
        suspects = [each.name for layout in LAYOUTS for each in table_damage(Table(place, layout), thorough)]
        others = list(folder_damage(place, thorough)) if thorough else []
        with place.without("writer", wait=True):
            self._repair_folders(others)
            lost = self._drop_damaged_files(suspects)
            if thorough or self._found:
                self._restore_recordings()
                self._restore_index()
            self._adopt_spans(lost)
            self._set_aside_unlisted_trajectories()
        return self._found

    def _rebuild_logs(self) -> None:
        place = self._place
        broken = {damage.folder: damage for damage in log_damage(place)}
        last_read = 0
        for layout in (TRAJECTORIES, SPANS):
            if layout.name not in broken:
                last_read = Table(place, layout).last_batch
                continue
            files = _separate_files(place, layout)
            old_files = list(place.entries(f"{layout.name}/{LOG}"))
            for name in old_files:
                self._set_aside(f"{layout.name}/{LOG}/{name}")
            Table.create(place, layout)
            last_read = max([last_read, *(file.greatest["batch"] for file in files)])
            if last_read:
                Table(place, layout).add(files, last_read)
            kept = f", and the old one is in {SET_ASIDE}/" if old_files else ""
            self._note(broken[layout.name], f"The log was written anew from the table's files{kept}.")
        spans, trajectories = Table(place, SPANS), Table(place, TRAJECTORIES)
        if trajectories.last_batch > spans.last_batch:  # The other log had hidden this.
            Table.for_writing(place, SPANS).add([], trajectories.last_batch)

    def _drop_damaged_files(self, suspects: Collection[str]) -> list[tuple[Damage, DataFile]]:
        """Takes damaged files out of their tables. Returns those of spans, whose rows may yet be saved."""
        lost = []
        for layout in LAYOUTS:
            table = Table(self._place, layout)
            for damage in table_damage(table, suspects):
                [file] = [file for file in table.files if file.name == damage.name]
                Table.for_writing(self._place, layout).unlist(file)
                if layout is SPANS:
                    self._found.append(damage)
                    lost.append((damage, file))
                else:
                    moved = f"{self._set_aside(damage.path)}. " if damage.problem != MISSING else ""
                    self._note(damage, f"{moved}Its trajectories were read again from their spans.")
        return lost

    def _restore_index(self) -> None:
        """Gives a deferred row to each trace whose row is lost or does not know of all its spans."""
        place = self._place
        if not Table(place, SPANS).files:
            return
        spans, _ = self._caught_up()
        unknown = "SELECT trace_id FROM stored ANTI JOIN indexed USING (trace_id, batch) WHERE batch <= $1"
        views = [_STORED, _INDEXED, _SIZES]
        if not len(sql.query(place, f"{unknown} LIMIT 1", [spans.last_batch], views, False)):
            return
        select = f"""
            SELECT trace_id, list(DISTINCT batch) AS batches, sum(size)::BIGINT AS size FROM sizes
            WHERE trace_id IN ({unknown}) GROUP BY ALL ORDER BY min(batch)
        """
        traces = sql.query(place, select, [spans.last_batch], views, confined=False)
        spans, trajectories = self._caught_up()
        batch = spans.last_batch + 1

        def parts() -> Iterator[pa.Table]:
            for some in traces.to_batches(_TRACES_AT_ONCE):
                places = {
                    row["trace_id"]: Whereabouts(sorted(row["batches"]), row["size"], is_deferred=True)
                    for row in some.to_pylist()
                }
                yield deferred_rows(trajectories, places, batch)

        spans.add([], batch)
        trajectories.append(parts(), batch)
        if all(damage.folder != TRAJECTORIES.name for damage in self._found):
            damage = Damage("index", TRAJECTORIES.name, f"lacked the rows of {len(traces):,} traces")
            self._note(damage, f"They were read again from their spans. {_NOTHING_LOST}")

    def _caught_up(self) -> tuple[Table, Table]:
        """A crash leaves one batch unread. Damage may leave thousands, which a new index skips."""
        spans, trajectories = open_tables(self._place, for_writing=True)
        if spans.last_batch - trajectories.last_batch <= _CAUGHT_UP_BATCHES:
            catch_up(self._place, spans.last_batch, outlines_only)
        return spans, Table(self._place, TRAJECTORIES)

    def _adopt_spans(self, lost: list[tuple[Damage, DataFile]]) -> None:
        """Commits the spans of unlisted files anew. Those that are stored already are skipped, as ever."""
        place, table = self._place, Table(self._place, SPANS)
        damaged = {file.name for _, file in lost}
        at_risk = {file.name: self._traces_in(file) for _, file in lost}
        saved: Counter[Any] = Counter()
        abandoned = set(unlisted_files(table, only_old=True))
        # After damage, a file that was marked as replaced may hold the only copy of its rows.
        for name in unlisted_files(table, marked_too=bool(lost)):
            path, added = place.path(SPANS.name, name), 0
            for rows in gathered(intact_rows(place, SPANS, path)):
                rows = recordings.with_values(place, SPANS, rows)
                batch = ingest(place, rows.select(ROW.names))
                added += batch.records if batch else 0
                if lost:
                    saved.update(zip(rows["trace_id"].to_pylist(), rows["batch"].to_pylist(), strict=True))
            if name in damaged:
                continue
            if problem := content_problem(place, path):
                moved = self._set_aside(f"{SPANS.name}/{name}")
                damage = Damage("unlisted", f"{SPANS.name}/{name}", f"is not in the log, and {problem}")
                self._note(damage, f"{moved}. Spans that only this file held are lost; {added:,} were saved.")
                continue
            if (
                added or name in abandoned
            ):  # On S3, a recent file may be a merge that is about to be committed.
                table.mark_replaced([name])
            if added:
                damage = Damage("unlisted", f"{SPANS.name}/{name}", "was not listed in its table's log")
                self._note(damage, f"Its {added:,} spans and log records were adopted.")
        for damage, file in lost:
            self._report_loss(damage, file, at_risk[file.name], saved)

    def _report_loss(
        self, damage: Damage, file: DataFile, at_risk: list[dict[str, Any]], saved: Counter[Any]
    ) -> None:
        """`saved` counts the rows that were found in unlisted files, by their trace and their batch."""
        first, last = file.least["batch"], file.greatest["batch"]
        damage.lost_records = max(
            0, file.rows - sum(n for (_, batch), n in saved.items() if first <= batch <= last)
        )
        if damage.lost_records:
            hit = {row["trace_id"] for row in at_risk if (row["trace_id"], row["batch"]) not in saved}
            damage.lost_traces = sorted(hit)
        moved = f"{self._set_aside(damage.path)}. " if damage.problem != MISSING else ""
        loss = (
            f"Lost: {damage.lost_records:,} of its {file.rows:,} spans and log records, "
            f"from {len(damage.lost_traces):,} traces. What had been read from those traces stays."
        )
        damage.repair = moved + (loss if damage.lost_records else _NOTHING_LOST)

    def _traces_in(self, file: DataFile) -> list[dict[str, Any]]:
        bounds = [file.least["batch"], file.greatest["batch"]]
        select = "FROM indexed WHERE batch BETWEEN ? AND ?"
        return sql.query(self._place, select, bounds, [_INDEXED], confined=False).to_pylist()

    def _set_aside_unlisted_trajectories(self) -> None:
        damaged = any(damage.folder == TRAJECTORIES.name for damage in self._found)
        for name in unlisted_files(Table(self._place, TRAJECTORIES), only_old=not damaged):
            damage = Damage("unlisted", f"{TRAJECTORIES.name}/{name}", "was not listed in its table's log")
            self._note(damage, f"{self._set_aside(damage.path)}. It held only what is read from spans.")

    def _repair_folders(self, found: list[Damage]) -> None:
        for damage in found:
            self._place.delete(self._place.receipt(damage.folder, damage.name))
            if damage.folder.endswith("/bundles"):
                self._note(damage, f"{self._set_aside(damage.path)}. It was a copy. {_NOTHING_LOST}")
            elif damage.problem == MISSING:
                self._note(damage, "Its rows are lost, unless you copy it back from a backup.")
            elif damage.folder == recordings.FOLDER:
                self._set_aside(damage.path)
            elif bundle := bundle_with(self._place, damage.folder, damage.name):
                copy = self._set_aside(f"{damage.folder}/bundles/{bundle}").removeprefix("It is now ")
                self._note(damage, f"{self._set_aside(damage.path)}. A copy of its rows is in {copy}.")
            else:
                self._note(damage, f"{self._set_aside(damage.path)}. Its rows are lost.")

    def _restore_recordings(self) -> None:
        for name in missing_recordings(self._place):
            recordings.write_recording(self._place, name, recordings.LOST)
            damage = Damage("other_file", f"{recordings.FOLDER}/{name}", "is missing or damaged")
            self._note(
                damage, "One value of past trials is lost, until a trial is given the same value again."
            )

    def _set_aside(self, path: str) -> str:
        place, target = self._place, f"{SET_ASIDE}/{self._moment}-{path.replace('/', '-')}"
        if place.is_local:
            Path(place.path(SET_ASIDE)).mkdir(exist_ok=True)
        place.filesystem.move(place.path(path), place.path(target))
        return f"It is now {target}"

    def _note(self, damage: Damage, repair: str) -> None:
        damage.repair = repair
        self._found.append(damage)


def _separate_files(place: Place, layout: Layout) -> list[DataFile]:
    """Finds the files that share no batch with another, so that a new log can list them as they are."""
    entries = place.entries(layout.name)
    names = [name for name in entries if DATA_FILE.fullmatch(name) and name + REPLACED not in entries]
    files = sorted(filter(None, (describe(place, layout, name) for name in names)), key=_first_batch)
    reached = accumulate((file.greatest["batch"] for file in files), max, initial=0)
    following = [*map(_first_batch, files[1:]), float("inf")]
    return [
        file
        for file, before, after in zip(files, reached, following, strict=False)
        if before < file.least["batch"] and file.greatest["batch"] < after
    ]


def _first_batch(file: DataFile) -> int:
    return file.least["batch"]
