"""Scores trials against goldens. The evaluators write three tables of facts, and match.sql decides."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.lean import without_collections
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.core.golden import Golden, Turn
from tracekit_replay.core.records import Score
from tracekit_replay.core.rules import Matching
from tracekit_replay.core.validation import validate
from tracekit_replay.evaluators.answers import ANSWER_EVALUATORS, check_answer
from tracekit_replay.evaluators.calls import call_rows, calls
from tracekit_replay.evaluators.comparison import Comparison
from tracekit_replay.evaluators.match_tables import TABLES, Rows, decide
from tracekit_replay.evaluators.misses import miss_may_explain
from tracekit_replay.evaluators.sides import Side, as_mapping, request_of
from tracekit_replay.evaluators.similarity import similarity_measure
from tracekit_replay.matching.calls import CallMatcher
from tracekit_replay.matching.policy import ToolPolicy

MATCH = "match"
"""Stands for `calls`, and under the mode `effects` for `facts` and `wording` too."""
MATCH_EVALUATORS = (MATCH, "calls", *ANSWER_EVALUATORS)
CASES_KEPT = 64

Scorable = Mapping[str, Any] | Golden | Trajectory


@dataclass(slots=True)
class Result:
    rows: Rows = field(repr=False, compare=False)
    passed: bool
    score: float
    """1 or 0, except under `weighted`."""
    reasons: list[str]
    first_wrong_step: str | None
    """Like failures have the same one, such as `route_to_queue.queue billing → technical`."""
    path_drift: bool
    """Whether other tools were called than in the golden, or in another order."""
    variant: int
    """The golden's variant that came closest; 0 is the golden itself."""
    miss_may_explain: bool = field(repr=False)
    """Whether a read that had no recording may be why the trial failed."""
    faults: list[dict[str, str]] | None = field(repr=False)
    """The `evaluator`, `reason` and `step` of all that is wrong with a trial that failed."""

    def __bool__(self) -> bool:
        """A failed result is false, so that `assert score(…)` can fail."""
        return self.passed

    @property
    def scores(self) -> list[Score]:
        return [self.score_of(MATCH)]

    def score_of(self, evaluator: str) -> Score:
        own = [fault["reason"] for fault in self.faults or () if fault["evaluator"] == evaluator]
        reasons = self.reasons if evaluator == MATCH else own
        score = self.score if evaluator == MATCH else float(not reasons)
        return Score(evaluator=evaluator, passed=not reasons, score=score, reason="; ".join(reasons) or None)

    def tables(self, trace_id: str) -> dict[str, list[dict[str, Any]]]:
        """Gives the facts from which this result was decided, as the run's file keeps them."""
        return {
            name: [{"trace_id": trace_id, **dict(zip(columns, row, strict=True))} for row in rows]
            for (name, columns), rows in zip(TABLES.items(), self.rows, strict=True)
        }


def score(golden: Scorable, fresh: Scorable, **matching: Any) -> Result:
    """Scores one trial against its golden.

    Args:
        golden: A golden, as a dict in the format of its file or as an object.
        fresh: The trial, as a trajectory or a dict with `tool_calls` and `output_text`.
        **matching: Any of `match`, `read_only`, `rules`, `tolerance` and `similarity`, as in tracekit.toml.
    """
    return score_all([(golden, fresh)], **matching)[0]


def score_all(pairs: Iterable[tuple[Scorable, Scorable]], **matching: Any) -> list[Result]:
    """Does what `score` does for many (golden, fresh) pairs, in one query."""
    return score_trials(pairs, validate(Matching, matching, "score"))


def score_trials(
    pairs: Iterable[tuple[Scorable, Scorable]], matching: Matching, evaluators: Collection[str] = (MATCH,)
) -> list[Result]:
    """A trial passes if it satisfies all the `evaluators` on one variant of its golden."""
    with without_collections():
        rows = list(_facts(pairs, matching, evaluators))
        return [Result(rows[row[0]], *row[1:]) for row in decide(rows)]


