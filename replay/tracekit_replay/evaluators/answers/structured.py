"""Compares an answer that is data under the rules for arguments: an object field by field, and code whole."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tracekit_collectors.core.json_text import as_text
from tracekit_replay.core.rules import ANSWER, Rule
from tracekit_replay.evaluators.answers.tool_data import ToolData
from tracekit_replay.evaluators.comparison import Finding
from tracekit_replay.matching.arguments import Comparer, Difference, has_value_at
from tracekit_replay.matching.text.free_text import is_free_text
from tracekit_replay.matching.text.statements import statements
from tracekit_replay.matching.text.words import SYNONYMS, stem
from tracekit_replay.matching.values import last_key, leaves, show

_FENCED = re.compile(r"([^`]*)```(?:\w*[ \t]*\n|json)?(.*?)```([^`]*)", re.DOTALL)
# How Python prints a dict, a dataclass or a Pydantic model.
_PRINTED = re.compile(r"\[?(?:\{'|[A-Z]\w*\(\w+=)")
_LABEL = re.compile(r"[^\W\d][\w-]*")


def parse(answer: str) -> Any:
    """Returns an answer that is an object or a list of objects, and None for any other."""
    text = _only_block(answer) or answer.strip()
    is_printed = _PRINTED.match(text)
    if not (is_printed or text.startswith(("{", "["))):
        return None
    try:
        value = _printed(ast.parse(text, mode="eval").body) if is_printed else json.loads(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    items = value if isinstance(value, list) else [value]
    return value if items and all(isinstance(item, dict) for item in items) else None


def _only_block(answer: str) -> str | None:
    """Gives the fenced block of an answer that states nothing beside it."""
    if "```" in answer and (found := _FENCED.fullmatch(answer)) and not statements(f"{found[1]}\n{found[3]}"):
        return "\n".join(map(str.rstrip, found[2].strip().splitlines()))
    return None


def _printed(node: ast.expr) -> Any:
    match node:
        case ast.Call(args=[], keywords=[_, *_] as fields):
            return {str(field.arg): _printed(field.value) for field in fields}
        case ast.Dict(keys, values):
            return {
                str(key and _printed(key)): _printed(each) for key, each in zip(keys, values, strict=True)
            }
        case ast.List(items) | ast.Tuple(items):
            return list(map(_printed, items))
        case ast.Constant(str() | int() | float() | None as value):
            return value
    return ast.unparse(node)


def changed_value(golden: str, trial: str, rules: Sequence[Rule]) -> list[Finding]:
    """Compares two answers that are each only a block of code, or only a label such as `billing`."""
    if _LABEL.fullmatch(golden) and _LABEL.fullmatch(trial):
        expected, given = golden.lower(), trial.lower()
        if stem(expected) == stem(given) or given in SYNONYMS.get(expected, ()):
            return []
    elif (golden_code := _only_block(golden)) and (trial_code := _only_block(trial)):
        golden, trial = golden_code, trial_code
    else:
        return []
    differences = _comparer(rules).differences(golden, trial)
    return [Finding("answer", each.reason(ANSWER), each.step(ANSWER)) for each in differences]


def _comparer(rules: Sequence[Rule]) -> Comparer:
    """A rule for every tool is not meant for the answer, so globs do not reach it."""
    return Comparer(ANSWER, [rule for rule in rules if rule.tool == ANSWER], exact=True)


def unwrapped(answer: str) -> str:
    """Takes the answer out of the envelope in which LangChain's structured chat agents give it."""
    if (
        '"Final Answer"' in answer
        and isinstance(envelope := parse(answer), dict)
        and "action_input" in envelope
    ):
        return as_text(envelope["action_input"])
    return answer


def compare(
    golden: Any, answer: str, rules: Sequence[Rule], golden_calls: ToolData, trial_calls: ToolData
) -> tuple[list[Finding], list[tuple[str, str, str]]]:
    """Returns the fields that differ. Those that hold prose are returned apart, to be read as answers are."""
    if (given := parse(answer)) is None:
        # A model may wrap its message in JSON on one run and not on the next.
        (path, text), *others = leaves(golden)
        if not others and isinstance(text, str) and is_free_text(last_key(path), text):
            return [], [("", text, answer)]
        reason = f"the answer {show(answer)} is not a JSON object, as the golden's is"
        return [Finding("field", reason, "answer: not structured")], []
    comparer, findings, prose = _comparer(rules), list(_broken_rules(given, rules)), []
    for each in comparer.differences(golden, given):
        texts = isinstance(each.golden, str) and isinstance(each.given, str)
        unruled = texts and each.detail is None and comparer.declares_free_text(each.path) is None
        if unruled and is_free_text(last_key(each.path), each.golden):
            prose.append((each.place(ANSWER), each.golden, each.given))
        elif not _tells_its_own_record(each, golden_calls, trial_calls):
            findings.append(Finding("field", each.reason(ANSWER), each.step(ANSWER)))
    if (
        not findings
        and golden_calls.lookups
        and not golden_calls.writes
        and not trial_calls.reads_like(golden_calls)
    ):
        tool = golden_calls.lookups[0].name
        reason = f"the golden's answer rests on {tool}, and nothing like it was read"
        findings.append(Finding("answer", reason, f"{tool} missing"))
    return findings, prose


def _broken_rules(answer: Any, rules: Sequence[Rule]) -> Iterator[Finding]:
    for rule in (rule for rule in rules if rule.tool == ANSWER):
        field = f"{ANSWER}.{rule.arg}"
        if rule.arg and rule.required and not has_value_at(answer, rule.arg):
            yield Finding("rule", f"{field} is required by a rule, and was not given", f"{field} missing")
        if rule.arg and rule.forbidden and has_value_at(answer, rule.arg):
            yield Finding("rule", f"{field} is forbidden by a rule", f"{field} forbidden")


def _tells_its_own_record(difference: Difference, golden_calls: ToolData, trial_calls: ToolData) -> bool:
    """A live write gives each run its own id and time, and the trial rightly tells its own."""
    if not any(map(str.isdigit, str(difference.golden))):
        return False
    golden, trial = (
        dict(leaves([call.result for call in each.writes])) for each in (golden_calls, trial_calls)
    )
    return any(
        value == difference.golden and path in trial and trial[path] == difference.given != value
        for path, value in golden.items()
    )
