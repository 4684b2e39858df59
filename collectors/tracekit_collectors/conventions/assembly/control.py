"""Telling a framework's own control flow from the agent's tools.

A name alone never decides: `transfer_to_savings` moves money, and `transfer_to_billing` may move control."""

import re
from collections.abc import Iterable
from itertools import islice

from tracekit_collectors.conventions.assembly.evidence import Evidence
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.values import guess, leaves, resolve
from tracekit_collectors.trajectory import ToolCall

_HANDOFF_NAME = re.compile(r"(?:Handoff-)?(?:transfer|handoff)(?:_back)?_to_(.+)")
_ANSWER_NAME = re.compile(
    r"final_(answer|output|result(_\w+)?)|set_model_response|json(_tool_call)?|StructuredOutput"
)
_NEAR_ANCESTORS = 8


class Agents:
    """Those that ran in one trace, or were given control in it."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        named = [node for node in nodes if node.name and not node.in_tool]
        self._agents = {_key(node.name): node.name for node in named if node.kind in ("agent", "handoff")}
        self._steps = {_key(node.name): node.name for node in named if node.kind == "step"}

    def target(self, call: ToolCall) -> str | None:
        """The agent that this call gives control to, if it is a hand-off."""
        if not (match := _HANDOFF_NAME.fullmatch(call.name)):
            return self._agents.get(_key(call.name))
        keys = map(_key, [match[1]] if match[1] != "agent" else leaves(call.args))
        return next(filter(None, (self._agents.get(key) or self._steps.get(key) for key in keys)), None)


def may_hand_off(item: Evidence) -> bool:
    """By its name, or because no tool answered it: some frameworks offer their agents by name."""
    if item.node and item.node.exact:
        return False
    return not (item.node or item.result) or bool(_HANDOFF_NAME.fullmatch(item.name))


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


def _key(name: object) -> str:
    return re.sub(r"\W", "_", str(name)).lower()
