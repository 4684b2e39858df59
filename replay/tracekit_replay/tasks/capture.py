"""Running the agent once, with its real tools, to make a golden."""

import contextlib
from typing import Any

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.trial import Trial
from tracekit_replay.goldens.files import golden_path
from tracekit_replay.goldens.promotion import Promotion, promote
from tracekit_replay.project import Project
from tracekit_replay.run.loop import store_traces
from tracekit_replay.run.plan import new_run_id, trial_setup
from tracekit_replay.trial.agents import Launcher, Outage
from tracekit_replay.trial.runner import Runner


def capture(
    project: Project, launcher: Launcher, case_id: str, given: Any, keep_personal_data: bool
) -> Promotion:
    golden_path(project.goldens_folder, case_id)  # A name that will be refused should not cost a run.
    with contextlib.ExitStack() as resources:
        if project.settings.state:
            from tracekit_replay.state.environment import Environment

            resources.enter_context(Environment(project, {})).prepare(Golden(input=given, tool_calls=[]))
        trajectory = run_once(project, launcher, case_id, given)
    [promotion] = promote(project, [trajectory], case_id=case_id, keep_personal_data=keep_personal_data)
    return promotion


def run_once(project: Project, launcher: Launcher, case_id: str, given: Any) -> Trajectory:
    return run_live(project, launcher, case_id, Golden(input=given, tool_calls=[])).turns[0].trajectory


def run_live(project: Project, launcher: Launcher, case_id: str, case: Golden) -> Trial:
    return run_case(project.overridden(tools="live", mode="empirical"), launcher, case_id, case)


def run_case(project: Project, launcher: Launcher, case_id: str, case: Golden) -> Trial:
    with Runner(trial_setup(project, launcher, f"capture-{new_run_id()}"), {case_id: case}) as runner:
        trial = runner.run_trial(case_id)
    assert trial
    store_traces(project.store, [trial])
    if trial.outage:
        raise Outage(trial.outage)
    [turn] = trial.turns
    if turn.trajectory.error:
        raise TracekitError(f"No golden was saved: {turn.trajectory.error}")
    return trial
