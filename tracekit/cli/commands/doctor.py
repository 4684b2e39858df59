import sys
from typing import TYPE_CHECKING

import click

from tracekit.cli import BAD_INPUT
from tracekit.cli.options import with_project
from tracekit.cli.output import emit, say, say_table

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tracekit.recorder.diagnosis import Diagnosis
    from tracekit_replay.core.golden import Golden
    from tracekit_replay.project import Project

_WORDS = {True: "yes", False: "no", None: "unknown"}


@click.command("doctor")
@click.option("--agent", metavar="MODULE:FUNCTION", help="Also import this agent and look at its tools.")
@with_project
def command(project: "Project", as_json: bool, agent: str | None) -> None:
    """Say which frameworks are here, what is recorded and played back, and whether the store is whole.

    Exits with 2 for a problem that would stop a replay, as the replay would.
    """
    from dataclasses import asdict

    from tracekit.nightly.needs import tool_mode
    from tracekit.recorder.diagnosis import diagnose
    from tracekit.recorder.export.destinations import open_destination
    from tracekit_replay.core.records import GUARD_LABELS
    from tracekit_replay.trial.agents import agent_kind, missing_consent
    from tracekit_replay.trial.checkup import sealed_project

    project = project.overridden(agent=agent)
    agent = project.agent if project.agent and agent_kind(project.agent) == "python" else None
    destination = open_destination(project.root, project.store_location)
    with sealed_project(project.root, project.settings) as sealed:
        diagnosis = diagnose(agent, sealed.run)
        guard = sealed.guard(project.agent)
        diagnosis.warnings += sealed.notes()
    diagnosis.problems += tool_mode(project)
    if project.agent and (refusal := missing_consent(project.agent, guard, project.settings)):
        diagnosis.problems.append(refusal)
    if (agent or not project.agent) and not diagnosis.problems:
        _check_goldens(project, diagnosis)
    _check_store(project, diagnosis)
    if as_json:
        error = {"error": "\n".join(diagnosis.problems)} if diagnosis.problems else {}
        found = {key: value for key, value in asdict(diagnosis).items() if key != "intercept_entries"}
        emit({"agent": agent, "recorded_to": str(destination), "guard": guard, **found, **error})
    else:
        say(f"Spans go to {destination}.")
        say(f"Guard of trials: {GUARD_LABELS[guard]}.\n")
        _show(diagnosis, agent)
    sys.exit(BAD_INPUT if diagnosis.problems else 0)


def _check_store(project: "Project", diagnosis: "Diagnosis") -> None:
    from tracekit_collectors.core.errors import TracekitError
    from tracekit_collectors.store import Store
    from tracekit_collectors.store.maintenance import check

    try:
        found = check(project.store) if isinstance(project.store, Store) else []
    except TracekitError as error:
        diagnosis.warnings.append(f"The store could not be checked. {error}")
        return
    for damage in found:
        stops_queries = damage.kind not in ("unlisted", "inbox")
        advice = "" if damage.repair else " Run `tracekit maintain`."
        (diagnosis.problems if stops_queries else diagnosis.warnings).append(
            f"In the store, {damage}{advice}"
        )


def _check_goldens(project: "Project", diagnosis: "Diagnosis") -> None:
    from tracekit_replay.core.protocol import ways_out
    from tracekit_replay.goldens.files import load_goldens
    from tracekit_replay.matching.policy import ToolPolicy
    from tracekit_replay.trial.cassette import tool_names

    goldens = load_goldens(project.goldens_folder).values()
    called = {name for golden in goldens for name in tool_names(golden)}
    if not (unseen := ToolPolicy.of(project.settings).unguarded(called, diagnosis.tools)):
        return
    if project.agent:
        stuck = [] if diagnosis.builds_tools else unseen
        doubt = "which the agent's import does not make. Replay checks them at the first model request."
    else:
        stuck = sorted(_recorded_without_a_span(project, goldens).intersection(unseen))
        doubt = "which cannot be checked until an agent is named."
    if stuck:
        mend = ways_out(stuck, diagnosis.intercept_entries)
        diagnosis.problems.append(f"The goldens call {', '.join(stuck)}, which cannot be played back. {mend}")
    else:
        diagnosis.warnings.append(f"The goldens call {', '.join(unseen)}, {doubt}")


def _recorded_without_a_span(project: "Project", goldens: "Iterable[Golden]") -> set[str]:
    """Only the model's messages told of these tools, so no hook stood before them."""
    sources = [golden.source.trace_id for golden in goldens if golden.source and golden.source.trace_id]
    calls = (
        [call for run in project.store.trajectories(sources) for call in run.tool_calls] if sources else []
    )
    return {call.name for call in calls} - {call.name for call in calls if call.span_id}


def _show(diagnosis: "Diagnosis", agent: str | None) -> None:
    from tracekit.recorder.frameworks import FRAMEWORKS

    how = {each.title: "yes" if each.runs_tools else "with @tool or `intercept`" for each in FRAMEWORKS}
    rows = [
        (
            found.framework,
            found.version,
            _WORDS[found.recorded],
            how[found.framework] if found.played_back else _WORDS[found.played_back],
        )
        for found in diagnosis.frameworks
        if found.used or not agent
    ]
    if rows:
        say_table(("imported" if agent else "installed", "version", "recorded", "tools played back"), rows)
    else:
        absent = f"{agent} imports no supported framework" if agent else "No supported framework is installed"
        say(f"{absent}. Name the tools under `intercept` in tracekit.toml, or mark them with @tracekit.tool.")
    if not agent:
        say("\nPass --agent module:function to check an agent's own tools.")
    elif unused := [found.framework for found in diagnosis.frameworks if not found.used]:
        say(f"\nInstalled, but not imported: {'; '.join(unused)}")
    if agent:
        others = ["those of its frameworks"] if diagnosis.tools != diagnosis.own_tools else []
        say(f"Tools played back: {', '.join([*diagnosis.own_tools, *others]) or 'none found'}")
    for warning in diagnosis.warnings:
        say(f"Note: {warning}", fg="yellow")
    for problem in diagnosis.problems:
        say(f"Problem: {problem}", fg="red")
