"""Keeping a store in order: what `tracekit maintain` does on request, and what a collector does by itself."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.ingest.inbox import Claim
from tracekit_collectors.store import recordings
from tracekit_collectors.store.arrivals import arrived_rows
from tracekit_collectors.store.columns import texts
from tracekit_collectors.store.compaction import LAYOUTS, delete_leftovers, sweep
from tracekit_collectors.store.damage import Damage, find_damage
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.rebuild import rebuild
from tracekit_collectors.store.removal import (
    delete_unused_recordings,
    erase,
    evaluation_traces,
    expire,
    expired_traces,
    missing_recordings,
    stored_traces,
    traces_with_attribute,
)
from tracekit_collectors.store.repair import delete_set_aside, repair
from tracekit_collectors.store.span_table import SPANS
from tracekit_collectors.store.store import DiskFull, Store
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, whole_runs

log = logging.getLogger(__name__)

_CHECKED_WHOLE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class MaintenancePlan:
    delete_traces: Sequence[str] = ()
    delete_attributes: Sequence[tuple[str, str]] = ()
    retention_days: float | None = None
    spare: Collection[str] = ()
    rebuild: bool = False
    scheduler: str | None = None


@dataclass
class MaintenanceReport:
    damage: list[Damage] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    deleted_damaged_files: int = 0
    expired: int = 0
    rebuilt: bool = False
    merged_files: int = 0
    records: int = 0
    """How many spans and log records the store holds."""
    size: int = 0
    """The bytes of the tables' current files."""


def check(store: Store) -> list[Damage]:
    """Looks for damage and changes nothing. It reads a small store whole, and only sizes in a large one."""
    place = store.place
    with store.explained(), place.lease("reader"), place.without("writer", wait=True):
        size = sum(entry.size or 0 for layout in LAYOUTS for entry in place.entries(layout.name).values())
        found = find_damage(place, thorough=size <= _CHECKED_WHOLE_BYTES) or [
            Damage("other_file", f"{recordings.FOLDER}/{name}", "is missing")
            for name in missing_recordings(place)
        ]
    with store.explained():  # A drainer takes the inbox's lock while it holds a writer's lease.
        return found + _inbox_damage(store)


def maintain(store: Store, plan: MaintenancePlan, *, dry_run: bool = False) -> MaintenanceReport:
    report = MaintenanceReport()
    if dry_run:
        report.damage = check(store)
        with store.reading() as place:
            report.deleted = sorted(_to_delete(place, plan))
            if plan.retention_days:
                report.expired = len(
                    expired_traces(place, plan.retention_days, plan.spare) - {*report.deleted}
                )
    else:
        try:
            _carry_out(store, plan, report)
        except DiskFull:
            if not (plan.retention_days or plan.delete_traces or plan.delete_attributes):
                raise
            report.expired += free_space(store, plan.retention_days, plan.spare)
            _carry_out(store, plan, report)
    with store.opened():
        report.records = sum(file.rows for file in Table(store.place, SPANS).files)
        report.size = sum(file.size for layout in LAYOUTS for file in Table(store.place, layout).files)
    return report


def free_space(store: Store, retention_days: float | None, spare: Collection[str]) -> int:
    """Makes room on a full disk, without first draining the inbox. Returns how many traces expired."""
    place = store.place
    with store.opened(), place.without("writer", wait=True):
        place.release_reserve()
        delete_leftovers(place)
        if not retention_days:
            return 0
        kept, waiting = {*spare}, store.inbox.peek()
        while waiting:  # A trace with a span or a tag in the inbox is not old.
            kept |= texts(arrived_rows(waiting)["trace_id"])
        return expire(place, retention_days, kept, at_once=True)


