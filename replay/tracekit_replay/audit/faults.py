"""Spoils what a golden did, one fault at a time, in the ways in which agents fail."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from tracekit_collectors.core.json_text import json_text
from tracekit_collectors.core.trajectory import Approval, ModelCall, ToolCall, Trajectory
from tracekit_replay.core.golden import Turn
from tracekit_replay.core.rules import ANSWER
from tracekit_replay.evaluators.answers.structured import parse
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.matching.values import Path, general_path, leaves, show

MOST_OF_A_KIND = 3
"""A long answer, or a long list in an argument, is spoiled in only its first few places."""
FaultKind = Literal[
    "dropped write",
    "repeated write",
    "changed argument",
    "skipped approval",
    "other hand-off",
    "changed field",
    "changed fact",
    "negated claim",
    "swapped claim",
]
_DIGITS = re.compile(r"\d+")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")
_NEGATED = re.compile(r"\b(?:not|never) |(?<=\bcan)not\b|(?<!\bca)(?<!\bwo)n[’']t\b")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|has|have|had|will|can|does|do|did|may|must|should)\b|[’']ve\b")


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    description: str
    trajectory: Trajectory
    tool: str | None = None
    arg: str | None = None
    """The argument or the answer's field, as a rule would name it."""
    is_about_meaning: bool = False
    """It changes what prose says. Demanding the very words would catch it, but would fail right runs too."""


def faultless(turn: Turn) -> Trajectory:
    """Gives the trial that does exactly what the golden did."""
    return Trajectory(
        "",
        turn.input,
        [ToolCall(c.name, c.args, c.result, c.error, c.read_only, inside=c.inside) for c in turn.tool_calls],
        turn.output_text,
        cost_usd=0,
        model_calls=[ModelCall("", 0, 0, cost_usd=0)],
        handoffs=list(turn.handoffs or ()),
        approvals=[Approval(**dict(approval)) for approval in turn.approvals],
    )


def faults_of(turn: Turn, policy: ToolPolicy, other_answer: str | None) -> Iterator[Fault]:
    """`other_answer` is the answer of another case, which is wrong for this one."""
    good = faultless(turn)
    for position, call in enumerate(good.tool_calls):
        if not (call.error or call.inside or policy.reads(call.name, call.read_only)):
            yield from _write_faults(good, position)
    for position, approval in enumerate(good.approvals):
        rest = good.approvals[:position] + good.approvals[position + 1 :]
        yield Fault("skipped approval", f"{approval.name} is not asked about", replace(good, approvals=rest))
    for position, agent in enumerate(good.handoffs):
        handoffs = [*good.handoffs[:position], "another agent", *good.handoffs[position + 1 :]]
        yield Fault(
            "other hand-off", f"control goes to another agent than {agent}", replace(good, handoffs=handoffs)
        )
    if (fields := parse(good.output_text or "")) is not None:
        for path, change, spoiled, is_prose in _changed_values(fields):
            trajectory = replace(good, output_text=json_text(spoiled))
            yield Fault("changed field", f"answer.{change}", trajectory, ANSWER, general_path(path), is_prose)
    elif good.output_text:
        for kind, description, answer in _wrong_answers(good.output_text, other_answer):
            yield Fault(kind, description, replace(good, output_text=answer), is_about_meaning=True)


def _write_faults(good: Trajectory, position: int) -> Iterator[Fault]:
    call = good.tool_calls[position]

    def with_calls(*calls: ToolCall) -> Trajectory:
        return replace(
            good, tool_calls=[*good.tool_calls[:position], *calls, *good.tool_calls[position + 1 :]]
        )

    yield Fault("dropped write", f"{call.name} is not called", with_calls(), call.name)
    yield Fault("repeated write", f"{call.name} is called twice", with_calls(call, call), call.name)
    for path, change, args, is_prose in _changed_values(call.args):
        spoiled = with_calls(replace(call, args=args))
        yield Fault(
            "changed argument",
            f"{call.name}.{change}",
            spoiled,
            call.name,
            general_path(path) or "*",
            is_prose,
        )


def _changed_values(whole: Any) -> Iterator[tuple[Path, str, Any, bool]]:
    """Yields each place, its change in words, the whole with that change, and whether it holds prose."""
    for path, value in leaves(whole) if whole else ():
        if any(isinstance(step, int) and step >= MOST_OF_A_KIND for step in path):
            continue
        for other in _other_values(value):
            change = f"{'.'.join(map(str, path))} {show(value)} → {show(other)}"
            yield path, change, _with_value(whole, path, other), isinstance(value, str) and " " in value


def _other_values(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value * 10 + 7]
    if isinstance(value, str) and (numbers := list(_DIGITS.finditer(value))):
        return [_with_other_number(value, numbers[-1]), *([_negated(value)] if " " in value else [])]
    if isinstance(value, str) and " " in value:
        return ["something else entirely", _negated(value)]
    return [["other"] if isinstance(value, list) else "other" if value != "other" else "another"]


def _with_value(whole: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    changed = copy.copy(whole)
    changed[path[0]] = _with_value(whole[path[0]], path[1:], value)
    return changed


def _wrong_answers(answer: str, other_answer: str | None) -> Iterator[tuple[FaultKind, str, str]]:
    # A number that only counts the items of a list is no fact.
    numbers = [found for found in _DIGITS.finditer(answer) if not _numbers_an_item(answer, found)]
    for number in numbers[:MOST_OF_A_KIND]:
        yield (
            "changed fact",
            f"the answer has another number than {number[0]}",
            _with_other_number(answer, number),
        )
    for sentence in _claims(answer)[:MOST_OF_A_KIND]:
        negated = _negated(sentence)
        yield "negated claim", f"the answer says {show(negated)}", answer.replace(sentence, negated, 1)
    if other_answer:
        yield "swapped claim", f"the answer is another case's: {show(other_answer)}", other_answer


def _numbers_an_item(text: str, number: re.Match[str]) -> bool:
    line_start = text.rfind("\n", 0, number.start()) + 1
    return not text[line_start : number.start()].strip() and text[number.end() :].startswith((". ", ") "))


def _claims(answer: str) -> Sequence[str]:
    """Questions and greetings of a word or two claim nothing."""
    sentences = [each for each in _SENTENCE_END.split(answer) if each.strip() and not each.endswith("?")]
    return [each for each in sentences if len(each.split()) > 2] or sentences[:1]


def _with_other_number(text: str, number: re.Match[str]) -> str:
    """Changes the last digit only, so that a date, an amount or an id keeps its form."""
    last = number.end() - 1
    return f"{text[:last]}{'2' if int(text[last]) == 1 else '1'}{text[last + 1 :]}"


def _negated(sentence: str) -> str:
    if _NEGATED.search(sentence):
        return _NEGATED.sub("", sentence, count=1)
    if _AUXILIARY.search(sentence):
        return _AUXILIARY.sub(r"\g<0> not", sentence, count=1)
    return f"It is not true that {sentence[0].lower()}{sentence[1:]}"
