"""Running the agent once, with its real tools, to make a golden."""

from typing import Any

from tracekit_collectors.errors import TracekitError
from tracekit_replay.goldens.files import golden_path
from tracekit_replay.goldens.model import Golden
from tracekit_replay.goldens.promotion import Promotion, promote
from tracekit_replay.project import Project
from tracekit_replay.run.plan import new_run_id
from tracekit_replay.runner.agent import Launcher, Outage
from tracekit_replay.runner.runner import Runner


def capture(
    project: Project, launcher: Launcher, case_id: str, given: Any, keep_personal_data: bool
) -> Promotion:
    golden_path(project.goldens_folder, case_id)  # A name that will be refused should not cost a run.
    live = project.overridden(tools="live", mode="empirical")
    with Runner(
        live, launcher, f"capture-{new_run_id()}", {case_id: Golden(input=given, tool_calls=[])}
    ) as runner:
        attempt = runner.attempt(case_id)
    for signal, payload in attempt.payloads:
        if payload:
            project.store.add(payload, signal)
    if attempt.outage:
        raise Outage(attempt.outage)
    [turn] = attempt.turns
    if turn.trajectory.error:
        raise TracekitError(f"No golden was saved: {turn.trajectory.error}")
    [promotion] = promote(project, [turn.trajectory], case_id=case_id, keep_personal_data=keep_personal_data)
    return promotion
