"""Finding out how a trial would have gone on, had its changed write not missed in playback.

After a miss the agent saw an error that production would not have given it, so its retries and its apology
are nothing to accept. The case is run again with that write answered, and the agent shows the rest itself.
"""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import ToolCall, Trajectory
from tracekit_replay.core.golden import Golden, GoldenCall
from tracekit_replay.core.settings import Settings
from tracekit_replay.goldens.drafts import draft_call
from tracekit_replay.goldens.receipts import receipt_for
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import DEFAULT_SUITE, Project

if TYPE_CHECKING:
    from tracekit_replay.trial.agents import Launcher

MOST_RUNS = 5


def use_a_terminal(project: Project, run_id: str, case_id: str) -> str:
    """The page runs none of the user's code, so it gives the command that does."""
    suite = [] if project.suite_name == DEFAULT_SUITE else ["--suite", project.suite_name]
    return f"In a terminal, run `{shlex.join(['tracekit', 'accept', run_id, case_id, *suite])}`."


def play_to_the_end(
    project: Project,
    launcher: "Launcher | None",
    run_id: str,
    case_id: str,
    golden: Golden,
    played: list[Trajectory],
) -> tuple[Golden, list[Trajectory]]:
    """Gives a trial in which no write missed, and the golden with the recordings that answered it."""
    policy = ToolPolicy.of(project.settings)
    if not (wanted := _first_missed_write(played, policy)):
        return golden, played
    # What the trial got from live tools, the next ones get from playback.
    known = {call.key for call in (*golden.accepted_calls, *golden.recordings)}
    answered = (draft_call(call) for turn in played for call in turn.tool_calls if not call.missed)
    golden = _with_recordings(golden, [call for call in answered if call.key not in known])
    for _ in range(MOST_RUNS):
        if missed := _first_missed_write(played, policy):
            golden = _with_recordings(golden, [_receipt(missed, case_id, golden, project.settings)])
        if launcher is None:
            raise TracekitError(
                f"{wanted.name} missed in playback, so the agent has to run again to show what follows it. "
                f"{use_a_terminal(project, run_id, case_id)}"
            )
        played = _run_again(project, launcher, case_id, golden)
        made = {draft_call(call).key for turn in played for call in turn.tool_calls}
        if draft_call(wanted).key in made and not _first_missed_write(played, policy):
            return golden, played
    raise TracekitError(
        f"In {MOST_RUNS} more trials, the agent never made that call to {wanted.name} and came to an end. "
        f"{how_to_get_a_result(wanted.name, case_id)}"
    )


def how_to_get_a_result(tool: str, case_id: str) -> str:
    return (
        f"For a real result, run `tracekit replay --live {tool} --case {case_id}` where the tool can do no "
        f"harm, and then `tracekit accept latest {case_id}`. Or promote a fresh trace with --replace."
    )


def _with_recordings(golden: Golden, calls: Sequence[GoldenCall]) -> Golden:
    return golden.model_copy(update={"recordings": [*golden.recordings, *calls]})


def _first_missed_write(played: Sequence[Trajectory], policy: ToolPolicy) -> ToolCall | None:
    calls = (call for turn in played for call in turn.tool_calls)
    return next((call for call in calls if call.missed and not policy.reads(call.name, call.read_only)), None)


def _receipt(missed: ToolCall, case_id: str, golden: Golden, settings: Settings) -> GoldenCall:
    if receipt := receipt_for(missed, golden, settings.rules):
        return receipt
    of_the_tool = any(call.name == missed.name for call in golden.accepted_calls)
    why = "what it returned there may depend on them" if of_the_tool else "it has no call to that tool"
    rename = (
        "" if of_the_tool else f" If a tool was only renamed: tracekit change-tool OLD --rename {missed.name}"
    )
    raise TracekitError(
        f"Accepting this trial would mean inventing what {missed.name} returns. The golden lacks these "
        f"arguments, and {why}. {how_to_get_a_result(missed.name, case_id)}{rename}"
    )


def _run_again(project: Project, launcher: "Launcher", case_id: str, golden: Golden) -> list[Trajectory]:
    # The page never runs the agent, and these would double the time of its first Case view.
    from tracekit_replay.run.loop import store_traces
    from tracekit_replay.run.plan import new_run_id, trial_setup
    from tracekit_replay.trial.agents import Outage
    from tracekit_replay.trial.runner import Runner

    reads = list(filter(ToolPolicy.of(project.settings).reads, project.settings.live))
    played_back = project.overridden(tools="recorded", mode="empirical", live=reads)
    with Runner(trial_setup(played_back, launcher, f"accept-{new_run_id()}"), {case_id: golden}) as runner:
        trial = runner.run_trial(case_id)
    assert trial
    store_traces(project.store, [trial])
    if trial.outage:
        raise Outage(trial.outage)
    return trial.trajectories
