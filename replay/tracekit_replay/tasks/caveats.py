"""What a pass rate alone would hide. Each function gives a sentence for the report, or None."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from tracekit_replay.core.records import Run, TrialResult
from tracekit_replay.core.rules import matches_glob
from tracekit_replay.core.words import counted, listed, percent
from tracekit_replay.gate import Tally
from tracekit_replay.gate.exact import stratified_p
from tracekit_replay.history.baseline import Baseline
from tracekit_replay.history.usage import SURE_BELOW
from tracekit_replay.run.plan import Plan
from tracekit_replay.run.summary import by_case
from tracekit_replay.trial.gateway.rewriting import EVERY_MODEL, Rewrite

PLAIN_FALL = 0.1
"""How far the baseline's rate must lie above all of a passing run's interval to deserve a note."""


def unapplied(rewrite: Rewrite, asked: Sequence[str]) -> str | None:
    """An experiment that changed no request would pass for one that did."""
    if not asked:
        return "The agent asked no model through the gateway, so nothing new was tried."
    if unused := sorted(rewrite.models.keys() - {EVERY_MODEL, *asked}):
        return f"The agent never asked for {listed(unused)}, only for {listed(asked)}."
    return None


def missing_goldens(plan: Plan, baseline: Baseline, patterns: Sequence[str]) -> str | None:
    """A golden that was only renamed has kept its fingerprint, and is not missing."""
    kept = set(plan.fingerprints.values()) - {
        entry.fingerprint for case_id, entry in baseline.cases.items() if case_id in plan.suite
    }
    missing = [
        case_id
        for case_id, entry in baseline.cases.items()
        if case_id not in plan.suite and entry.fingerprint not in kept
        if not patterns or any(matches_glob(case_id, pattern) for pattern in patterns)
    ]
    if not missing:
        return None
    return (
        f"The baseline has {counted(len(missing), 'golden')} that {plan.project.suite.goldens} lacks: "
        f"{listed(missing)}. Restore them. If they were deleted on purpose, delete their entries in "
        f"{plan.project.baseline_file.name} too, or run `tracekit baseline`."
    )


def other_paths(plan: Plan, baseline: Baseline, results: Sequence[TrialResult]) -> str | None:
    """Tells of an agent that now reaches the same effects in other ways, more often than chance explains."""
    passes = by_case(result for result in results if result.passed)
    on_the_goldens_path = [
        (
            Tally(entry.passes - entry.other_paths, entry.passes),
            Tally(sum(not trial.path_drift for trial in passes[case_id]), len(passes[case_id])),
        )
        for case_id, entry in baseline.entries(plan.fingerprints).items()
        if entry.other_paths is not None and entry.passes and case_id in passes
    ]
    if stratified_p(on_the_goldens_path) >= SURE_BELOW:
        return None
    before, now = (
        percent(1 - fmean(each.rate for each in side)) for side in zip(*on_the_goldens_path, strict=True)
    )
    return (
        f"Changed, not worse: {now} of its passes took another path to the same effects, "
        f"where {before} of the baseline's did."
    )


def thin_baseline(run: Run, tallies: Mapping[str, Tally]) -> str | None:
    if not (run.interval and run.baseline_rate) or run.baseline_rate - run.interval[1] < PLAIN_FALL:
        return None
    trials = counted(sum(tally.trials for tally in tallies.values()), "trial")
    return (
        f"The rate is far below the baseline's, but the baseline has only {trials}, too few to prove a fall. "
        "Once the agent is known to be good, run `tracekit baseline` without --runs."
    )


def changed_knowledge(plan: Plan, baseline: Baseline) -> str | None:
    settings = plan.project.settings
    changed = sorted({path for path, _ in plan.knowledge.items() ^ baseline.knowledge.items()})
    if not changed or settings.tools == "live" or settings.live:
        return None
    return (
        f"The knowledge files differ from the baseline's ({listed(changed)}), and a search that is "
        "played back cannot show that. List the search tool under `live`, or run `tracekit baseline` again."
    )


def other_user(plan: Plan, baseline: Baseline, results: Sequence[TrialResult]) -> str | None:
    """No file holds the real name, so any name in the prompt is taken for it, even the wrong customer's."""
    entries = baseline.entries(plan.fingerprints)
    were_given = {case_id for case_id, entry in entries.items() if not entry.prompt_had_real_values}
    if not (changed := were_given & {result.case_id for result in results if result.prompt_had_real_values}):
        return None
    return (
        f"In {listed(sorted(changed))}, the system prompt no longer names the user that the golden gave the "
        "agent, so it may act for someone else. If it looks the same user up, run `tracekit baseline` again."
    )


def absent_model(results: Sequence[TrialResult], baseline: Baseline) -> str | None:
    """A cache of replies passes every trial, whatever has become of the model."""
    asked = any(result.model_calls or result.response_model for result in results)
    if asked or not (results and baseline.response_models):
        return None
    return (
        f"No trial was seen to ask a model, where the baseline's asked {listed(baseline.response_models)}. "
        "Look for a cache of replies or a missing key. If this is meant, run `tracekit baseline` again."
    )
