"""Tells a person what a golden may demand wrongly, and what it cannot check."""

import re
from collections.abc import Iterable, Iterator

from tracekit_collectors.core.json_text import as_text, json_text
from tracekit_collectors.masking import MASK
from tracekit_replay.core.golden import Golden, GoldenCall
from tracekit_replay.core.rules import Matching
from tracekit_replay.matching.calls import CallMatcher, is_refusal, may_be_refusal
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.matching.values import general_path, leaves, show

LONGEST_OPENING = 60
_SHELL = re.compile(r"(^|_)(bash|shell|terminal)(_|$)|^(run|execute)_command$", re.IGNORECASE)


def possible_refusals(golden: Golden, matching: Matching) -> dict[str, str]:
    """Gives a note for each tool with a write that every trial must make, though it may have done nothing."""
    rules = [*matching.rules, *golden.rules]
    return {
        call.name: (
            f"{call.name} returned {show(call.result)} with no error flag, so every trial must make it. "
            f'If the tool refused, add this to the golden\'s "rules": {json_text(refusal_rule(call))}'
        )
        for call in _writes(golden, matching)
        if may_be_refusal(call.result) and not is_refusal(call.name, call.args, call.result, rules)
    }


def masked_arguments(golden: Golden, matching: Matching) -> list[str]:
    """Lists the arguments of writes that cannot be compared, because all or part of their value is masked."""
    return sorted(
        {
            f"{call.name}.{general_path(path)}".rstrip(".")
            for call in _writes(golden, matching)
            for path, value in leaves(call.args)
            if isinstance(value, str) and MASK in value
        }
    )


def promotion_notes(golden: Golden, matching: Matching) -> list[str]:
    masked = [
        f"{place} is masked, so its value is unchecked." for place in masked_arguments(golden, matching)
    ]
    return [*possible_refusals(golden, matching).values(), *masked]


def shell_note(tools: Iterable[str]) -> str | None:
    if not (shells := sorted(set(filter(_SHELL.search, tools)))):
        return None
    return (
        f"No two runs give {shells[0]} the same commands. If it works on files, make the golden with "
        f"--workspace FOLDER|COMMIT --workspace-tool {shells[0]} instead."
    )


def refusal_rule(call: GoldenCall) -> dict[str, str]:
    """Makes the rule that marks results like this call's as refusals."""
    opening = as_text(call.result)[:LONGEST_OPENING]
    return {"tool": call.name, "refusal": re.escape(opening).replace("\\ ", " ")}


def _writes(golden: Golden, matching: Matching) -> Iterator[GoldenCall]:
    calls = golden.accepted_calls
    roles = CallMatcher([*matching.rules, *golden.rules], ToolPolicy(matching.read_only)).roles(calls)
    return (call for call in calls if roles[call.name] == "write" and call.error is None)
