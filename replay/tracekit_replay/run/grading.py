"""Puts each evaluator's question to a batch of trials, and sums the answers up for each trial."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import fmean
from typing import TypeVar

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import Trajectory, known_total, total_cost
from tracekit_collectors.store import AnyStore
from tracekit_replay.core.golden import Behaviour, Golden
from tracekit_replay.core.records import FailureClass, Score, TrialResult
from tracekit_replay.core.settings import Settings
from tracekit_replay.core.trial import PlayedTurn, Trial
from tracekit_replay.evaluators.conversation import whole_golden, whole_trajectory
from tracekit_replay.evaluators.evidence import Evidence
from tracekit_replay.evaluators.graph import graph_of_goldens, trace_nodes
from tracekit_replay.evaluators.judge_cache import load_judgements
from tracekit_replay.evaluators.judges import Judge
from tracekit_replay.evaluators.match import Result, score_trials
from tracekit_replay.evaluators.sets import EvaluatorSet, as_score
from tracekit_replay.goldens.receipts import receipt_for
from tracekit_replay.matching.policy import ToolPolicy

AnyBehaviour = TypeVar("AnyBehaviour", bound=Behaviour)
Classifier = Callable[[TrialResult, Sequence[Evidence], Collection[str]], FailureClass | None]
"""Says whose fault a failed trial is, given its turns and the tools that the agent is known to have."""


@dataclass
class _GradedTurn:
    played: PlayedTurn
    evidence: Evidence
    match: Result | None = None
    scores: list[Score] = field(default_factory=list)
    judge_costs: list[float | None] = field(default_factory=list)


class Grader:
    def __init__(
        self,
        settings: Settings,
        evaluators: EvaluatorSet,
        goldens: Mapping[str, Golden],
        store: AnyStore,
        classify: Classifier | None = None,
    ) -> None:
        self._settings, self._policy, self._store = settings, ToolPolicy.of(settings), store
        self._expect = {
            case_id: golden.expect.over(self._settings.expect) for case_id, golden in goldens.items()
        }
        self._of_match = evaluators.of_match
        self._classify = classify
        self._trials_of: Counter[str] = Counter()
        self.judge: Judge | None = None
        self.graph = graph_of_goldens(goldens.values())
        self._evaluators = evaluators.bind(list(goldens.values()), self._make_judge)
        # The scorer starts up while the agent is imported, and not after the first round.
        nothing = (Golden(input="", tool_calls=[]), Trajectory(""))
        self._scorer_started = ThreadPoolExecutor(1).submit(score_trials, [nothing], self._settings)

    def grade(self, trials: Sequence[Trial]) -> list[TrialResult]:
        """Grades many trials at once, since a query costs about the same for one as for a hundred."""
        self.graph = next((turn.graph for each in trials for turn in each.turns if turn.graph), self.graph)
        graded = [
            [
                _GradedTurn(turn, self._evidence(trial.case_id, turn))
                for turn in trial.turns
                if not trial.outage
            ]
            for trial in trials
        ]
        turns = [turn for of_trial in graded for turn in of_trial]
        if turns:
            self._score(turns)
            self._score_as_wholes(graded)
        return list(map(self._result, trials, graded))

    def _make_judge(self) -> Judge:
        if self._settings.judge is None:
            raise TracekitError(
                'A judge is asked for, but none is set. Add [judge] with model = "…" to tracekit.toml.'
            )
        self.judge = self.judge or Judge(self._settings.judge, load_judgements(self._store))
        return self.judge

    def _evidence(self, case_id: str, turn: PlayedTurn) -> Evidence:
        turn = turn.without_workspace_calls()
        routes = _routing_calls(turn.trajectory)
        golden = _reachable(turn.golden, turn.played_back, routes)
        if golden.variants:
            golden = golden.model_copy(
                update={"variants": [_reachable(v, turn.played_back, routes) for v in golden.variants]}
            )
        nodes = trace_nodes(self.graph, turn.trajectory, turn.spans)
        return Evidence(
            case_id, golden, turn.trajectory, self._expect[case_id], self.graph, nodes, turn.crash
        )

    def _score(self, turns: Sequence[_GradedTurn]) -> None:
        if self._of_match:
            self._scorer_started.result()
            pairs = [(turn.evidence.golden, turn.evidence.trajectory) for turn in turns]
            for turn, result in zip(turns, score_trials(pairs, self._settings, self._of_match), strict=True):
                turn.match, turn.scores = result, list(map(result.score_of, self._of_match))
        for evaluator in self._evaluators:
            asked = [turn for turn in turns if evaluator.applies(turn.evidence)]
            for turn, grade in zip(asked, evaluator.grade([turn.evidence for turn in asked]), strict=True):
                turn.scores.append(as_score(evaluator, grade))
                turn.judge_costs.append(grade.cost_usd)

    def _score_as_wholes(self, conversations: Sequence[Sequence[_GradedTurn]]) -> None:
        """A conversation whose steps fell in other turns passes on what it did in the end."""
        failed = [
            turns for turns in conversations if len(turns) > 1 and any(map(_failed_on_its_calls, turns))
        ]
        wholes = [
            (
                whole_golden([turn.evidence.golden for turn in turns]),
                whole_trajectory([turn.evidence.trajectory for turn in turns]),
            )
            for turns in failed
        ]
        results = score_trials(wholes, self._settings, self._of_match) if wholes else []
        for turns, result in zip(failed, results, strict=True):
            for turn in turns if result else ():
                turn.match = result if turn is turns[0] else None
                turn.scores[: len(self._of_match)] = map(result.score_of, self._of_match)

    def _result(self, trial: Trial, turns: Sequence[_GradedTurn]) -> TrialResult:
        self._trials_of[trial.case_id] += 1
        runs = trial.trajectories
        result = TrialResult(
            case_id=trial.case_id,
            trial=self._trials_of[trial.case_id],
            trace_id=runs[0].trace_id if runs else "",
            turn_trace_ids=[run.trace_id for run in runs] if len(runs) > 1 else [],
            passed=None,
            problem=trial.outage,
            path=[call.name for run in runs for call in run.tool_calls],
            response_model=runs[-1].response_model if runs else None,
            model_calls=sum(len(run.model_calls) for run in runs),
            input_tokens=known_total(run.input_tokens for run in runs),
            output_tokens=known_total(run.output_tokens for run in runs),
            cost_usd=0 if self._settings.mode == "contract" else trial.cost_usd,
            judge_cost_usd=total_cost(
                [trial.user_cost_usd, *(cost for turn in turns for cost in turn.judge_costs)]
            ),
            seconds=trial.seconds,
            prompt_had_real_values=trial.prompt_had_real_values,
        )
        self._note_misses(result, trial.turns)
        if not trial.outage:
            _conclude(result, turns, trial.environment_scores)
        if result.passed is False:
            result.doubt = trial.doubt or _missed_read(turns, result)
        if self._classify:
            known = [tool for turn in trial.turns for tool in turn.known_tools]
            result.failure_class = self._classify(result, [turn.evidence for turn in turns], known)
        return result

    def _note_misses(self, result: TrialResult, turns: Sequence[PlayedTurn]) -> None:
        for turn in turns:
            for call in (call for call in turn.trajectory.tool_calls if call.missed):
                if self._policy.reads(call.name, call.read_only):
                    result.missed_reads.append(call.name)
                    continue
                if not (result.missed_writes or receipt_for(call, turn.golden, self._settings.rules)):
                    result.needs_real_result = call.name
                result.missed_writes.append(call.name)


def _missed_read(turns: Sequence[_GradedTurn], result: TrialResult) -> str | None:
    """Gives the remedy if a read with no recording may have caused the failure."""
    for turn in turns:
        if turn.match is not None and not (turn.match.passed or turn.match.miss_may_explain):
            return None
        if any(call.missed for call in turn.evidence.trajectory.tool_calls):
            break
    if not result.missed_reads:
        return None
    return (
        f"List {', '.join(sorted(set(result.missed_reads)))} under `live` in tracekit.toml: for good, "
        "or for one `tracekit baseline`, which adds the results to the goldens."
    )


def _routing_calls(run: Trajectory) -> set[str]:
    """Names the calls by which the model handed off. A golden of format 1 may list them among its calls."""
    requested = {call.name for reply in run.model_calls for call in reply.requested_calls}
    shown = {each.name for each in run.tool_calls} | {each.name for each in run.approvals}
    return requested - shown if run.handoffs else set()


def _failed_on_its_calls(turn: _GradedTurn) -> bool:
    """Where every step fell in its own turn, each answer is held to its own turn's golden."""
    if turn.match is None or turn.match.passed:
        return False
    return turn.match.path_drift or any(fault["evaluator"] == "calls" for fault in turn.match.faults or ())


