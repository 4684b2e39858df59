"""Goldens that today's tools and tables have outdated, and retiring them as changes to review."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.case_state import CaseState
from tracekit_replay.core.golden import Golden
from tracekit_replay.goldens.editing import with_behaviours
from tracekit_replay.goldens.files import golden_path, write_golden
from tracekit_replay.history.baseline import forget_case
from tracekit_replay.project import Project
from tracekit_replay.state.findings import Gone
from tracekit_replay.state.outdated import outdated_calls, outdated_tables
from tracekit_replay.upkeep.toolbox import Toolbox

if TYPE_CHECKING:
    from tracekit_replay.state.database import Database, Schema


@dataclass(frozen=True)
class Outdated:
    case_id: str
    reasons: list[str]
    remainder: Golden | None
    """The golden without its outdated variants, if that leaves a whole case."""


def find_outdated(
    goldens: Mapping[str, Golden], toolbox: Toolbox, database: "Database | None"
) -> Iterator[Outdated]:
    schema = database.schema() if database else {}
    for case_id, golden in goldens.items():
        reasons = list(_state_reasons(golden.state, database, schema)) if golden.state and database else []
        remainder = None if reasons else golden
        for number, turn in enumerate(golden.all_turns):
            fitting = []
            for behaviour in turn.behaviours():
                calls = [
                    call for call in behaviour.tool_calls if toolbox.source or call.name in toolbox.tools
                ]
                outdated = list(outdated_calls(calls, toolbox.tools))
                reasons += outdated
                fitting += [] if outdated else [behaviour]
            remainder = with_behaviours(remainder, number, fitting) if remainder and fitting else None
        if reasons:
            yield Outdated(case_id, list(dict.fromkeys(reasons)), remainder)


def retire(project: Project, outdated: Outdated) -> Path:
    """Gives the file that now holds the case. No case is deleted: it moves out of the suite."""
    folder, case_id = project.goldens_folder, outdated.case_id
    if outdated.remainder:
        return write_golden(folder, case_id, outdated.remainder, project.masker)
    shelf = folder_beside(project, "retired")
    names = itertools.chain([case_id], (f"{case_id}-{number}" for number in itertools.count(2)))
    target = next(path for name in names if not (path := shelf / f"{name}.json").exists())
    try:
        shelf.mkdir(exist_ok=True)
        golden_path(folder, case_id).rename(target)
    except OSError as error:
        raise TracekitError(f"{case_id} cannot be moved to {shelf}: {error.strerror}.") from None
    forget_case(project.baseline_file, case_id)
    return target


def folder_beside(project: Project, purpose: str) -> Path:
    return project.goldens_folder.with_name(f"{project.goldens_folder.name}_{purpose}")


def _state_reasons(state: CaseState, database: "Database", schema: "Schema") -> Iterator[str]:
    yield from outdated_tables(state, schema)
    for check in state.sql:
        try:
            database.query(check.query)
        except Gone as gone:
            yield f"a query no longer runs: {gone}"
