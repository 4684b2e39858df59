"""Runs a night's checks side by side, and makes one verdict of what they find."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from random import Random

from tracekit_collectors.errors import TracekitError
from tracekit_replay.gate.dead_cases import STREAK_WITHOUT_BASELINE, DeadCases
from tracekit_replay.gate.estimates import Estimate, estimate
from tracekit_replay.gate.evidence import (
    CaseTrials,
    Check,
    Finding,
    Outcome,
    Tally,
    counted,
    listed,
    mean_rate,
)
from tracekit_replay.gate.plan import USUAL_ROUNDS, plan_all_rounds, plan_canary, plan_rounds, usual_rounds
from tracekit_replay.gate.pooled import pooled_findings
from tracekit_replay.gate.rates import RateTest
from tracekit_replay.gate.standards import BaselineStandard, Floor, Standard, detectable_drop
from tracekit_replay.gate.weighted import check_mean_scores
from tracekit_replay.records import Verdict

DEFAULT_FLOOR = 0.8
BASELINE_TRIALS_A_CASE = 10
BASELINE_TRIALS_IN_ALL = 200
WEIGHTED_CANARY_CASES = 5


@dataclass(frozen=True, kw_only=True)
class Decision(Estimate):
    verdict: Verdict
    reasons: list[str]
    regressed_cases: list[str]
    rests_on_missed_reads: bool
    """Inconclusive because the regression does not stand without the doubtful failures."""
    baseline_rate: float | None
    detectable_drop: float | None


class Gate:
    def __init__(
        self,
        cases: Mapping[str, CaseTrials],
        checks: Sequence[Check],
        baseline_rate: float | None,
        detectable_drop: float | None,
    ) -> None:
        self._cases = cases
        self._checks = list(checks)
        self._baseline_rate = baseline_rate
        self._detectable_drop = detectable_drop
        self._awaited: Counter[str] = Counter()
        self._findings: list[Finding] = []

    def next_round(self) -> list[str]:
        """The cases to try now, some perhaps several times, or nothing once the run is decided."""
        if not self._awaited.total():
            for check in list(self._checks):
                try:
                    self._awaited.update(next(check))
                except StopIteration as finished:
                    self._findings += finished.value
                    self._checks.remove(check)
        return list(self._awaited.elements())

    def record(self, case_id: str, passed: bool, score: float, doubtful: bool = False) -> None:
        """Takes a trial that `next_round` asked for. `doubtful` says that it missed a read in playback."""
        if not self._awaited[case_id]:
            raise ValueError(f"no trial of {case_id} was asked for")
        self._awaited[case_id] -= 1
        self._cases[case_id].add(Outcome(passed, score, doubtful and not passed))

    def decision(self) -> Decision:
        decided = not self.next_round()
        alarms = [finding for finding in self._findings if finding.alarm and decided]
        firm = [alarm for alarm in alarms if not alarm.doubtful]
        verdict, closing = self._verdict(decided, alarms)
        findings = sorted(self._findings, key=lambda finding: (not finding.alarm, finding.doubtful))
        return Decision(
            verdict=verdict,
            reasons=[finding.reason for finding in findings if decided] + closing,
            regressed_cases=sorted({case_id for alarm in firm for case_id in alarm.cases}),
            rests_on_missed_reads=bool(alarms) and not firm,
            baseline_rate=self._baseline_rate,
            detectable_drop=self._detectable_drop if decided else None,
            **vars(estimate(case.planned for case in self._cases.values())),
        )

    def _verdict(self, decided: bool, alarms: Sequence[Finding]) -> tuple[Verdict, list[str]]:
        if not decided:
            trials = sum(len(case.outcomes) for case in self._cases.values())
            return "inconclusive", [f"The run ended after {counted(trials, 'trial')}, too few for a verdict."]
        if any(not alarm.doubtful for alarm in alarms):
            return "regressed", []
        if alarms:
            return "inconclusive", [
                "The regression rests on trials that failed after a read with no recording."
            ]
        if not any(case.ever_passed for case in self._cases.values()):
            return "inconclusive", [
                "No trial passed, and these cases passed too seldom in the baseline to call that a regression. "
                "Mend the agent or the goldens, then run `tracekit baseline` again."
            ]
        return "pass", []


def baseline_trials(cases: int) -> int:
    """How often a baseline tries each case."""
    return max(BASELINE_TRIALS_A_CASE, ceil(BASELINE_TRIALS_IN_ALL / cases))


def make_gate(
    case_ids: Sequence[str],
    *,
    baseline: Mapping[str, Tally] = {},
    history: Sequence[Mapping[str, Tally]] = (),
    runs: int | None = None,
    quick: bool = False,
    min_pass_rate: float | None = None,
    weighted: Mapping[str, float] = {},
    seed: int = 0,
) -> Gate:
    """The gate for one run.

    `baseline` may lack some or all cases. `history` holds the complete full runs since the baseline, oldest
    first, whatever their verdicts. `weighted` gives the tolerance of each case that its mean score decides.
    `seed` picks the cases that a quick run tries first, so it should differ from run to run.
    """
    if not case_ids:
        raise TracekitError(
            "There are no cases, so nothing was checked. Add goldens with `tracekit promote`."
        )
    order = Random(seed).sample(case_ids, len(case_ids)) if quick else case_ids
    cases = {case_id: CaseTrials() for case_id in order}
    scored = [case_id for case_id in cases if case_id in weighted]
    pinned = {c: baseline[c] for c in cases if c not in weighted and c in baseline and baseline[c].trials}
    unpinned = {c: case for c, case in cases.items() if c not in weighted and c not in pinned}
    rounds = runs or usual_rounds(len(cases))
    planner = plan_canary if quick else plan_rounds
    tests: list[RateTest] = []
    checks: list[Check] = []
    if pinned:
        group = {case_id: cases[case_id] for case_id in pinned}
        standards: list[Standard] = [
            BaselineStandard(pinned),
            *([Floor(min_pass_rate)] if min_pass_rate else []),
        ]
        tests.append(RateTest(group, standards, planner(len(group), rounds), DeadCases(group, pinned)))
        subject = " of the cases in the baseline" if len(group) < len(cases) else ""
        checks.append(_check_pinned(tests[-1], subject, pinned, () if quick else history))
    if unpinned:
        floor = Floor(DEFAULT_FLOOR if min_pass_rate is None else min_pass_rate)
        plan = (plan_all_rounds if runs and not quick else planner)(len(unpinned), rounds)
        tests.append(RateTest(unpinned, [floor], plan, DeadCases(unpinned, {})))
        checks.append(_check_unpinned(tests[-1], whole_suite=len(unpinned) == len(cases)))
    if scored:
        group = {case_id: cases[case_id] for case_id in scored[: WEIGHTED_CANARY_CASES if quick else None]}
        checks.append(check_mean_scores(group, weighted, runs or USUAL_ROUNDS))
    return Gate(
        cases,
        checks,
        baseline_rate=mean_rate(pinned.values()) if pinned else None,
        detectable_drop=detectable_drop(tests[0].standards[0], tests[0].plan) if tests else None,
    )


def _check_pinned(
    test: RateTest, subject: str, baseline: Mapping[str, Tally], history: Sequence[Mapping[str, Tally]]
) -> Check:
    findings = yield from test.run(subject)
    if any(finding.alarm for finding in findings):
        return findings
    return pooled_findings(test.cases, baseline, history) or findings


def _check_unpinned(test: RateTest, whole_suite: bool) -> Check:
    findings = yield from test.run("" if whole_suite else " of the cases without a baseline")
    opening = (
        "There is no baseline, so the run is"
        if whole_suite
        else f"There is no baseline for {listed(sorted(test.cases))} (new or changed), so that part is"
    )
    rule = (
        f"{opening} held to {test.standards[0].name} (min_pass_rate), and no case may fail "
        f"{STREAK_WITHOUT_BASELINE} trials out of {STREAK_WITHOUT_BASELINE}. `tracekit baseline` measures one."
    )
    return [*findings, Finding(rule)]
