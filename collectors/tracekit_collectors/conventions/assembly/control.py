"""Telling a framework's own control flow from the agent's tools.

A name alone never decides: `transfer_to_savings` moves money, and `transfer_to_billing` may move control."""

import re
from functools import lru_cache
from itertools import islice

from tracekit_collectors.conventions.assembly.pairing import Evidence
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.values import guess, leaves, resolve

_HANDOFF_NAME = re.compile(r"(?:Handoff-)?(?:transfer|handoff)(?:_back)?_to_(.+)")
_ANSWER_NAME = re.compile(
    r"final_(answer|output|result(_\w+)?)|set_model_response|json(_tool_call)?|StructuredOutput"
)
# DSPy closes its loop with such a call, and the program returns its one argument.
_CLOSING_NAMES = ("submit", "finish")
_NEAR_ANCESTORS = 8


class Agents:
    """Those that ran in one trace, or were given control in it."""

    def __init__(self, nodes: list[Node]) -> None:
        self.given_control = {node.name for node in nodes if node.kind == "handoff"}
        named = [node for node in nodes if node.name and not node.in_tool]
        self._agents = {_key(node.name): node.name for node in named if node.kind in ("agent", "handoff")}
        self._steps = {_key(node.name): node.name for node in named if node.kind == "step"}

    def target(self, item: Evidence) -> str | None:
        """The agent that this call gives control to, if it is a hand-off."""
        if item.node and item.node.exact:
            return None
        if not (match := _HANDOFF_NAME.fullmatch(item.name)):
            # Some frameworks offer their agents by name. No tool answers such a call.
            return None if item.node or item.result else self._agents.get(_key(item.name))
        keys = map(_key, [match[1]] if match[1] != "agent" else leaves(item.call.args))
        return next(filter(None, (self._agents.get(key) or self._steps.get(key) for key in keys)), None)


def may_be_control(item: Evidence) -> bool:
    """If not, it is surely neither a hand-off nor the answer."""
    if item.node:
        return item.node.kind == "control" or _has_control_name(item.name)
    return not item.result or item.name[:1].isupper() or _has_control_name(item.name)


def is_answer(item: Evidence) -> bool:
    """Whether a call is only the model's way to give its answer, or structured output."""
    call = item.call
    if node := item.node:
        if node.kind == "control" or node.exact or not _ANSWER_NAME.fullmatch(call.name):
            return node.kind == "control"
        return isinstance(call.args, dict) and call.result in (call.args, *map(guess, call.args.values()))
    # A schema is offered under its class's name, and LangChain answers such a call with a message.
    if item.result and not call.name[:1].isupper():
        return call.name.startswith("final_result")
    return bool(_ANSWER_NAME.fullmatch(call.name)) or _is_passed_on(item)


def _is_passed_on(item: Evidence) -> bool:
    """Whether a span around the request gives the call's arguments as its own output."""
    args = item.call.args
    around = islice(item.exchange.node.ancestors(), _NEAR_ANCESTORS) if item.exchange and args else ()
    outputs = (resolve(output) for node in around for output in node.outputs)
    if item.name in _CLOSING_NAMES and isinstance(args, dict) and len(args) == 1:
        return any(guess(output) in (args, *args.values()) for output in outputs)
    return any(isinstance(output, dict) and args in (output, *output.values()) for output in outputs)


@lru_cache(maxsize=1024)
def _has_control_name(name: str) -> bool:
    return bool(_HANDOFF_NAME.fullmatch(name) or _ANSWER_NAME.match(name))


def _key(name: object) -> str:
    return re.sub(r"\W", "_", str(name)).lower()
