"""Proposes rules for the arguments, and the fields of a structured answer, that vary in a baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.rules import ANSWER, Matching, Rule
from tracekit_replay.evaluators.answers import structured
from tracekit_replay.evaluators.comparison import Comparison
from tracekit_replay.evaluators.sides import Side, request_of
from tracekit_replay.matching.arguments import Comparer, Difference
from tracekit_replay.matching.calls import CallMatcher
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.matching.schemas import takes_any_text
from tracekit_replay.matching.text.free_text import changed_fact, may_be_free_text, names_a_file
from tracekit_replay.matching.values import ABSENT, canonical, general_path, last_key, leaves
from tracekit_replay.matching.volatile import pattern_of

# Two trials that differ may only be two wrong decisions.
FEWEST_NEW_VALUES = 3
FEWEST_NEW_WORDINGS = 2
FEWEST_FILLED_IN = 2


class _Change(NamedTuple):
    trial: int
    difference: Difference
    may_be_rewording: bool


def propose_rules(
    golden: Golden, trials: Sequence[Trajectory], matching: Matching, tools: Mapping[str, Any] = {}
) -> list[Rule]:
    """Gives a `pattern` for a machine-made value that is always new, and `free_text` for reworded prose.

    An argument that the golden lacks, and that the program fills in with one value, gets that `default`.
    `tools` has the definitions that the model was given, by name.
    """
    matcher = CallMatcher([*matching.rules, *golden.rules], ToolPolicy(matching.read_only))
    expected, request = Side(golden, matcher.rules), request_of(vars(golden))
    by_place = defaultdict[tuple[str, str], list[_Change]](list)
    filled_in = defaultdict[tuple[str, str], list[Any]](list)
    for number, trial in enumerate(trials):
        both = Comparison(request, expected, Side(trial, matcher.rules), "effects", matcher)
        for tool, difference, unruled in _differences(both):
            if difference.golden is not ABSENT and difference.given is not ABSENT:
                is_prose = unruled and _is_rewording(difference, tools.get(tool))
                by_place[tool, general_path(difference.path) or "*"].append(
                    _Change(number, difference, is_prose)
                )
            elif _is_filled_in(tool, difference, trial):
                filled_in[tool, general_path(difference.path)].append(difference.given)
    proposed = [
        Rule(tool=tool, arg=arg, default=values[0])
        for (tool, arg), values in sorted(filled_in.items())
        if len(values) >= FEWEST_FILLED_IN and len(set(map(canonical, values))) == 1
    ]
    for (tool, arg), changes in sorted(by_place.items()):
        given = [change.difference.given for change in changes]
        changed_in = len({change.trial for change in changes})
        always_new = len(set(map(canonical, given))) == len(given) and changed_in > len(trials) / 2
        pattern = pattern_of([changes[0].difference.golden, *given])
        wordings = {change.difference.given for change in changes if change.may_be_rewording}
        if always_new and changed_in >= FEWEST_NEW_VALUES and pattern:
            proposed.append(Rule(tool=tool, arg=arg, pattern=pattern))
        elif len(wordings) >= FEWEST_NEW_WORDINGS:
            proposed.append(Rule(tool=tool, arg=arg, free_text=True))
    return proposed


def shared_free_text(
    proposed: Mapping[str, Sequence[Rule]], goldens: Mapping[str, Golden], matching: Matching
) -> dict[str, list[Rule]]:
    """Gives each case its own proposals, and those for free text that it would need with less luck.

    Whether an argument may be reworded depends on its tool, and not on the case that happened to show it.
    """
    found = {(rule.tool, rule.arg): rule for rules in proposed.values() for rule in rules if rule.free_text}
    shared = {}
    for case_id, golden in goldens.items():
        shared[case_id] = rules = list(proposed.get(case_id, ()))
        for call in (call for turn in golden.all_turns for call in turn.tool_calls):
            comparer = Comparer(call.name, [*matching.rules, *golden.rules])
            for path, text in () if names_a_file(call.args) else leaves(call.args):
                rule = found.get((call.name, general_path(path) or "*"))
                is_open = rule and rule not in rules and comparer.declares_free_text(path) is None
                if rule and is_open and isinstance(text, str) and may_be_free_text(last_key(path), text):
                    rules.append(rule)
    return shared


def _differences(both: Comparison) -> Iterator[tuple[str, Difference, bool]]:
    """Yields each tool's differences, and whether a `free_text` rule could apply there and does not yet."""
    for partner, index, differences in both.pairs:
        if partner is not None and index is not None:
            call = both.golden.calls[partner]
            is_open = both.roles[call.name] == "write" and not names_a_file(call.args)
            for each in differences:
                yield (
                    call.name,
                    each,
                    is_open and both.comparers[call.name].declares_free_text(each.path) is None,
                )
    golden, trial = structured.parse(both.golden.answer), structured.parse(both.trial.answer)
    if golden is not None and trial is not None:
        comparer = Comparer(ANSWER, [rule for rule in both.matcher.rules if rule.tool == ANSWER])
        for each in comparer.differences(golden, trial):
            yield ANSWER, each, comparer.declares_free_text(each.path) is None


def _is_filled_in(tool: str, difference: Difference, trial: Trajectory) -> bool:
    """A golden from before a tool was intercepted has the model's arguments, and a trial the function's."""
    sent = [call.args for reply in trial.model_calls for call in reply.requested_calls if call.name == tool]
    return (
        difference.golden is ABSENT
        and len(difference.path) == 1
        and bool(sent)
        and all(isinstance(args, dict) and difference.path[0] not in args for args in sent)
    )


def _is_rewording(difference: Difference, definition: Any) -> bool:
    golden, given, path = difference.golden, difference.given, difference.path
    if not (isinstance(golden, str) and isinstance(given, str)) or takes_any_text(definition, path) is False:
        return False
    return may_be_free_text(last_key(path), given) and changed_fact(golden, given) is None
