"""Replays a suite, holds it to its baseline, and adds the run to the history."""

import math
import os
from collections.abc import Sequence

from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.records import Rise, Run, RunKind, TrialResult
from tracekit_replay.core.words import listed
from tracekit_replay.gate import Gate, contract_gate
from tracekit_replay.history import explain, save_run
from tracekit_replay.history.baseline import Baseline, read_baseline
from tracekit_replay.history.usage import LARGE_RISE, find_rises
from tracekit_replay.project import Project
from tracekit_replay.run.loop import Progress
from tracekit_replay.run.plan import Plan
from tracekit_replay.run.summary import by_case
from tracekit_replay.tasks import caveats
from tracekit_replay.tasks.application import application_under_test
from tracekit_replay.tasks.probe import probe_for_cause
from tracekit_replay.tasks.standard import Standard
from tracekit_replay.trial.agents import Launcher
from tracekit_replay.trial.gateway.rewriting import Rewrite

RUNS_VARIABLE = "AGENT_REGRESSION_RUNS"


class Interrupted(KeyboardInterrupt):
    """The user stopped the run. This is raised once the finished trials are stored."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


def replay(
    project: Project,
    launcher: Launcher,
    *,
    cases: Sequence[str] = (),
    tags: Sequence[str] = (),
    quick: bool = False,
    progress: Progress = lambda done, planned: None,
) -> Run:
    run, interrupted = hold_to_baseline(project, launcher, cases, tags, quick, progress)
    try:
        if run.verdict == "regressed" and run.mode == "empirical" and not interrupted:
            probe_for_cause(project, launcher, run)
    finally:
        save_run(project.store, run)
    if interrupted:
        raise Interrupted(run)
    return run


def hold_to_baseline(
    project: Project,
    launcher: Launcher,
    cases: Sequence[str],
    tags: Sequence[str],
    quick: bool,
    progress: Progress,
    rewrite: Rewrite | None = None,
    thorough: bool = False,
) -> tuple[Run, bool]:
    """Gives the run, which is not stored yet, and whether the user interrupted it."""
    if "runs" not in project.overrides:
        project = project.overridden(runs=_runs_of_environment())
    plan = Plan(project, cases, tags, rewrite)
    is_contract = project.settings.mode == "contract"
    pinned = read_baseline(project.baseline_file)
    baseline = None if is_contract else pinned
    standard = Standard(plan, baseline)
    gate = (
        contract_gate(list(plan.goldens))
        if is_contract
        else standard.gate(plan.goldens, quick, thorough=thorough)
    )
    if pinned and (reason := caveats.missing_goldens(plan, pinned, cases)):
        gate.note_blind_spot(reason)
    known_blocks = baseline.blocks if baseline else None
    loop = plan.run_trials(gate, launcher, progress, (), application_under_test(plan), known_blocks)
    evaluated = [result for result in loop.results if result.passed is not None and result.trace_id]
    sources = (golden.source for golden in plan.goldens.values() if golden.source)
    models = sorted({source.response_model for source in sources if source.response_model})
    if baseline:
        blind_spots = [
            caveats.changed_knowledge(plan, baseline),
            caveats.other_user(plan, baseline, evaluated),
        ]
        if plan.whole_suite or models:  # Otherwise the chosen cases may be ones that need no model.
            blind_spots.append(caveats.absent_model(evaluated, baseline))
        for blind_spot in filter(None, blind_spots):
            gate.note_blind_spot(blind_spot)
        models = baseline.response_models or models
    if rewrite and evaluated and (reason := caveats.unapplied(rewrite, plan.asked_models())):
        gate.note_blind_spot(reason)
    rises = _check_usage(gate, plan, baseline, evaluated) if baseline else []
    kind: RunKind = "partial" if not plan.whole_suite else "quick" if quick and not is_contract else "full"
    run = plan.record(loop, kind, standard.tallies)
    run.warnings[:0] = standard.notes
    run.baseline_id, run.rises = baseline.run_id if baseline else None, rises
    if baseline and run.verdict == "pass" and (change := caveats.other_paths(plan, baseline, evaluated)):
        run.reasons.append(change)
    if baseline and run.verdict == "pass" and (doubt := caveats.thin_baseline(run, standard.tallies)):
        run.warnings.insert(0, doubt)
    if evaluated and not rewrite:
        causes = explain(project.store, run, () if is_contract else models)
        new_blocks = loop.blocks.changes()
        needs_cause = run.verdict == "regressed" and not new_blocks
        run.causes = [*new_blocks, *(cause for cause in causes if needs_cause or cause.kind != "nothing")]
    return run, loop.interrupted


def _runs_of_environment() -> int | None:
    if not (text := os.environ.get(RUNS_VARIABLE, "").strip()):
        return None
    if not text.isdecimal() or int(text) < 1:
        raise TracekitError(f'{RUNS_VARIABLE} is "{text}", so nothing was checked. Set it to 1 or more.')
    return int(text)


def _check_usage(gate: Gate, plan: Plan, baseline: Baseline, results: Sequence[TrialResult]) -> list[Rise]:
    """Gives the rises that are worth telling of. Those past `max_rise` are regressions."""
    limit = plan.project.settings.max_rise or math.inf
    usual = {
        case_id: (each.trials, each.usage) for case_id, each in baseline.entries(plan.fingerprints).items()
    }
    rises = list(find_rises(usual, by_case(results), min(limit, LARGE_RISE)))
    if too_large := [rise.measure for rise in rises if rise.factor >= limit]:
        gate.note_regression(f"The rise in {listed(too_large)} is past max_rise, which is {limit:g}.")
    return rises
