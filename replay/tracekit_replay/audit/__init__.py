"""Tests the suite itself: which faults would each case let through, and what would catch them?"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.audit.faults import Fault, faultless, faults_of
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.records import Record, TrialResult
from tracekit_replay.core.rules import Rule, matches_glob
from tracekit_replay.core.settings import Settings
from tracekit_replay.core.trial import PlayedTurn, Trial
from tracekit_replay.core.words import counted
from tracekit_replay.evaluators.match import score_trials
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.project import Project
from tracekit_replay.run.rescoring import offline_grader

BATCH_TRIALS = 500
_CHECK_THE_MEANING = 'add the evaluator "claims" to the suite'


class Survivor(Record):
    """A fault with which a trial would still pass."""

    kind: str
    fault: str
    remedy: str
    """The rule or the evaluator that would catch it."""


class CaseAudit(Record):
    case_id: str
    tried: int
    survived: list[Survivor]


class Audit(Record):
    cases: list[CaseAudit]

    @property
    def summary(self) -> str:
        tried, survived = sum(c.tried for c in self.cases), sum(len(c.survived) for c in self.cases)
        weak = sum(bool(case.survived) for case in self.cases)
        rest = f"; {survived:,} would pass, in {counted(weak, 'case')}" if survived else ""
        return f"The suite catches {tried - survived:,} of {counted(tried, 'fault')} made on purpose{rest}."

    def by_remedy(self) -> dict[str, list[tuple[str, str]]]:
        """Groups the survivors, each with its case's id. The remedy that catches most comes first."""
        groups = defaultdict(list)
        for case in self.cases:
            for survivor in case.survived:
                groups[survivor.remedy].append((case.case_id, survivor.fault))
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def audit(project: Project, suite: Mapping[str, Golden], case_ids: Iterable[str] | None = None) -> Audit:
    """Grades a spoiled trial for each fault of each golden. It runs no agent and asks no judge.

    With `case_ids` it tries only those, and finds for each what an audit of the whole suite would.
    """
    goldens = {
        case_id: suite[case_id].without_workspace_calls()
        for case_id in (suite if case_ids is None else case_ids)
    }
    grader, policy = offline_grader(project, suite), ToolPolicy.of(project.settings)
    others = _other_answers(suite, goldens)
    faults = {
        case_id: [
            (number, fault)
            for number, turn in enumerate(golden.all_turns)
            for fault in faults_of(turn, policy, others[case_id] if number == len(golden.turns) else None)
        ]
        for case_id, golden in goldens.items()
    }
    trials = [trial for case_id in goldens for trial in _trials(case_id, goldens[case_id], faults[case_id])]
    batches = (trials[start : start + BATCH_TRIALS] for start in range(0, len(trials), BATCH_TRIALS))
    failed_by = (_failed_by(result) for batch in batches for result in grader.grade(batch))
    passing = []
    for case_id, golden in goldens.items():
        # An evaluator that fails the golden itself, for want of a real trace, has not noticed the fault.
        anyway = next(failed_by)
        turns = golden.by_turn()
        passing += [(case_id, turns[n], fault) for n, fault in faults[case_id] if next(failed_by) <= anyway]
    cases = {
        case_id: CaseAudit(case_id=case_id, tried=len(faults[case_id]), survived=[]) for case_id in goldens
    }
    for (case_id, _, fault), remedy in zip(passing, _remedies(passing, project.settings), strict=True):
        cases[case_id].survived.append(Survivor(kind=fault.kind, fault=fault.description, remedy=remedy))
    return Audit(cases=list(cases.values()))


def _other_answers(goldens: Mapping[str, Golden], wanted: Container[str]) -> dict[str, str | None]:
    """Gives each wanted case the answer of the next one that did something else."""
    last = [(case_id, golden.all_turns[-1]) for case_id, golden in goldens.items()]
    others = {}
    for position, (case_id, turn) in enumerate(last):
        if case_id not in wanted:
            continue
        accepted, calls = {each.output_text for each in turn.behaviours()}, [c.key for c in turn.tool_calls]
        later = (last[(position + step) % len(last)][1] for step in range(1, min(len(last), 20)))
        unlike = (
            other.output_text
            for other in later
            if other.output_text not in accepted and (not calls or calls != [c.key for c in other.tool_calls])
        )
        others[case_id] = next(unlike, None)
    return others


def _trials(case_id: str, golden: Golden, faults: Sequence[tuple[int, Fault]]) -> Iterator[Trial]:
    """Yields the faultless trial, and then one for each fault."""
    good = [PlayedTurn(turn, faultless(turn)) for turn in golden.by_turn()]
    yield Trial(case_id, good)
    for number, fault in faults:
        yield Trial(
            case_id, [*good[:number], PlayedTurn(good[number].golden, fault.trajectory), *good[number + 1 :]]
        )


def _failed_by(result: TrialResult) -> set[str]:
    return {score.evaluator for score in result.scores if score.passed is False}


def _remedies(passing: Sequence[tuple[str, Golden, Fault]], settings: Settings) -> list[str]:
    """Tries changes of each golden on its fault, and names the first that catches it."""
    tries = [
        (number, advice, changed, fault.trajectory)
        for number, (_, golden, fault) in enumerate(passing)
        for advice, changed in _changes(golden, fault, settings)
    ]
    pairs: list[tuple[Golden, Trajectory]] = [(changed, trajectory) for _, _, changed, trajectory in tries]
    results = score_trials(pairs, settings.model_copy(update={"rules": []})) if pairs else []
    found = {
        number: advice
        for (number, advice, _, _), passed in reversed(list(zip(tries, results, strict=True)))
        if not passed
    }
    return [
        found.get(number)
        or (_CHECK_THE_MEANING if fault.is_about_meaning else "add an evaluator of your own")
        for number, (_, _, fault) in enumerate(passing)
    ]


def _changes(golden: Golden, fault: Fault, settings: Settings) -> Iterator[tuple[str, Golden]]:
    rules = [*settings.rules, *golden.rules]

    def changed(**keys: object) -> Golden:
        return golden.model_copy(update={"rules": rules, **keys})

    yield 'add the evaluator "match" to the suite', changed()
    for rule in rules:
        if fault.tool and matches_glob(fault.tool, rule.tool) and not rule.free_text:
            yield (
                f"narrow or remove the rule {rule.as_inline_toml()}",
                changed(rules=[r for r in rules if r is not rule]),
            )
    if (golden.match or settings.match) != "effects":
        yield 'use match = "effects"', changed(match="effects")
    if golden.variants:
        yield "remove the variant that accepts this", changed(variants=[])
    if fault.tool and fault.arg and not fault.is_about_meaning:
        exact = Rule(tool=fault.tool, arg=fault.arg, free_text=False)
        yield f"add the rule {exact.as_inline_toml()}", changed(rules=[*rules, exact])
    if fault.tool and fault.kind == "dropped write":
        required = Rule(tool=fault.tool, required=True)
        yield f"add the rule {required.as_inline_toml()}", changed(rules=[*rules, required])
    if fault.tool and not fault.is_about_meaning:
        yield 'use match = "strict"', changed(match="strict")
