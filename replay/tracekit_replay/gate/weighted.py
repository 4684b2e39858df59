"""Cases under `match = "weighted"`: a fixed number of trials, and their mean score decides."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from tracekit_replay.gate.evidence import CaseTrials, Check, Finding, Outcome, counted, listed

# So that a mean of exactly 0.95 is within 0.05 of 1.
ROUNDING = 1e-9


def check_mean_scores(cases: Mapping[str, CaseTrials], tolerances: Mapping[str, float], runs: int) -> Check:
    yield list(cases) * runs
    by_doubt: dict[bool, dict[str, str]] = {}
    for case_id, case in sorted(cases.items()):
        least = 1 - tolerances[case_id]
        if (mean := _mean_score(case.outcomes)) < least - ROUNDING:
            firm_mean = _mean_score(outcome for outcome in case.outcomes if not outcome.doubtful)
            low = by_doubt.setdefault(firm_mean >= least - ROUNDING, {})
            low[case_id] = f"{case_id} ({mean:.3f}, needs {least:g})"
    over = f"Over {counted(runs, 'run')}, the mean score"
    alarms = [
        Finding(
            f"{over} was too low in {counted(len(low), 'weighted case')}: {listed(list(low.values()))}.",
            alarm=True,
            doubtful=doubtful,
            cases=low,
        )
        for doubtful, low in by_doubt.items()
    ]
    return alarms or [Finding(f"{over} was within tolerance in {counted(len(cases), 'weighted case')}.")]


def _mean_score(outcomes: Iterable[Outcome]) -> float:
    return fmean([outcome.score for outcome in outcomes] or [1.0])
