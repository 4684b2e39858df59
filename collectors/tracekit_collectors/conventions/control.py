"""Telling a framework's own control flow from the agent's tools.

A name alone never decides: `transfer_to_savings` moves money, and `transfer_to_billing` may move control."""

import re
from collections.abc import Iterable
from itertools import islice

from tracekit_collectors.conventions.evidence import Evidence
from tracekit_collectors.conventions.tree import Node
from tracekit_collectors.conventions.values import guess, leaves, resolve
from tracekit_collectors.trajectory import ToolCall

HANDOFF_NAME = re.compile(r"(?:Handoff-)?(?:transfer|handoff)(?:_back)?_to_(.+)")
_ANSWER_NAME = re.compile(
    r"final_(answer|output|result(_\w+)?)|set_model_response|json(_tool_call)?|StructuredOutput"
)
_NEAR_ANCESTORS = 8


class Agents:
    """Those that ran in one trace, or were given control in it."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._by_key = {_key(node.name): node.name for node in nodes if node.name and _may_take_over(node)}

    def target(self, call: ToolCall) -> str | None:
        """The agent that this call gives control to, if it is a hand-off."""
        if not (match := HANDOFF_NAME.fullmatch(call.name)):
            return None
        names = [match[1]] if match[1] != "agent" else [str(leaf) for leaf in leaves(call.args)]
        return next((self._by_key[key] for key in map(_key, names) if key in self._by_key), None)


def is_answer(call: ToolCall, item: Evidence) -> bool:
    """Whether a call is only the model's way to give its answer, or structured output."""
    if node := item.node:
        if node.kind == "control" or node.exact or not _ANSWER_NAME.fullmatch(call.name):
            return node.kind == "control"
        return isinstance(call.args, dict) and call.result in (call.args, *map(guess, call.args.values()))
    if item.result and not call.name[:1].isupper():
        return call.name.startswith("final_result")
    return bool(_ANSWER_NAME.fullmatch(call.name)) or _is_passed_on(call, item)


def _is_passed_on(call: ToolCall, item: Evidence) -> bool:
    """Whether a span around the request gives the call's arguments as its own output."""
    around = islice(item.exchange.node.ancestors(), _NEAR_ANCESTORS) if item.exchange and call.args else ()
    outputs = (resolve(output) for node in around for output in node.outputs)
    return any(isinstance(output, dict) and call.args in (output, *output.values()) for output in outputs)


def _may_take_over(node: Node) -> bool:
    return node.kind in ("agent", "step", "handoff") and not node.in_tool


def _key(name: str) -> str:
    return re.sub(r"\W", "_", name).lower()
