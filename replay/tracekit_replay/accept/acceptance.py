"""Taking a trial's behaviour into its golden, after a deliberate change of the agent."""

from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import replace as with_fields
from pathlib import Path
from typing import TYPE_CHECKING

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.accept.missed_writes import how_to_get_a_result, play_to_the_end, use_a_terminal
from tracekit_replay.accept.trials import choose_trial, missed_tools, whole_case_id
from tracekit_replay.core.golden import Behaviour, Golden
from tracekit_replay.core.settings import Settings
from tracekit_replay.core.trial import PlayedTurn, Trial
from tracekit_replay.goldens.diffs import file_diff
from tracekit_replay.goldens.drafts import draft_behaviour, objection
from tracekit_replay.goldens.editing import (
    CaseEditor,
    adds_nothing,
    is_same,
    supersedes,
    with_behaviours,
)
from tracekit_replay.goldens.files import golden_path, write_golden
from tracekit_replay.goldens.personal import Replacement
from tracekit_replay.history import load_run
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.run.rescoring import offline_grader
from tracekit_replay.trial.cassette import Recordings

if TYPE_CHECKING:
    from tracekit_replay.trial.agents import Launcher


@dataclass(frozen=True)
class Acceptance:
    run_id: str
    case_id: str
    trial: int
    path: Path
    diff: str
    """Empty if the golden had this behaviour already."""
    variants: int
    replacements: list[Replacement]
    notes: list[str]
    """What the user should know beside the diff."""
    weakens: bool
    """Whether the case would check less than it did. The notes say what."""


def accept(
    project: Project,
    run_id: str,
    case_id: str,
    *,
    trial: int | None = None,
    replace: int | None = None,
    dry_run: bool = False,
    launcher: "Launcher | None" = None,
    approve: Callable[[Acceptance], bool] = lambda _: True,
) -> Acceptance:
    """Adds a variant, or replaces the one numbered `replace`: 1 is the golden's own calls and answer.

    A trial whose write missed is run again, which takes a `launcher`. `approve` has the last word.
    """
    run = load_run(project.store, run_id, project.suite_name)
    case_id = whole_case_id(run, case_id)
    golden, editor = CaseEditor.open(project, case_id)
    chosen, played = choose_trial(project, run, case_id, golden, trial)
    if not _same_inputs(golden, played):
        raise TracekitError(
            f"The turns of {case_id} differ from its trial's in run {run.run_id}. Replay the case again, "
            "or promote a fresh conversation with --replace."
        )
    if replace is not None and not 1 <= replace <= _variants(golden):
        raise TracekitError(f"{case_id} has no variant {replace}. Choose one from 1 to {_variants(golden)}.")

    if launcher and run.agent != project.agent and any(map(missed_tools, played)):
        raise TracekitError(
            "The agent has to run again, and that run used another one. Name it with --agent."
        )
    if project.has_own_code and not launcher:
        raise TracekitError(
            f"Your own evaluators have to pass it. {use_a_terminal(project, run.run_id, case_id)}"
        )
    served, played = play_to_the_end(project, launcher, run.run_id, case_id, golden, played)
    changed, is_live, replayed = golden, run.tools == "live", []
    as_it_ran = project.overridden(live=run.versions.overrides.get("live")).settings
    for index, turn in enumerate(served.by_turn()):
        trajectory = _without_missed_reads(played[index], case_id)
        new = draft_behaviour(trajectory)
        new = editor.cleaned(new if is_live else _as_recorded(new, turn, as_it_ran))
        changed = with_behaviours(changed, index, _accepted_with(new, turn.behaviours(), replace))
        replayed.append(_as_replayed(played[index], new))
    _check_passes(project, case_id, changed, replayed)

    losses = _lost_checks(golden, changed, ToolPolicy.of(project.settings))
    carried = sorted({call.name for call in changed.accepted_calls if call.carried_over})
    notes = [
        f"The result of {tool} is carried over from another call. {how_to_get_a_result(tool, case_id)}"
        for tool in carried
    ]
    replacements = []
    if changed.document() != golden.document():
        changed, replacements = editor.with_stand_ins(changed), editor.replacements
    path, diff = golden_path(project.goldens_folder, case_id), file_diff(case_id, golden, changed)
    acceptance = Acceptance(
        run.run_id,
        case_id,
        chosen.trial,
        path,
        diff,
        _variants(changed),
        replacements,
        notes + losses,
        bool(losses),
    )
    if approve(acceptance) and diff and not dry_run:
        write_golden(project.goldens_folder, case_id, changed, project.masker)
    return acceptance


def _without_missed_reads(trial: Trajectory, case_id: str) -> Trajectory:
    """A read that the agent went on without is no loss. If it stopped there, its answer is an apology."""
    calls = trial.tool_calls
    if calls and (calls[-1].missed or (trial.error and missed_tools(trial))):
        read = next(call.name for call in reversed(calls) if call.missed)
        raise TracekitError(
            f"This trial needs what {read} would have returned, and the golden has no recording of that "
            f"call. {how_to_get_a_result(read, case_id)}"
        )
    trial = with_fields(trial, tool_calls=[call for call in calls if not call.missed])
    if reason := objection(trial):
        raise TracekitError(f"{case_id} cannot be accepted from this trial. {reason}")
    return trial


