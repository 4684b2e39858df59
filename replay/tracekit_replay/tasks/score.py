"""Scores a stored run again, by today's goldens and rules."""

import glob
from collections.abc import Sequence

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.causes.causes import group_failures
from tracekit_replay.core.records import Run, TrialResult
from tracekit_replay.core.words import counted, listed
from tracekit_replay.gate import Gate, contract_gate, measuring_gate
from tracekit_replay.goldens.files import load_goldens
from tracekit_replay.history import load_run
from tracekit_replay.history.baseline import baseline_from, read_baseline, write_baseline
from tracekit_replay.project import Project
from tracekit_replay.run.plan import Plan
from tracekit_replay.run.rescoring import rescore
from tracekit_replay.run.summary import by_case, case_results, evaluator_results
from tracekit_replay.tasks.standard import Standard

_KEPT_OF_A_DECISION = ("verdict", "reasons", "pass_rate", "interval", "baseline_rate", "pass_k")


def score_run(project: Project, run_id: str, pin: bool = False) -> Run:
    """Gives the run as it would have come out today. The history keeps the run as it was.

    With `pin`, a run that measured a baseline becomes the baseline, with its new scores.
    """
    run = load_run(project.store, run_id, project.suite_name)
    if pin and run.kind != "baseline":
        raise TracekitError(
            f"Run {run.run_id} measured no baseline. Give the id of a `tracekit baseline` run."
        )
    plan = _plan(project, run)
    results = rescore(plan.project, plan.goldens, run)
    if not results:
        raise TracekitError(
            f"No trial of run {run.run_id} can be scored: the store lacks their traces, or their goldens now "
            "have other inputs. Run `tracekit replay`."
        )
    previous = read_baseline(project.baseline_file)
    is_held = run.kind != "baseline" and run.mode != "contract"
    standard = Standard(plan, previous if is_held else None, follows_rules=True)
    gate = _gate(run, standard, results)
    if untried := sorted({trial.case_id for trial in run.trials} - by_case(results).keys()):
        gate.note_blind_spot(f"The stored trials of {listed(untried)} are gone, or fit no golden of today.")
    _play(gate, results)
    decision = gate.decision()
    scored = run.model_copy(
        update={
            **{name: getattr(decision, name) for name in _KEPT_OF_A_DECISION},
            "match": plan.project.settings.match,
            "trials": results,
            "cases": case_results(
                results, run.kind, plan.fingerprints, standard.tallies, decision.regressed_cases
            ),
            "evaluators": evaluator_results(results),
            "failure_groups": group_failures(results),
            "warnings": standard.notes,
        }
    )
    scored.reasons.append(_what_moved(run, results))
    if pin and scored.verdict == "pass":
        kept, blocks = previous if not plan.whole_suite else None, previous.blocks if previous else {}
        knowledge = previous.knowledge if previous and previous.run_id == run.run_id else plan.knowledge
        write_baseline(project.baseline_file, baseline_from(scored, knowledge, kept, blocks))
        scored.reasons.append(f"The baseline is in {project.baseline_file.name}. Review it, and commit it.")
    return scored


def _plan(project: Project, run: Run) -> Plan:
    """Plans for the cases that the run had, played in the way that it played them."""
    known = load_goldens(project.goldens_folder).keys() & {case.case_id for case in run.cases}
    if not known:
        raise TracekitError(f"{project.goldens_folder} has no golden of run {run.run_id}. Restore them.")
    mode = "contract" if run.mode == "contract" else "empirical"
    played = project.overridden(agent=run.agent, tools=run.tools, mode=mode, runs=run.most_rounds)
    return Plan(played, [glob.escape(case_id) for case_id in known])


def _gate(run: Run, standard: Standard, results: Sequence[TrialResult]) -> Gate:
    trials = by_case(results)
    if run.mode == "contract":
        return contract_gate(list(trials))
    if run.kind == "baseline":
        return measuring_gate(list(trials), min(map(len, trials.values()), default=1))
    return standard.gate(list(trials), run.kind == "quick", run.started_at)


def _play(gate: Gate, results: Sequence[TrialResult]) -> None:
    """Gives the gate the stored trials in the order in which they ran, for as long as it asks."""
    if broken := next((result for result in results if result.passed is None), None):
        gate.stop(f"In {broken.case_id}, {broken.problem}")
    waiting = {case_id: iter(trials) for case_id, trials in by_case(results).items()}
    while cases := gate.next_round():
        for case_id in cases:
            if result := next(waiting[case_id], None):
                gate.record(case_id, bool(result.passed), result.score or 0, result.doubt)
            else:
                gate.stop(
                    "With these scores, the stored trials are too few for a verdict. Run `tracekit replay`."
                )


def _what_moved(run: Run, results: Sequence[TrialResult]) -> str:
    before = {(trial.case_id, trial.trial): trial.passed for trial in run.trials}
    moved = [result.passed for result in results if result.passed != before[result.case_id, result.trial]]
    return (
        f"Of {counted(len(results), 'stored trial')}, {moved.count(True)} passed that had failed, and "
        f"{moved.count(False)} failed that had passed."
    )
