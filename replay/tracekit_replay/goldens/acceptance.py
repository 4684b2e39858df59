"""Taking a trial's behaviour into its golden, after a deliberate change of the agent."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tracekit_collectors.errors import TracekitError
from tracekit_collectors.trajectory import ToolCall, Trajectory
from tracekit_replay.goldens.drafts import draft_behaviour, objection
from tracekit_replay.goldens.editing import CaseEditor, calls_key, file_diff, turns_of, with_behaviours
from tracekit_replay.goldens.files import golden_path, write_golden
from tracekit_replay.goldens.model import Behaviour, Golden
from tracekit_replay.goldens.personal import Replacement
from tracekit_replay.history import load_run
from tracekit_replay.project import Project
from tracekit_replay.records import Run, Trial
from tracekit_replay.scoring import score_trials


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
    chosen, trajectory = _choose_trial(project, run, case_id, trial)
    golden, editor = CaseEditor.open(project, case_id)
    turn = _turn_of(golden, trajectory, case_id)
    new = editor.cleaned(draft_behaviour(trajectory))
    behaviours = turns_of(golden)[turn].behaviours()
    if replace is not None and not 1 <= replace <= len(behaviours):
        raise TracekitError(f"{case_id} has no variant {replace}. Choose one from 1 to {len(behaviours)}.")

    compared = behaviours if replace is None else [behaviours[replace - 1]]
    changed = golden
    if not any((calls_key(new), new.output_text) == (calls_key(old), old.output_text) for old in compared):
        position = len(behaviours) if replace is None else replace - 1
        behaviours[position : position + 1] = [new]
        changed = editor.with_stand_ins(with_behaviours(golden, turn, behaviours))
        _check_passes(project, changed.by_turn()[turn], new)
        if not dry_run:
            write_golden(project.goldens_folder, case_id, changed, project.settings.masking.masker())
    path, diff = golden_path(project.goldens_folder, case_id), file_diff(case_id, golden, changed)
    replacements = editor.replacements if diff else []
    return Acceptance(run.run_id, case_id, chosen.trial, path, diff, len(behaviours), replacements)


def _choose_trial(project: Project, run: Run, case_id: str, number: int | None) -> tuple[Trial, Trajectory]:
    """Of the failed trials, or else of all, one whose calls are the commonest."""
    of_case = [trial for trial in run.trials if trial.case_id == case_id]
    if not of_case:
        known = ", ".join(case.case_id for case in sorted(run.cases, key=lambda case: not case.reason)[:10])
        raise TracekitError(f'Run {run.run_id} has no trial of "{case_id}". Its cases include: {known}.')
    trials = [trial for trial in of_case if number in (None, trial.trial)]
    if not trials:
        known = ", ".join(str(trial.trial) for trial in of_case)
        raise TracekitError(f"Run {run.run_id} has no trial {number} of {case_id}. Choose one of: {known}.")
    by_trace = {
        trial.trace_id: trial for trial in [each for each in trials if each.passed is False] or trials
    }
    stored = project.store.trajectories(list(by_trace))
    if not stored:
        raise TracekitError(f"The store has no trace of that trial of {case_id}. Replay the case again.")
    usable = {each.trace_id: calls_key(draft_behaviour(each)) for each in stored if not objection(each)}
    if not usable:
        raise TracekitError(f"{case_id} cannot be accepted from run {run.run_id}. {objection(stored[0])}")
    counts = Counter(usable.values())
    best = max(stored, key=lambda each: counts[usable.get(each.trace_id, "")])
    return by_trace[best.trace_id], best


def _turn_of(golden: Golden, trajectory: Trajectory, case_id: str) -> int:
    inputs = [turn.input for turn in turns_of(golden)]
    if not golden.turns and not (isinstance(golden.input, str) and isinstance(trajectory.input, str)):
        return 0
    if inputs.count(trajectory.input) != 1:
        raise TracekitError(
            f"The trial's input is not that of exactly one turn of {case_id}. "
            "If the golden has changed since the run, replay the case again."
        )
    return inputs.index(trajectory.input)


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
