"""Measuring how often each case passes while the agent is known to be good."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.json_text import json_text
from tracekit_collectors.core.trajectory import ModelCall, ToolCall, Trajectory, offered_tools
from tracekit_replay.audit import audit
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.records import Run, TrialResult
from tracekit_replay.core.rules import Rule
from tracekit_replay.core.trial import Trial
from tracekit_replay.core.validation import validate
from tracekit_replay.core.words import counted, percent
from tracekit_replay.evaluators.proposals import propose_rules, shared_free_text
from tracekit_replay.gate import Tally, baseline_trials, estimate, measuring_gate
from tracekit_replay.gate.exact import stratified_p
from tracekit_replay.goldens.diffs import file_diff
from tracekit_replay.goldens.files import load_goldens, write_golden
from tracekit_replay.goldens.promotion import add_recordings
from tracekit_replay.history import last_baseline_run, save_run
from tracekit_replay.history.baseline import (
    Baseline,
    baseline_from,
    read_baseline,
    write_baseline,
)
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.run.advice import baseline_advice
from tracekit_replay.run.loop import Progress
from tracekit_replay.run.plan import Plan
from tracekit_replay.run.summary import by_case, tallies_of
from tracekit_replay.tasks.application import application_under_test
from tracekit_replay.tasks.probe import pin_with_baseline
from tracekit_replay.tasks.replay import Interrupted
from tracekit_replay.trial.agents import Launcher

FALL_BELOW = 0.01
"""A lower rate counts as a fall if chance would give it less often than this."""


class _Calls:
    """Keeps what a baseline learns from: each trial's calls without their results, and live results once."""

    def __init__(self, policy: ToolPolicy) -> None:
        self._policy = policy
        self.by_case: defaultdict[str, list[Trajectory]] = defaultdict(list)
        self.tools: dict[str, Any] = {}
        self.live: defaultdict[str, dict[str, ToolCall]] = defaultdict(dict)

    def add(self, trial: Trial, _: TrialResult) -> None:
        for trajectory in trial.trajectories:
            calls = [replace(call, result=None) for call in trajectory.tool_calls]
            asked = [
                ModelCall("", 0, 0, requested_calls=each.requested_calls) for each in trajectory.model_calls
            ]
            self.by_case[trial.case_id].append(
                Trajectory("", None, calls, trajectory.output_text, model_calls=asked)
            )
            self.tools |= offered_tools([trajectory])
            for call in trajectory.tool_calls:
                if self._policy.is_listed_live(call.name) and not call.missed:
                    self.live[trial.case_id].setdefault(
                        json_text([call.name, call.args], sort_keys=True), call
                    )


def measure_baseline(
    project: Project,
    launcher: Launcher,
    *,
    cases: Sequence[str] = (),
    tags: Sequence[str] = (),
    trials: int | None = None,
    force: bool = False,
    progress: Progress = lambda done, planned: None,
) -> Run:
    """Writes the baseline file if the run passes. A broken agent or a fall passes only with `force`."""
    if project.settings.mode == "contract":
        raise TracekitError(
            'A baseline measures the live model. Remove mode = "contract" from tracekit.toml.'
        )
    plan = Plan(project, cases, tags)
    previous = _previous(plan)
    gate = measuring_gate(list(plan.goldens), trials or baseline_trials(len(plan.goldens)))
    calls = _Calls(ToolPolicy.of(project.settings))
    loop = plan.run_trials(gate, launcher, progress, [calls.add], application_under_test(plan))
    objections = [
        *_broken_agent(by_case(loop.results)),
        *_fall(previous.tallies(plan.fingerprints) if previous else {}, tallies_of(loop.results)),
    ]
    for objection in () if force else objections:
        gate.note_blind_spot(f"{objection} Nothing was pinned. If this is meant, pass --force.")
    run = plan.record(loop, "baseline", {})
    if run.verdict == "pass":
        kept = None if plan.whole_suite else previous
        write_baseline(
            project.baseline_file, baseline_from(run, plan.knowledge, kept, loop.blocks.passed_despite)
        )
        run.reasons.append(f"The baseline is in {project.baseline_file.name}. Review it, and commit it.")
        run.reasons.append(_audit_in_one_line(plan))
    if run.complete:
        rules = {
            case_id: propose_rules(golden, calls.by_case[case_id], project.settings, calls.tools)
            for case_id, golden in plan.goldens.items()
            if not golden.turns
        }
        run.proposed_rules = {
            case_id: [rule.model_dump(exclude_defaults=True) for rule in proposed]
            for case_id, proposed in shared_free_text(rules, plan.goldens, project.settings).items()
            if proposed
        }
        run.warnings += objections if force else []
        run.warnings += baseline_advice(run)
        if borrowed := plan.lender.keep():
            run.reasons.append(
                f"The goldens gained {counted(borrowed, 'recording')} of reads from production traces. "
                "Review them, and commit them."
            )
        run.reasons += _add_recordings(project, calls.live)
    try:
        if run.verdict == "pass":
            pin_with_baseline(project, launcher, run)
    finally:
        save_run(project.store, run)
    if loop.interrupted:
        raise Interrupted(run)
    return run