class _Case:
    """A golden, read once for all of its trials."""

    def __init__(
        self, golden: Mapping[str, Any], matching: Matching, matchers: dict[bool, CallMatcher]
    ) -> None:
        mode, rules, variants = golden.get("match"), golden.get("rules"), golden.get("variants") or []
        turns = golden.get("turns")
        if turns and isinstance(turns, list) and any(isinstance(turn, Turn | dict) for turn in turns):
            raise TracekitError('a golden with "turns" is a conversation. Score each turn by itself.')
        if not isinstance(variants, list):
            raise TracekitError('"variants" must be a list.')
        self.mode = matching.match
        if mode is not None or rules:
            settings = {"match": self.mode if mode is None else mode, "rules": rules or []}
            own = validate(Matching, settings, "its settings")
            self.mode, rules = own.match, own.rules
        self.matcher = matchers[self.mode != "effects"]
        if rules:
            self.matcher = self.matcher.with_rules(rules)
        self.request = request_of(golden)
        self.variants = [Side(each, self.matcher.rules) for each in (golden, *variants)]


def _facts(pairs: Iterable[Any], matching: Matching, evaluators: Collection[str]) -> Iterator[Rows]:
    if not isinstance(pairs, Iterable):
        raise TracekitError(f"score: expected a list of (golden, fresh) pairs (found {pairs!r:.60}).")
    policy = ToolPolicy(matching.read_only)
    matchers = {exact: CallMatcher(matching.rules, policy, exact=exact) for exact in (False, True)}
    # A run scores each golden many times. Holding on to the golden keeps its id from being reused.
    cases: dict[int, tuple[_Case, Any]] = {}
    for number, pair in enumerate(pairs):
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TracekitError(f"score: pair {number} must be (golden, fresh) (found {pair!r:.60}).")
        side = "golden"
        try:
            if id(pair[0]) not in cases:
                if len(cases) == CASES_KEPT:
                    cases.clear()
                cases[id(pair[0])] = _Case(as_mapping(pair[0]), matching, matchers), pair[0]
            case = cases[id(pair[0])][0]
            side = "fresh"
            trial = Side(pair[1], case.matcher.rules)
        except TracekitError as error:
            raise TracekitError(f"score: pair {number}, {side}: {error}") from None
        yield _rows(case, trial, matching, evaluators)


def _rows(case: _Case, trial: Side, matching: Matching, evaluators: Collection[str]) -> Rows:
    comparisons, call_table, findings = rows = [], [], []  # type: ignore[var-annotated]
    checks_calls = MATCH in evaluators or "calls" in evaluators
    reads_all = MATCH in evaluators and case.mode == "effects"
    of_answers = (
        ANSWER_EVALUATORS if reads_all else [name for name in ANSWER_EVALUATORS if name in evaluators]
    )
    for variant, golden in enumerate(case.variants):
        both = Comparison(case.request, golden, trial, case.mode, case.matcher)
        drift = not both.same_calls and [c.name for c in golden.calls] != [c.name for c in trial.calls]
        weighs = case.mode == "weighted"
        likeness = similarity_measure(matching.similarity)(golden.answer, trial.answer) if weighs else None
        of_calls = list(calls(both)) if checks_calls else []
        after_miss = not both.same_calls and miss_may_explain(both, of_calls)
        comparisons.append(
            (variant, case.mode, matching.tolerance, both.same_calls, drift, after_miss, likeness)
        )
        if checks_calls and not both.same_calls:
            call_table += [(variant, *row) for row in call_rows(both)]
        if of_calls:
            findings += [(variant, "calls", *finding) for finding in of_calls]
        # After wrong writes the answer tells of other things than the golden's, so `match` spares reading it.
        if of_answers and not (len(evaluators) == 1 and reads_all and both.writes_differ):
            for name, finding in check_answer(both, of_answers):
                findings.append((variant, name, *finding))
    return rows