def _lost_checks(old: Golden, new: Golden, policy: ToolPolicy) -> list[str]:
    """A trial passes on any one variant, so the weakest variant decides what a turn demands."""

    def writes(behaviour: Behaviour) -> bool:
        return any(
            not call.error and not policy.reads(call.name, call.read_only) for call in behaviour.tool_calls
        )

    def demands_write(golden: Golden) -> bool:
        return any(all(map(writes, turn.behaviours())) for turn in golden.all_turns)

    def checked_answers(golden: Golden) -> set[int]:
        turns = enumerate(golden.all_turns)
        return {number for number, turn in turns if all(each.output_text for each in turn.behaviours())}

    def gates(golden: Golden) -> set[str]:
        asked = (
            [{one.name for one in each.approvals} for each in turn.behaviours()] for turn in golden.all_turns
        )
        return {name for variants in asked for name in set.intersection(*variants)}

    losses = [
        f"This drops the check that {name} asks for approval." for name in sorted(gates(old) - gates(new))
    ]
    if demands_write(old) and not demands_write(new):
        losses.append("This drops the case's only write: an agent that changes nothing would pass.")
    if checked_answers(old) - checked_answers(new):
        losses.append("This drops the check of the answer: any answer would pass.")
    return losses


def _as_recorded(new: Behaviour, turn: Golden, settings: Settings) -> Behaviour:
    """Takes played-back results from the golden, since a trace may show them in another form.

    A result that was carried over stays marked so, since being played back does not make it real.
    """
    recordings, calls, served = Recordings(turn, ToolPolicy.of(settings), settings.rules), [], set()
    for call in new.tool_calls:
        was_played = not ToolPolicy.of(settings).is_listed_live(call.name)
        recorded = recordings.take(call) if was_played else None
        calls.append(recorded.model_copy(update={"args": call.args}) if recorded else call)
        served |= {id(recorded)} if recorded and recorded.carried_over else set()
    sources = (old.source for old in turn.behaviours() if not served.isdisjoint(map(id, old.tool_calls)))
    return new.model_copy(update={"tool_calls": calls, "source": next(sources, new.source)})


def _same_inputs(golden: Golden, played: list[Trajectory]) -> bool:
    # Only text is compared: an input that is a list of messages reads back as its last message.
    turns = golden.all_turns
    is_whole = len(played) == len(turns) or (len(played) < len(turns) and bool(missed_tools(played[-1])))
    return is_whole and all(
        turn.input == trajectory.input
        for turn, trajectory in zip(turns, played, strict=False)
        if isinstance(turn.input, str)
    )


def _variants(golden: Golden) -> int:
    return max(len(turn.behaviours()) for turn in golden.all_turns)


def _accepted_with(new: Behaviour, accepted: list[Behaviour], replace: int | None) -> list[Behaviour]:
    if replace is not None:
        before, after = (
            [old for old in others if not (supersedes(new, old) or adds_nothing(new, old))]
            for others in (accepted[: replace - 1], accepted[replace:])
        )
        same = (old for old in accepted[replace - 1 : replace] if is_same(new, old))
        return [*before, next(same, new), *after]
    for position, old in enumerate(accepted):
        if supersedes(new, old):
            return accepted if is_same(new, old) else [*accepted[:position], new, *accepted[position + 1 :]]
    twins = [old for old in accepted if adds_nothing(new, old)]
    if twins and all(old.output_text != new.output_text for old in twins):
        raise TracekitError(
            "This trial made the golden's calls but got other results, which playback would never serve. "
            "Pass --replace to take the new results."
        )
    return accepted if twins else [*accepted, new]


def _as_replayed(trial: Trajectory, behaviour: Behaviour) -> Trajectory:
    """Gives the trial the case's stand-ins, as its next replay would have them. Its misses stay."""
    cleaned, calls = iter(behaviour.tool_calls), []
    for call in trial.tool_calls:
        kept = call if call.missed else next(cleaned)
        calls.append(with_fields(call, args=kept.args, result=kept.result))
    return with_fields(trial, tool_calls=calls, output_text=behaviour.output_text)


def _check_passes(project: Project, case_id: str, golden: Golden, turns: list[Trajectory]) -> None:
    """Puts the trial to each of the suite's evaluators but the judges."""
    trial = Trial(case_id, [*map(PlayedTurn, golden.by_turn(), turns)])
    [result] = offline_grader(project, {case_id: golden}).grade([trial])
    if not result.passed:
        remedy = "Change that rule or check first."
        if result.missed_reads:
            remedy = how_to_get_a_result(result.missed_reads[0], case_id)
        raise TracekitError(f"This trial would still fail its golden: {result.reason}. {remedy}")