def with_proposed_rules(project: Project, run: Run) -> Iterator[tuple[str, Golden, Golden]]:
    """Yields each golden that lacks a rule which the run proposed, before and after adding it."""
    for case_id, golden in load_goldens(project.goldens_folder).items():
        proposed = (validate(Rule, rule, run.run_id) for rule in run.proposed_rules.get(case_id, []))
        if new := [rule for rule in proposed if rule not in golden.rules]:
            yield case_id, golden, golden.model_copy(update={"rules": [*golden.rules, *new]})


def write_proposed_rules(project: Project) -> list[str]:
    """Writes the rules that the last baseline proposed into the goldens, and returns the diffs."""
    run = last_baseline_run(project.store, project.suite_name)
    if not (changes := list(with_proposed_rules(project, run)) if run else []):
        raise TracekitError(
            "The last baseline proposed no new rule. Run `tracekit baseline` without --write-rules."
        )
    for case_id, _, golden in changes:
        write_golden(project.goldens_folder, case_id, golden, project.masker)
    return [file_diff(*change) for change in changes]


def _audit_in_one_line(plan: Plan) -> str:
    found = audit(plan.project, plan.goldens)
    return f"{found.summary} `tracekit audit` lists them." if found.by_remedy() else found.summary


def _previous(plan: Plan) -> Baseline | None:
    try:
        return read_baseline(plan.project.baseline_file)
    except TracekitError:
        if plan.whole_suite:  # which is how a broken file is replaced
            return None
        raise


def _broken_agent(results: Mapping[str, Sequence[TrialResult]]) -> Iterator[str]:
    """Pinning a broken agent would make its failures the norm."""
    failing = [trials for trials in results.values() if not any(trial.passed for trial in trials)]
    # A case that replay itself may have failed says little about the agent, unless hardly any case is left.
    firm = sum(not any(trial.doubt for trial in trials) for trials in failing)
    if len(failing) < len(results) and (firm > len(results) / 2 or len(failing) > len(results) * 3 / 4):
        yield f"{len(failing)} of {len(results)} cases never passed, so the agent or the goldens look broken."


def _fall(before: Mapping[str, Tally], now: Mapping[str, Tally]) -> Iterator[str]:
    shared = before.keys() & now.keys()
    old, new = (estimate(tallies[case_id] for case_id in shared) for tallies in (before, now))
    if stratified_p((before[case_id], now[case_id]) for case_id in shared) < FALL_BELOW:
        yield (
            f"Cases that have not changed fell from {percent(old.pass_rate)} in the old baseline to "
            f"{percent(new.pass_rate)}, and replays held to the lower rate would pass."
        )


def _add_recordings(project: Project, live: Mapping[str, Mapping[str, ToolCall]]) -> list[str]:
    added = sum(add_recordings(project, case_id, list(calls.values())) for case_id, calls in live.items())
    return [f"What the live tools returned added {added} recordings to the goldens."] if added else []
