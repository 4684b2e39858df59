"""Finds the prose whose meaning no evaluator looks at. Rules see little but numbers and ids."""

from collections.abc import Iterable

from tracekit_replay.core.golden import Golden, Turn
from tracekit_replay.core.settings import Settings, Suite
from tracekit_replay.core.words import counted, listed
from tracekit_replay.evaluators.answers.structured import parse
from tracekit_replay.evaluators.claims import CLAIMS
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.matching.text.prose import read
from tracekit_replay.matching.text.statements import statements

REMEDY = (
    'To check it, install the extra `nli` and set evaluators = ["default", "claims"] under [suite], '
    'or give a golden "must_say".'
)


def unchecked_answers(goldens: Iterable[Golden], settings: Settings, suite: Suite) -> int:
    if not {CLAIMS, "equivalence"}.isdisjoint(_names(suite)):
        return 0
    policy = ToolPolicy.of(settings)
    without_rubric = (golden for golden in goldens if not golden.expect.over(settings.expect).rubric)
    turns = (turn for golden in without_rubric for turn in golden.all_turns)
    return sum(not turn.has_claims and _rests_on_prose(turn, policy) for turn in turns)


def free_text_notes(goldens: Iterable[Golden], settings: Settings, suite: Suite) -> list[str]:
    """Names the arguments in which only numbers, ids, dates and names are checked."""
    rules = (*settings.rules, *(rule for golden in goldens for rule in golden.rules))
    places = sorted({f"{rule.tool}.{rule.arg}" for rule in rules if rule.free_text})
    if not places or CLAIMS in _names(suite):
        return []
    return [
        f"The meaning of the free text in {listed(places)} is unchecked. The evaluator `claims` checks it."
    ]


def _names(suite: Suite) -> list[str]:
    return [suite.evaluators] if isinstance(suite.evaluators, str) else suite.evaluators


def unchecked_note(count: int) -> str:
    return (
        f"The meaning of {counted(count, 'answer')} in prose is unchecked, so a wrong one can pass. {REMEDY}"
    )


def _rests_on_prose(turn: Turn, policy: ToolPolicy) -> bool:
    """Where a turn writes, that write is the outcome, and it is checked."""
    answer = turn.output_text or ""
    if parse(answer) is not None or not all(
        policy.reads(call.name, call.read_only) for call in turn.tool_calls
    ):
        return False
    return "```" in answer or any(not read(statement).facts for statement in statements(answer))
