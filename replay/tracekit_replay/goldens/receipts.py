"""Answers a write that a golden lacks, where the tool's recorded result says no more than "done"."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tracekit_collectors.core.json_text import as_text
from tracekit_collectors.core.trajectory import ToolCall
from tracekit_replay.core.golden import Golden, GoldenCall
from tracekit_replay.core.rules import Rule
from tracekit_replay.matching.arguments import Comparer
from tracekit_replay.matching.calls import is_refusal

_FIGURE = re.compile(r"(?<![A-Za-z\d_#])(?<![A-Za-z]-)\d")
"""The start of a number that is no part of an id such as T-1."""


def receipt_for(missed: ToolCall, golden: Golden, rules: Sequence[Rule]) -> GoldenCall | None:
    """Gives None where a result would have to be invented."""
    for call in (call for call in golden.accepted_calls if call.name == missed.name):
        differences = Comparer(call.name, [], exact=True).differences(call.args, missed.args)
        old_values = [text for each in differences for text in _texts(each.golden)]
        said = _words(" ".join(_texts(call.result)))
        worked = call.error is None and not is_refusal(
            call.name, call.args, call.result, [*rules, *golden.rules]
        )
        tells_more = any(map(_FIGURE.search, _texts(call.result))) or call.state_changes
        if worked and not tells_more and not any(_words(old) in said for old in old_values if old.strip()):
            return call.model_copy(
                update={"args": missed.args, "inside": missed.inside, "carried_over": True}
            )
    return None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield as_text(value)


def _words(text: str) -> str:
    """Lets "account_access" be found in "Sent to Account access"."""
    return " {} ".format(" ".join(re.findall(r"[^\W_]+", text.casefold())))
