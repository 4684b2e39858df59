"""Grades trials that have already run, or that were made up, with no agent and no model call."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from tracekit_collectors.core.trajectory import Trajectory
from tracekit_collectors.store import AnyStore
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.records import Run, TrialResult
from tracekit_replay.core.rules import Rule
from tracekit_replay.core.trial import CassetteEntry, Crash, PlayedTurn, Trial
from tracekit_replay.core.workspace import WORKSPACE_EVALUATOR
from tracekit_replay.evaluators.claims import MUST_SAY
from tracekit_replay.evaluators.judges import JUDGES
from tracekit_replay.evaluators.sets import EvaluatorSet
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.run.grading import Grader
from tracekit_replay.trial.cassette import Recordings

BATCH_TRIALS = 32
_ASKED_ONCE = {*JUDGES, WORKSPACE_EVALUATOR}
_WOULD_NOT_MISS = (
    "The agent got an error for a write that today's rules would play back, and may have gone on otherwise "
    "without it. Run `tracekit replay`."
)


def offline_grader(project: Project, goldens: Mapping[str, Golden]) -> Grader:
    """Makes a grader with all the suite's evaluators but the judges, which contract mode leaves out too."""
    without_judges = project.settings.model_copy(update={"mode": "contract"})
    evaluators = EvaluatorSet(without_judges, project.suite, project.root)
    return Grader(project.settings, evaluators, goldens, project.store)


def rescore(project: Project, goldens: Mapping[str, Golden], run: Run) -> list[TrialResult]:
    """Grades a run's stored trials by today's goldens and rules.

    A trial is left out if its trace is gone, or if its case is gone or now has another input. What a judge or
    a check of a workspace or the application's state said of it stands, since none can be asked again.
    """
    grader, results = offline_grader(project, goldens), []
    policy = replace(ToolPolicy.of(project.settings), all_live=run.tools == "live")
    is_judged = EvaluatorSet(project.settings, project.suite, project.root).judges_own_claims
    asked_once = {*_ASKED_ONCE, MUST_SAY} if is_judged else _ASKED_ONCE
    usable = [old for old in run.trials if old.passed is not None and old.case_id in goldens]
    for start in range(0, len(usable), BATCH_TRIALS):
        batch = list(
            _stored_trials(project, run, usable[start : start + BATCH_TRIALS], goldens, policy, asked_once)
        )
        for (old, _), new in zip(batch, grader.grade([trial for _, trial in batch]), strict=True):
            doubt = None if new.passed else old.doubt or new.doubt
            results.append(old.model_copy(update={**_graded(new), "doubt": doubt}))
    return results


def _graded(result: TrialResult) -> dict[str, object]:
    """Picks what grading decides. The rest, such as the cost, is a fact of the trial."""
    names = ("passed", "score", "scores", "problem", "first_wrong_step", "trace_id", "path_drift")
    misses = ("missed_reads", "missed_writes", "needs_real_result")
    return {name: getattr(result, name) for name in (*names, *misses, "match_tables")}


def _stored_trials(
    project: Project,
    run: Run,
    results: Sequence[TrialResult],
    goldens: Mapping[str, Golden],
    policy: ToolPolicy,
    asked_once: Container[str],
) -> Iterator[tuple[TrialResult, Trial]]:
    store, rules = project.store, project.settings.rules
    trace_ids = [old.turn_trace_ids or [old.trace_id] for old in results]
    stored = {each.trace_id: each for each in store.trajectories([one for ids in trace_ids for one in ids])}
    for old, ids in zip(results, trace_ids, strict=True):
        turns = goldens[old.case_id].by_turn()
        trajectories = [stored[trace_id] for trace_id in ids if trace_id in stored]
        is_whole = len(trajectories) == len(ids) and (len(ids) == len(turns) or trajectories[-1].error)
        pairs = list(zip(turns, trajectories, strict=False))
        if is_whole and all(turn.input == trajectory.input for turn, trajectory in pairs):
            answered = [_answer_missed_writes(turn, trajectory, policy, rules) for turn, trajectory in pairs]
            played = [_played(store, run, old, turn, trajectory, policy) for turn, trajectory in pairs]
            kept = [each for each in old.scores if each.layer == "state" or each.evaluator in asked_once]
            if not turns[0].workspace or any(each.evaluator == WORKSPACE_EVALUATOR for each in kept):
                doubt = _WOULD_NOT_MISS if any(answered) else None
                yield old, Trial(old.case_id, played, doubt=doubt, environment_scores=kept)


def _answer_missed_writes(
    golden: Golden, trajectory: Trajectory, policy: ToolPolicy, rules: Sequence[Rule]
) -> bool:
    """Gives each write that missed its recording under today's rules. Tells whether there was any."""
    recordings, answered = Recordings(golden, policy, rules), False
    for call in trajectory.tool_calls:
        if (
            not policy.reads(call.name, call.read_only)
            and (recorded := recordings.take(call))
            and call.missed
        ):
            call.result, call.error, call.missed, answered = recorded.result, recorded.error, False, True
    return answered


def _played(
    store: AnyStore, run: Run, old: TrialResult, golden: Golden, trajectory: Trajectory, policy: ToolPolicy
) -> PlayedTurn:
    calls = trajectory.tool_calls
    made_calls = {call.inside for call in calls}
    return PlayedTurn(
        golden,
        trajectory,
        # Only a compiled graph's nodes are read from spans.
        store.spans(trajectory.trace_id) if run.graph.compiled else (),
        cassette_log=[
            CassetteEntry(call, policy.is_live(call.name) or call.name in made_calls) for call in calls
        ],
        crash=_crash(old, trajectory.error) if trajectory.error else None,
        graph=run.graph if run.graph.compiled else None,
    )


def _crash(old: TrialResult, error: str) -> Crash:
    """The first wrong step of a trial that crashed is the crash's summary."""
    summary = old.first_wrong_step or error
    return Crash(summary if error.startswith(summary) else error)
