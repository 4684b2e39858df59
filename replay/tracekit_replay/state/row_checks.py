"""Checks of the database: a query's rows, and all the rows that a trial changed."""

from collections.abc import Iterator, Mapping, Sequence

from tracekit_replay.scoring.values import show
from tracekit_replay.state.case import MOST_ROWS, Row, SqlCheck, TableChanges
from tracekit_replay.state.clock import changed_columns
from tracekit_replay.state.database import Database
from tracekit_replay.state.expected import mismatch, unpaired
from tracekit_replay.state.findings import Gone
from tracekit_replay.state.snapshot import Snapshot, TableDifference, differences
from tracekit_replay.words import listed


def query_fault(check: SqlCheck, database: Database) -> str | None:
    rows = database.query(check.query)
    if rows and (gone := sorted({column for row in check.rows for column in row} - rows[0].keys())):
        raise Gone(f"{show(check.query)} has no column {listed(gone)}")
    if len(rows) > MOST_ROWS:
        return f"{show(check.query)} gave over {MOST_ROWS:,} rows, golden has {len(check.rows)}"
    fault = _rows_fault(check.rows, rows, "returned")
    return fault and f"{show(check.query)}: {fault}"


def changes_fault(expected: Mapping[str, TableChanges], before: Snapshot, after: Snapshot) -> str | None:
    found = differences(before, after)
    faults = [
        f"{table}: {fault}"
        for table in {**expected, **found}
        for fault in _table_faults(expected.get(table, TableChanges()), found.get(table, TableDifference()))
        if fault
    ]
    return "; ".join(faults[:3]) or None


def _table_faults(expected: TableChanges, found: TableDifference) -> Iterator[str | None]:
    yield _rows_fault(expected.added, found.added, "added")
    yield _updates_fault(expected, found)
    yield _rows_fault(expected.removed, found.removed, "removed")


def _rows_fault(expected: Sequence[Row], found: Sequence[Row], verb: str) -> str | None:
    missing, stray = unpaired(expected, found)
    if missing and stray:
        return f"in a row that was {verb}, {mismatch(missing[0], _closest(missing[0], stray))}"
    if missing:
        return f"{_rows(missing)} not {verb}: {show(missing[0])}"
    return f"{_rows(stray)} {verb} that the golden does not have: {show(stray[0])}" if stray else None


def _updates_fault(expected: TableChanges, found: TableDifference) -> str | None:
    named = {column for update in expected.updated for column in update.set}
    wanted = [
        {"where": update.where, "set": update.set, "columns": sorted(update.set)}
        for update in expected.updated
    ]
    made = []
    for old, new in found.updated:
        columns = {
            *changed_columns(old, new),
            *(column for column in named if old.get(column) != new.get(column)),
        }
        if columns:
            made.append(
                {"where": old, "set": {name: new[name] for name in columns}, "columns": sorted(columns)}
            )
    missing, stray = unpaired(wanted, made)
    if missing:
        where, values = missing[0]["where"], missing[0]["set"]
        if twin := next((each for each in stray if not mismatch(where, each["where"])), None):
            fault = mismatch(values, twin["where"] | twin["set"])
            return f"in the row {show(where)}, " + (
                fault or f"the update was {show(twin['set'])}, golden has {show(values)}"
            )
        return f"the row {show(where)} was not updated to {show(values)}"
    if stray:
        return f"{_rows(stray)} updated that the golden leaves alone: {show(stray[0]['where'])} to {show(stray[0]['set'])}"
    return None


def _closest(row: Row, others: Sequence[Row]) -> Row:
    return max(others, key=lambda other: sum(other.get(column) == value for column, value in row.items()))


def _rows(rows: Sequence[Row]) -> str:
    return "a row was" if len(rows) == 1 else f"{len(rows):,} rows were"
