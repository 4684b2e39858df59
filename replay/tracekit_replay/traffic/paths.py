"""Finding traces in the store. Trials are left out unless their run or their own id is named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa

from tracekit_collectors.conventions import explain_unread
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_collectors.store.rows import json_rows
from tracekit_replay.goldens.view import goldens_view
from tracekit_replay.history import load_run
from tracekit_replay.history.views import HISTORY_VIEWS
from tracekit_replay.project import Project

_RUN_ID = re.compile(r"latest|20\d{6}-\d{6}(-[0-9a-f]{0,6})?")
_ID_START = re.compile("[0-9a-fA-F]{4,32}")
_PUNCTUATION = ",.;:!?\"'“”()"
_TRIAL = "SELECT run_id, case_id FROM trials WHERE starts_with(trace_id, ?) LIMIT 1"


@dataclass(frozen=True)
class TraceFilter:
    tags: Sequence[str] = ()
    """Any one of them will do."""
    service: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    text: str | None = None
    """Words that the input or the answer has, in any order, or the start of a trace's id."""
    where: str | None = None
    run: str | None = None

    def sql(self, project: Project) -> tuple[str, list[Any]]:
        """A SELECT of the matching rows of `traces`, and its parameters."""
        given = {
            "list_has_any(tags, ?::VARCHAR[])": list(self.tags) or None,
            "service = ?": self.service,
            "start_time >= ?::TIMESTAMPTZ": self.since and self.since.isoformat(),
            "start_time < ?::TIMESTAMPTZ": self.until and self.until.isoformat(),
            "run_id = ?": self.run and load_run(project.store, self.run, project.suite_name).run_id,
        }
        used = {condition: value for condition, value in given.items() if value is not None}
        conditions = [*used] if self.run else [*used, "run_id IS NULL"]
        parameters = list(used.values())
        if words := [word.strip(_PUNCTUATION) or word for word in (self.text or "").split()]:
            has_words = " AND ".join(
                ["contains(lower(concat_ws(' ', input, output_text)), lower(?))"] * len(words)
            )
            is_id = len(words) == 1 and _ID_START.fullmatch(words[0])
            conditions.append(f"({has_words} OR starts_with(trace_id, lower(?)))" if is_id else has_words)
            parameters += words * 2 if is_id else words
        # A query of its own, so that no OR in the user's condition can let trials in.
        source = "traces" if self.where is None else f"(FROM traces WHERE\n{self.where}\n)"
        return f"SELECT * FROM {source} WHERE {' AND '.join(conditions)}", parameters


def query_traces(project: Project, sql: str, parameters: Sequence[Any]) -> pa.Table:
    """Runs a query that holds a `TraceFilter`, whose `where` may name the goldens or the runs."""
    return project.store.query(sql, parameters, views=[goldens_view(project.goldens_folder), *HISTORY_VIEWS])


def list_traces(
    project: Project, chosen: TraceFilter, limit: int | None = None, offset: int = 0
) -> list[dict[str, Any]]:
    """Rows of the `traces` view, newest first."""
    sql, parameters = chosen.sql(project)
    # Ids first, so that the wide columns are read only for the page.
    order = "ORDER BY start_time DESC, trace_id"
    ids = f"SELECT trace_id, start_time FROM ({sql}) {order} LIMIT ? OFFSET ?"
    page = f"FROM traces SEMI JOIN ({ids}) AS page USING (trace_id, start_time) {order}"
    return json_rows(query_traces(project, page, [*parameters, limit, offset]))


def matching_ids(project: Project, chosen: TraceFilter) -> list[str]:
    """Oldest first."""
    sql, parameters = chosen.sql(project)
    rows = query_traces(project, f"SELECT trace_id FROM ({sql}) ORDER BY start_time, trace_id", parameters)
    return [row["trace_id"] for row in rows.to_pylist()]


def find_trace(project: Project, prefix: str) -> tuple[str, Trajectory | None]:
    """The trace whose id begins so, and the agent run that it is part of, if any."""
    if _RUN_ID.fullmatch(prefix.strip()):
        raise TracekitError(
            f'"{prefix}" names a run. See `tracekit report {prefix}` or `tracekit traces --run {prefix}`.'
        )
    start = prefix.strip().lower().removeprefix("0x").replace("-", "")
    if not re.fullmatch("[0-9a-f]{1,32}", start):
        raise TracekitError(f'"{prefix:.60}" is not a trace id. `tracekit traces` lists them.')
    trace_id = start if len(start) == 32 else _completed(project, start)
    if runs := project.store.trajectories([trace_id]):
        return runs[0].trace_id, runs[0]
    sql = "SELECT trace_id FROM traces WHERE list_contains(other_trace_ids, ?)"
    if joined := project.store.query(sql, [trace_id]).to_pylist():
        return find_trace(project, joined[0]["trace_id"])
    return _completed(project, trace_id), None


def named_trajectory(project: Project, prefix: str) -> Trajectory:
    trace_id, trajectory = find_trace(project, prefix)
    if trajectory is None:
        raise TracekitError(
            f"Trace {trace_id} is no agent run. {explain_unread(project.store.spans(trace_id))}"
        )
    return trajectory


def _completed(project: Project, start: str) -> str:
    sql = "SELECT DISTINCT trace_id FROM spans WHERE trace_id >= ? AND trace_id < ? ORDER BY 1 LIMIT 4"
    found: list[str] = [row["trace_id"] for row in project.store.query(sql, [start, f"{start}g"]).to_pylist()]
    if not found and (trials := project.store.query(_TRIAL, [start], views=HISTORY_VIEWS).to_pylist()):
        run_id = trials[0]["run_id"]
        raise TracekitError(
            f'"{start}" is a trial of run {run_id}, whose traces this store lacks: they stay on the machine '
            f"that ran it. Read that job's report, or replay the case here: --case {trials[0]['case_id']}"
        )
    if not found:
        raise TracekitError(f'{project.store_location} has no trace "{start}". `tracekit traces` lists them.')
    if len(found) > 1:
        raise TracekitError(f'"{start}" could be {" or ".join(found)}. Give more of the id.')
    return found[0]
