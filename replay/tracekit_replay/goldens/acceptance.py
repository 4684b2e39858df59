"""Taking a trial's behaviour into its golden, after a deliberate change of the agent."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tracekit_collectors.errors import TracekitError
from tracekit_collectors.trajectory import ToolCall, Trajectory
from tracekit_replay.goldens.drafts import draft_behaviour, objection
from tracekit_replay.goldens.editing import (
    CaseEditor,
    adds_nothing,
    calls_key,
    file_diff,
    turns_of,
    with_behaviours,
)
from tracekit_replay.goldens.files import golden_path, write_golden
from tracekit_replay.goldens.model import Behaviour, Golden
from tracekit_replay.goldens.personal import Replacement
from tracekit_replay.history import load_run
from tracekit_replay.project import Project
from tracekit_replay.records import Run, Trial
from tracekit_replay.scoring import score_trials
from tracekit_replay.words import listed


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


def accept(
    project: Project,
    run_id: str,
    case_id: str,
    *,
    trial: int | None = None,
    replace: int | None = None,
    dry_run: bool = False,
) -> Acceptance:
    """Adds a variant, or replaces the one numbered `replace`: 1 is the golden's own calls and answer."""
    run = load_run(project.store, run_id, project.suite_name)
    chosen, played = _choose_trial(project, run, case_id, trial)
    golden, editor = CaseEditor.open(project, case_id)
    if not _same_inputs(golden, played):
        raise TracekitError(
            f"The input of {case_id} has changed since run {run.run_id}. Replay the case again."
        )
    if replace is not None and not 1 <= replace <= _variants(golden):
        raise TracekitError(f"{case_id} has no variant {replace}. Choose one from 1 to {_variants(golden)}.")

    changed = golden
    for index, trajectory in enumerate(played):
        new = editor.cleaned(draft_behaviour(trajectory))
        changed = with_behaviours(changed, index, _with(new, turns_of(golden)[index].behaviours(), replace))
        _check_passes(project, changed.by_turn()[index], new)
    replacements = []
    if file_diff(case_id, golden, changed):
        changed, replacements = editor.with_stand_ins(changed), editor.replacements
        if not dry_run:
            write_golden(project.goldens_folder, case_id, changed, project.settings.masking.masker())
    path, diff = golden_path(project.goldens_folder, case_id), file_diff(case_id, golden, changed)
    return Acceptance(run.run_id, case_id, chosen.trial, path, diff, _variants(changed), replacements)


def _same_inputs(golden: Golden, played: list[Trajectory]) -> bool:
    # Only text is compared: an input that is a list of messages reads back as its last message.
    turns = turns_of(golden)
    return len(turns) == len(played) and all(
        turn.input == trajectory.input
        for turn, trajectory in zip(turns, played, strict=True)
        if isinstance(turn.input, str)
    )


def _variants(golden: Golden) -> int:
    return max(len(turn.behaviours()) for turn in turns_of(golden))


def _with(new: Behaviour, accepted: list[Behaviour], replace: int | None) -> list[Behaviour]:
    if replace is not None:
        old = accepted[replace - 1 : replace]
        is_same = old and (old[0].tool_calls, old[0].output_text) == (new.tool_calls, new.output_text)
        return accepted if is_same else [*accepted[: replace - 1], new, *accepted[replace:]]
    twins = [old for old in accepted if adds_nothing(new, old)]
    if twins and all(old.output_text != new.output_text for old in twins):
        raise TracekitError(
            "This trial made the golden's calls but got other results, which playback would never serve. "
            "Pass --replace to take the new results."
        )
    return accepted if twins else [*accepted, new]


def _choose_trial(
    project: Project, run: Run, case_id: str, number: int | None
) -> tuple[Trial, list[Trajectory]]:
    """Of the failed trials, or else of all, one whose calls are the commonest."""
    of_case = [trial for trial in run.trials if trial.case_id == case_id]
    if not of_case:
        known = listed([case.case_id for case in sorted(run.cases, key=lambda case: not case.reason)], 10)
        raise TracekitError(f'Run {run.run_id} has no trial of "{case_id}". Its cases are: {known}.')
    trials = [trial for trial in of_case if number in (None, trial.trial)]
    if not trials:
        known = ", ".join(str(trial.trial) for trial in of_case)
        raise TracekitError(f"Run {run.run_id} has no trial {number} of {case_id}. Choose one of: {known}.")
    usable, reason = [], "The store no longer has its trace. Replay the case again."
    for trial in [trial for trial in trials if trial.passed is False] or trials:
        trace_ids = trial.turn_trace_ids or [trial.trace_id]
        played = project.store.trajectories(trace_ids)
        if objections := [*filter(None, map(objection, played))]:
            reason = objections[0]
        elif len(played) == len(trace_ids):
            usable.append(("".join(calls_key(draft_behaviour(turn)) for turn in played), trial, played))
    if not usable:
        raise TracekitError(f"{case_id} cannot be accepted from run {run.run_id}. {reason}")
    counts = Counter(calls for calls, _, _ in usable)
    _, trial, played = max(usable, key=lambda each: counts[each[0]])
    return trial, played


def _check_passes(project: Project, golden: Golden, behaviour: Behaviour) -> None:
    """A variant that the agent could not pass by behaving just so would be no acceptance."""
    calls = [ToolCall(**dict(call)) for call in behaviour.tool_calls]
    trial = Trajectory("", golden.input, calls, behaviour.output_text)
    [result] = score_trials([(golden, trial)], project.settings)
    if not result.passed:
        raise TracekitError(
            f"This trial would still fail as a variant: {'; '.join(result.reasons)}. "
            "Change the rule that it breaks first."
        )
