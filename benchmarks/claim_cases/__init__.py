"""Reads the answers on which `claims` and the judges are measured."""

from collections.abc import Iterator
from pathlib import Path

from tracekit_collectors.core.trajectory import ToolCall, Trajectory
from tracekit_replay.core.golden import Golden, GoldenCall
from tracekit_replay.core.rules import Rule
from tracekit_replay.evaluators.evidence import Evidence


def labelled_answers(name: str) -> Iterator[tuple[Evidence, bool]]:
    """Gives each answer as a trial that made its golden's call, and whether the answer is right."""
    for asked, result, expected, *answers in _cases(name):
        call = {"name": "look_up", "args": {}, "result": result[2:]}
        golden = Golden(input=asked[2:], tool_calls=[GoldenCall(**call)], output_text=expected[2:])
        for answer in answers:
            yield (
                Evidence("", golden, Trajectory("", golden.input, [ToolCall(**call)], answer[2:])),
                answer[0] == "+",
            )


def labelled_arguments() -> Iterator[tuple[Evidence, bool]]:
    """Gives each value as a trial that wrote it under a `free_text` rule, and whether it means the same."""
    rules = [Rule(tool="add_note", arg="text", free_text=True)]
    for expected, *values in _cases("arguments"):
        recorded = GoldenCall(name="add_note", args={"text": expected[2:]})
        golden = Golden(input="", tool_calls=[recorded], rules=rules)
        for value in values:
            made = ToolCall("add_note", {"text": value[2:]})
            yield Evidence("", golden, Trajectory("", "", [made])), value[0] == "+"


def _cases(name: str) -> Iterator[list[str]]:
    for case in (Path(__file__).parent / f"{name}.txt").read_text().split("\n\n")[1:]:
        yield [line.replace("¶", "\n") for line in case.splitlines()]
