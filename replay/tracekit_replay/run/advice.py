"""What to do about the cases of a baseline that will guard poorly. Each remedy is given once."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tracekit_collectors.core.json_text import json_text
from tracekit_replay.core.records import CaseResult, Run, TrialResult
from tracekit_replay.core.rules import Rule
from tracekit_replay.core.words import listed
from tracekit_replay.evaluators.answers.wording import GIVING_UP
from tracekit_replay.evaluators.match import MATCH_EVALUATORS
from tracekit_replay.run.summary import by_case
from tracekit_replay.trial.simulated_user import NO_SIMULATED_USER

FLAKY_BELOW = 0.8
MISSES_OFTEN_FROM = 0.3
GOLDEN_IS_ODD_FROM = 0.7


def baseline_advice(run: Run) -> Iterator[str]:
    trials = by_case(run.trials)
    proposed = (Rule(**rule).as_inline_toml() for rules in run.proposed_rules.values() for rule in rules)
    if rules := list(dict.fromkeys(proposed)):
        yield (
            f"Some values differ from the goldens'. If they may, `tracekit baseline --write-rules` adds "
            f"{listed(rules, 2)} to the goldens, and measures again."
        )
    missing = [case_id for case_id, own in trials.items() if _suffers_from_misses(own)]
    if missing:
        tools = sorted(
            {tool for case_id in missing for trial in trials[case_id] for tool in trial.missed_reads}
        )
        yield (
            f"Reads often have no recording in {listed(missing)}. If they change nothing, add read_only = "
            f"{json_text(tools)} to tracekit.toml, so that such a call runs and reaches what `allow` lists. "
            "Or list them under `live` for one `tracekit baseline`, which adds the results to the goldens."
        )
    if any(trial.passed is False and trial.doubt == NO_SIMULATED_USER for trial in run.trials):
        yield NO_SIMULATED_USER
    weak = defaultdict(list)
    for case in run.cases:
        has_advice = case.case_id in run.proposed_rules or case.case_id in missing
        if case.trials and case.passes / case.trials < FLAKY_BELOW and not has_advice:
            weak[_remedy(run, case, trials.get(case.case_id, []))].append(
                f"{case.case_id} ({case.passes} of {case.trials})"
            )
    for remedy, cases in weak.items():
        yield f"Too few trials pass in {listed(cases)}. {remedy}"


def _suffers_from_misses(trials: Sequence[TrialResult]) -> bool:
    missed = [trial for trial in trials if trial.missed_reads]
    return len(missed) >= MISSES_OFTEN_FROM * len(trials) or any(trial.doubt for trial in missed)


def can_be_accepted(trial: TrialResult) -> bool:
    """`accept` refuses a trial that crashed, and cannot help one that playback or another check failed."""
    failed_by = {score.evaluator for score in trial.scores if score.passed is False}
    # A crash is the agent's own only if no write missed, since `accept` then runs the agent again.
    others = {score.evaluator for score in trial.scores if score.layer == "structure" and trial.missed_writes}
    is_beyond_it = trial.doubt or trial.needs_real_result
    return trial.passed is False and not is_beyond_it and failed_by <= {*MATCH_EVALUATORS, *others}


def real_result_advice(trials: Sequence[TrialResult]) -> str | None:
    """Gives the way to accept the trials for whose writes no result is known."""
    tools = sorted({trial.needs_real_result for trial in trials if trial.needs_real_result})
    if not tools:
        return None
    options = " ".join(f"--live {shlex.quote(tool)}" for tool in tools)
    return f"run `tracekit replay {options}` where that can do no harm, and accept that run."


def _remedy(run: Run, case: CaseResult, trials: Sequence[TrialResult]) -> str:
    failed = [trial for trial in trials if not trial.passed]
    other_ways = [trial for trial in failed if can_be_accepted(trial)]
    steps = Counter(trial.first_wrong_step for trial in other_ways)
    # A variant would keep a slip that was promoted as one right answer.
    if max(steps.values(), default=0) >= GOLDEN_IS_ODD_FROM * case.trials:
        return (
            "Most depart from the golden at one step, so it may hold a slip. If they are right, run "
            f"`tracekit accept {run.run_id} --replace`."
        )
    if steps.keys() - GIVING_UP:
        return f"If the others are right too, add them with `tracekit accept {run.run_id}`."
    if advice := real_result_advice(failed):
        return f"If the others are right too, {advice}"
    return "Such a case guards little until its failures are put right."
