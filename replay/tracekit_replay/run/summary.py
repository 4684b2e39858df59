"""A run's trials, summed up by case and by evaluator."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean

from tracekit_replay.core.records import CaseResult, EvaluatorResult, RunKind, Score, TrialResult
from tracekit_replay.gate import Tally


def by_case(trials: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
    """Groups the trials that could be evaluated."""
    cases = defaultdict(list)
    for trial in trials:
        if trial.passed is not None:
            cases[trial.case_id].append(trial)
    return dict(cases)


def tallies_of(trials: Iterable[TrialResult]) -> dict[str, Tally]:
    return {
        case_id: Tally(sum(bool(trial.passed) for trial in own), len(own))
        for case_id, own in by_case(trials).items()
    }


def case_results(
    trials: Sequence[TrialResult],
    kind: RunKind,
    fingerprints: Mapping[str, str],
    baseline: Mapping[str, Tally],
    regressed: Collection[str],
) -> list[CaseResult]:
    cases = {
        case_id: CaseResult(case_id=case_id, fingerprint=fingerprint, regressed=case_id in regressed)
        for case_id, fingerprint in fingerprints.items()
    }
    for case_id, tally in baseline.items():
        cases[case_id].baseline_rate, cases[case_id].set_apart = tally.rate, tally.never_passes
    for case_id, tally in tallies_of(trials).items():
        case = cases[case_id]
        case.passes, case.trials, case.pass_rate = tally.passes, tally.trials, tally.rate
        if kind == "baseline":
            case.set_apart = tally.never_passes
    for trial in trials:
        if trial.passed is False:
            cases[trial.case_id].reason = cases[trial.case_id].reason or trial.reason
    return list(cases.values())


def evaluator_results(trials: Sequence[TrialResult]) -> list[EvaluatorResult]:
    scores: dict[str, list[Score]] = defaultdict(list)
    for score in (score for trial in trials for score in trial.scores):
        scores[score.evaluator].append(score)
    return [_result(name, own) for name, own in scores.items()]


def _result(evaluator: str, scores: Sequence[Score]) -> EvaluatorResult:
    values = [score.score for score in scores if score.score is not None]
    return EvaluatorResult(
        evaluator=evaluator,
        layer=scores[0].layer,
        trials=len(scores),
        errors=sum(score.passed is None for score in scores),
        pass_rate=fmean(score.passed is True for score in scores),
        mean=fmean(values) if values else None,
    )
