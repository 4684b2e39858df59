"""A run on one screen: the verdict, what changed, the failures, and where to look further."""

import textwrap
from collections.abc import Sequence

from tracekit.cli.output import say
from tracekit.text import one_line
from tracekit_replay.core.records import EvaluatorResult, Run
from tracekit_replay.core.words import counted, listed, percent
from tracekit_replay.evaluators.match import MATCH
from tracekit_replay.run import wording
from tracekit_replay.run.advice import can_be_accepted, real_result_advice

WIDTH = 110
MOST = 3
MOST_NOTES = 5
MOST_BLOCKS = 10
MOST_DIFF_LINES = 4
_OWN_CHANGES = {"system_prompt", "watched_files", "tool_definitions"}
_COLOURS = {"pass": "green", "regressed": "red", "inconclusive": "yellow"}


def show_run(run: Run, further_commands: Sequence[str] = ()) -> None:
    title = "BASELINE" if (run.kind, run.verdict) == ("baseline", "pass") else run.verdict.upper()
    say(f"{title}  {wording.rates(run)}", fg=_COLOURS[run.verdict], bold=True)
    _paragraph(" · ".join([wording.label(run), *wording.facts(run)]), dim=True)
    for reason in run.reasons:
        _paragraph(reason)
    for rise in run.rises:
        _paragraph(wording.rise(rise), fg="yellow")
    _section("What changed", _causes(run))
    _section("Blocked", _blocks(run))
    _section("Failures", _failures(run))
    _section("Checks", _checks(run.evaluators))
    for warning in run.warnings[:MOST_NOTES]:
        _paragraph(f"Note: {warning}", fg="yellow")
    if rest := run.warnings[MOST_NOTES:]:
        say(f"And {counted(len(rest), 'more note')} in the report.", fg="yellow")
    failed = _failed_trace(run)
    commands = [f"show {failed[:12]}"] if failed else []
    commands += [f"report {run.run_id}", *further_commands, *(["drift"] if run.mode == "empirical" else [])]
    say(f"\nLook further: {' · '.join(f'tracekit {command}' for command in commands)}")
    is_own_change = run.verdict == "regressed" and any(cause.kind in _OWN_CHANGES for cause in run.causes)
    if is_own_change and run.mode == "empirical":
        if any(map(can_be_accepted, run.trials)):
            say(f"If you meant the change: tracekit accept {run.run_id} --replace · tracekit baseline")
        elif advice := real_result_advice(run.trials):
            _paragraph(f"If you meant the change: {advice}")


def _causes(run: Run) -> list[str]:
    lines = []
    for cause in run.causes[:MOST]:
        lines.append(cause.summary)
        changed = [line for line in (cause.detail or "").splitlines()[2:] if line.startswith(("+", "-"))]
        lines += [f"  {line}" for line in (*changed[:MOST_DIFF_LINES], *cause.next_steps)]
    return lines


def _blocks(run: Run) -> list[str]:
    lines = [
        line for block in run.blocks[:MOST_BLOCKS] for line in (wording.block(block), f"  {block.remedy}")
    ]
    return lines + ([f"and {len(run.blocks) - MOST_BLOCKS} more"] if len(run.blocks) > MOST_BLOCKS else [])


def _failures(run: Run) -> list[str]:
    """Gives each kind of failure once: its first wrong step, its worst cases, and one trial's reason."""
    worst, lines = wording.worst_cases(run), []
    for group in run.failure_groups[:MOST]:
        cases = [case for case in worst if case.case_id in group.case_ids]
        tallies = [f"{case.case_id} ({case.passes} of {case.trials} passed)" for case in cases]
        lines += [wording.failure_group(run, group), f"  in {listed(tallies, 2)}"]
        failed = (
            trial for trial in run.trials if trial.passed is False and trial.case_id == cases[0].case_id
        )
        example = max(failed, key=lambda trial: trial.first_wrong_step == group.step)
        whose = f"{example.failure_class}: " if example.failure_class else ""
        lines.append(f"  {whose}{one_line(example.reason, 2 * WIDTH - 20)}")
    if rest := run.failure_groups[MOST:]:
        lines.append(f"and {counted(sum(group.failures for group in rest), 'more failure')} of rarer kinds")
    return lines


def _checks(evaluators: Sequence[EvaluatorResult]) -> list[str]:
    """Where `match` is the only check, the pass rate has said it all."""
    shown = [each for each in evaluators if each.layer != "structure" or each.pass_rate < 1]
    if [each.evaluator for each in shown] in ([], [MATCH]):
        return []
    return [" · ".join(map(_check, shown))]


def _check(result: EvaluatorResult) -> str:
    if result.errors == result.trials:
        return f"{result.evaluator}: not evaluated"
    errors = f", {result.errors} not evaluated" if result.errors else ""
    return (
        f"{result.evaluator}: {percent(result.pass_rate)} of {counted(result.trials, 'trial')} passed{errors}"
    )


def _failed_trace(run: Run) -> str | None:
    worst = [case.case_id for case in wording.worst_cases(run)[:1]]
    unpassed = (trial for trial in run.trials if not trial.passed and trial.trace_id)
    return next((trial.trace_id for trial in unpassed if trial.case_id in worst or not worst), None)


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        say(title, bold=True)
    for line in lines:
        _paragraph(f"  {line}", indent="      ")


def _paragraph(text: str, indent: str = "", **style: object) -> None:
    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent=indent, max_lines=5, break_long_words=False, break_on_hyphens=False
    )
    say(wrapper.fill(text), **style)