def keep_in_order(store: Store, retention_days: float | None, spare: Callable[[], Collection[str]]) -> None:
    """Does a collector's round: it takes in what a crash left behind, applies retention and frees space."""
    place = store.place
    with store.opened():
        if not Table(place, SPANS).last_batch:
            return
    repair_and_log(store, thorough=False)
    if retention_days:
        with store.writing():
            expired = expire(place, retention_days, spare())
        if expired:
            with store.explained():
                delete_unused_recordings(place)
    with store.explained():
        sweep(place)
        place.keep_reserve()


def repair_and_log(store: Store, *, thorough: bool) -> bool:
    """Tells whether it repaired anything. It leaves S3 alone, where no lock keeps other collectors out."""
    with store.explained():
        repaired = repair(store.place, thorough=thorough) if store.place.is_local else []
    for damage in repaired:
        log.warning("The store was repaired: %s", damage)
    if repaired:
        store.finish_reading()
    return bool(repaired)


def _carry_out(store: Store, plan: MaintenancePlan, report: MaintenanceReport) -> None:
    place = store.place
    with store.explained():
        report.damage += repair(place)
        store.inbox.retry_failed()
    damaged_before = store.inbox.damaged()
    store.drain()
    report.damage += [each for each in _inbox_damage(store) if place.home / each.path not in damaged_before]
    with store.explained():
        for name in store.inbox.missing():
            store.inbox.forget(name)
    with store.reading() as current:
        doomed = _to_delete(current, plan)
        if not Table(place, SPANS).last_batch:
            return
        if plan.delete_traces or plan.delete_attributes:
            report.deleted = sorted(doomed)
            # These go first, because only the traces' own rows lead to them.
            if doomed and (evaluations := stored_traces(place, evaluation_traces(place, doomed))):
                erase(place, evaluations)
            erase(place, doomed)
            report.deleted_damaged_files = _erase_set_aside(store, doomed, plan)
    with store.writing():
        if plan.retention_days:
            report.expired += expire(place, plan.retention_days, plan.spare)
        if plan.rebuild:
            rebuild(place, plan.scheduler)
            report.rebuilt = True
    with store.explained():
        sweep(place)
        delete_unused_recordings(place)
    with suppress(DiskFull):  # Merging needs room for a copy, and all else is done.
        report.merged_files = store.compact()
    place.keep_reserve()


def _inbox_damage(store: Store) -> list[Damage]:
    stored = "The requests in it that were whole are stored, and the rest is lost."
    retried = "It stays there, and `tracekit maintain` tries it again."
    return [
        *(
            Damage("inbox", f"inbox/damaged/{path.name}", "is damaged", stored)
            for path in store.inbox.damaged()
        ),
        *(
            Damage("inbox", f"inbox/{path.name}", "could not be stored", retried)
            for path in store.inbox.failed()
        ),
        *(
            Damage("inbox", f"inbox/{name}.otlp", "was removed before it was stored", "Its spans are lost.")
            for name in store.inbox.missing()
        ),
    ]


def _erase_set_aside(store: Store, trace_ids: Collection[str], plan: MaintenancePlan) -> int:
    """Nobody can tell whose spans the broken part of a file holds, so every damaged file goes."""
    signs = [*map(bytes.fromhex, trace_ids), *(value.encode() for _, value in plan.delete_attributes)]
    paths = store.inbox.damaged() + [
        path
        for path in store.inbox.failed()
        if any(sign in payload for piece in Claim([path]) for _, payload in piece for sign in signs)
    ]
    for path in paths:
        store.inbox.remove(path)
    return len(paths) + delete_set_aside(store.place)


def _to_delete(place: Place, plan: MaintenancePlan) -> set[str]:
    asked = {trace_id.lower() for trace_id in plan.delete_traces}
    found = stored_traces(place, asked) if asked else set()
    if missing := sorted(asked - found):
        raise TracekitError(
            f"The store has no trace {', '.join(missing)}, so nothing was deleted. "
            "Give whole ids, as `tracekit traces --json` lists them."
        )
    for key, value in plan.delete_attributes:
        found |= traces_with_attribute(place, key, value)
    return whole_runs(Table(place, TRAJECTORIES), found)
