"""The suite, held against today's tools and tables."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit_replay.core.golden import Golden
from tracekit_replay.goldens.files import load_goldens
from tracekit_replay.project import Project
from tracekit_replay.trial.agents import Launcher
from tracekit_replay.upkeep.gaps import Gap, find_gaps
from tracekit_replay.upkeep.retirement import find_outdated, retire
from tracekit_replay.upkeep.toolbox import todays_tools

if TYPE_CHECKING:
    from tracekit_replay.state.environment import Environment
    from tracekit_replay.upkeep.drafts import Draft


@dataclass(frozen=True)
class OutdatedCase:
    case_id: str
    reasons: list[str]
    whole: bool
    """False where only some of its variants are outdated."""
    retired_to: Path | None


@dataclass
class Review:
    tools_from: str | None
    notes: list[str] = field(default_factory=list)
    """What could not be checked, and why."""
    outdated: list[OutdatedCase] = field(default_factory=list)
    untouched: list[Gap] = field(default_factory=list)
    drafts: list["Draft"] = field(default_factory=list)


def review_suite(project: Project, launcher: Launcher, *, retiring: bool, drafting: bool) -> Review:
    drafter = None
    if drafting:  # Drafts and the application's state need SQLAlchemy, which is slow to import.
        from tracekit_replay.upkeep.drafts import Drafter

        drafter = Drafter(project, launcher)
    goldens = load_goldens(project.goldens_folder)
    toolbox = todays_tools(project, launcher, goldens)
    review = Review(toolbox.source)
    if toolbox.problem:
        outcome = f"The tools are those of {toolbox.source}" if toolbox.source else "Not all tools are known"
        review.notes.append(f"{outcome}: {toolbox.problem}.")
    with contextlib.ExitStack() as resources:
        state = project.settings.state
        wanted = state and (state.database or drafter)
        environment = resources.enter_context(_clean_environment(project)) if wanted else None
        database = environment.database if environment else None
        for each in list(find_outdated(goldens, toolbox, database)):
            moved = retire(project, each) if retiring else None
            review.outdated.append(OutdatedCase(each.case_id, each.reasons, not each.remainder, moved))
        tables = database.schema().items() if database else ()
        schema = {name: table for name, table in tables if state and not state.ignores(name)}
        goldens = load_goldens(project.goldens_folder) if retiring else goldens
        review.untouched = find_gaps(goldens.values(), toolbox.described, schema)
        if drafter:
            review.drafts = drafter.draft(review.untouched, goldens, toolbox.described, schema, environment)
    return review


@contextlib.contextmanager
def _clean_environment(project: Project) -> Iterator["Environment"]:
    from tracekit_replay.state.environment import Environment

    with Environment(project, {}) as environment, environment.as_outage():
        # A reset is what brings the schema up to date.
        environment.prepare(Golden(input="", tool_calls=[]))
        yield environment
