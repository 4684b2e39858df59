"""Telling a framework's own control flow from the agent's tools.

A name alone never decides: `transfer_to_savings` moves money, and `transfer_to_billing` may move control."""

import re
from collections.abc import Iterable
from itertools import islice

from tracekit_collectors.conventions.tree import Node
from tracekit_collectors.conventions.values import leaves, resolve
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


def is_answer(call: ToolCall, model: Node, was_answered: bool) -> bool:
    """Whether a request that ran no tool is the model's way to give its answer, or structured output."""
    if was_answered and not call.name[:1].isupper():
        return call.name.startswith("final_result")
    if _ANSWER_NAME.fullmatch(call.name):
        return True
    for node in islice(model.ancestors(), _NEAR_ANCESTORS):
        for output in map(resolve, node.outputs):
            if call.args and isinstance(output, dict) and call.args in (output, *output.values()):
                return True
    return False


def _may_take_over(node: Node) -> bool:
    return node.kind in ("agent", "step", "handoff") and not node.in_tool


def _key(name: str) -> str:
    return re.sub(r"\W", "_", name).lower()