def _reachable(behaviour: AnyBehaviour, played_back: set[str], routes: set[str]) -> AnyBehaviour:
    """Leaves out the calls that a tool would have made itself, had it really run."""
    skipped, calls = set(played_back), []
    for call in behaviour.tool_calls:
        if call.inside in skipped:
            skipped.add(call.name)
        elif call.name not in routes:
            calls.append(call)
    return (
        behaviour
        if len(calls) == len(behaviour.tool_calls)
        else behaviour.model_copy(update={"tool_calls": calls})
    )


def _conclude(result: TrialResult, turns: Sequence[_GradedTurn], environment_scores: Sequence[Score]) -> None:
    failing = (turn for turn in turns if any(score.passed is False for score in turn.scores))
    wrong_step = None
    if shown := next(failing, turns[0] if turns else None):
        result.trace_id, result.nodes = shown.evidence.trajectory.trace_id, shown.evidence.nodes
        wrong_step = _first_wrong_step(shown)
    result.scores = [*_by_evaluator(turns), *environment_scores]
    result.path_drift = any(turn.match.path_drift for turn in turns if turn.match is not None)
    for turn in turns:
        for name, rows in (
            turn.match.tables(turn.evidence.trajectory.trace_id).items() if turn.match is not None else ()
        ):
            result.match_tables.setdefault(name, []).extend(rows)
    if failed := next((score for score in result.scores if score.passed is False), None):
        result.passed = False
        result.first_wrong_step = wrong_step or failed.evaluator
    elif broken := next((score for score in result.scores if score.passed is None), None):
        result.problem = f"{broken.evaluator} could not be evaluated: {broken.reason}"
        return
    else:
        result.passed = True
    result.score = fmean(
        [score.score or 0 for score in result.scores if score.layer != "structure"] or [result.passed]
    )


def _first_wrong_step(turn: _GradedTurn) -> str | None:
    """A crash explains the calls that are missing after it, unless a miss explains the crash."""
    trajectory, crash = turn.evidence.trajectory, turn.played.crash
    if trajectory.error and not any(call.missed for call in trajectory.tool_calls):
        return crash.summary if crash else "the agent ended with an error"
    return turn.match.first_wrong_step if turn.match is not None else None


def _by_evaluator(turns: Sequence[_GradedTurn]) -> list[Score]:
    """Each evaluator's worst turn speaks for a conversation."""
    if len(turns) == 1:
        return turns[0].scores
    worst: dict[str, Score] = {}
    for number, turn in enumerate(turns, 1):
        for score in turn.scores:
            if score.evaluator not in worst or _rank(score) < _rank(worst[score.evaluator]):
                reason = score.reason if score.passed else f"turn {number}: {score.reason}"
                worst[score.evaluator] = score.model_copy(update={"reason": reason})
    return list(worst.values())


def _rank(score: Score) -> tuple[int, float]:
    return (False, None, True).index(score.passed), 0 if score.passed is False else score.score or 0
