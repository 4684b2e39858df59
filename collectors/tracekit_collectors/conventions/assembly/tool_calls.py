"""Lists the tool calls of a run, each once, and tells them from the framework's own control flow.

A name alone never decides: `transfer_to_savings` moves money, and `transfer_to_billing` may move control."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from tracekit_collectors.conventions.assembly.approvals import Pause, read_pauses, without_denied
from tracekit_collectors.conventions.assembly.duplicates import arguments_agree, distinct_tools
from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.pairing import (
    TracedCall,
    find_results,
    pair_spans,
    read_requests,
)
from tracekit_collectors.conventions.assembly.speakers import name_key, speaker, unannounced_handoffs
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.messages import ToolResult
from tracekit_collectors.conventions.content.tool_values import boxed_value, error_text
from tracekit_collectors.conventions.content.values import (
    as_dict,
    as_list,
    as_name,
    as_text,
    decode,
    guess,
    leaves,
    resolve,
)
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.core.attributes import MISS, MISS_MARKER, RUN_ID
from tracekit_collectors.core.trajectory import ToolCall

_HANDOFF_NAME = re.compile(r"(?:Handoff-)?(?:transfer|handoff)(?:_back)?_to_(.+)")
_ROUTING_NAME = re.compile(r"(To|Transfer|Delegate|Route|Escalate|CompleteOrEscalate)([A-Z]|$)")
_ANSWER_NAME = re.compile(
    r"final_(answer|output|result(_\w+)?)|set_model_response|json(_tool_call)?|StructuredOutput"
)
# DSPy closes its loop with such a call, and the program returns its one argument.
_CLOSING_NAMES = ("submit", "finish")
_NEAR_ANCESTORS = 8
_BLANK = (None, "")


@dataclass(slots=True)
class Calls:
    traced: list[TracedCall]
    """Every call that the trace shows, those that are only control flow included."""
    made: list[TracedCall]
    handoffs: list[str]
    pauses: list[Pause]
    answer: TracedCall | None = None
    """The last call by which the model gave its answer."""


def read_calls(nodes: list[Node], exchanges: list[Exchange], own: list[Exchange]) -> Calls:
    """Reads the calls in the order of their start. `own` are the agent's own model calls."""
    _pass_on_details(nodes)
    tools, handoffs = [], []
    for node in nodes:
        if node.kind in ("tool", "control"):
            tools.append(node)
        elif node.kind == "handoff" and node.name:
            handoffs.append((node.span.start_ns, node.name))
    if pauses := read_pauses(nodes):
        tools = [node for node in tools if not any(pause.holds_up(node) for pause in pauses)]
    request_starts = [exchange.call.start_ns for exchange in exchanges]
    traced = pair_spans(read_requests(exchanges, own), distinct_tools(tools, request_starts))
    find_results(traced, exchanges, nodes)
    calls, agents = Calls(traced, [], [], pauses), None
    for start_ns, item in _in_order(traced):
        item.call = _tool_call(item)
        if not may_be_control(item):
            calls.made.append(item)
        elif target := (agents := agents or Agents(nodes)).target(item) or _routed_to(item, own):
            handoffs += [] if target in agents.given_control else [(start_ns, target)]
        elif is_answer(item):
            calls.answer = item
        elif not agents.is_unused_handoff(item):
            calls.made.append(item)
    if pauses:
        calls.made = without_denied(calls.made, pauses)
    handoffs += unannounced_handoffs(nodes, own, calls.made, handoffs) if len(exchanges) > 1 else []
    if handoffs:
        calls.handoffs = [name for _, name in sorted(handoffs)]
    return calls


def _pass_on_details(nodes: list[Node]) -> None:
    if not (telling := [node for node in nodes if node.call_details]):
        return
    by_id = {node.call_id: node for node in nodes if node.kind == "tool"}
    for node in telling:
        for details in node.call_details:
            if tool := node.in_tool or by_id.get(details.call_id or ""):
                tool.arguments = tool.arguments if details.args is MISSING else details.args
                tool.error = tool.error or details.error


def first_agent(own: list[Exchange], calls: Calls) -> str | None:
    """Names the agent that had control at the start, if it handed off or was offered a way to."""
    if not own or not (calls.handoffs or _offers_handoff(own[0].call.tool_definitions)):
        return None
    return _agent_of(own[0])


def _routed_to(item: TracedCall, own: list[Exchange]) -> str | None:
    """Names the agent that a graph went to after a call such as ToHotelAssistant, which no tool runs."""
    if item.node or not item.result or item.exchange not in own[:-1] or not _ROUTING_NAME.match(item.name):
        return None
    before, after = map(_agent_of, own[[each is item.exchange for each in own].index(True) :][:2])
    return after if after != before else None


def _agent_of(exchange: Exchange) -> str | None:
    return node.name if (node := speaker(exchange)) else None


@lru_cache(maxsize=256)
def _offers_handoff(definitions: str | None) -> bool:
    return any(_HANDOFF_NAME.fullmatch(str(tool["name"])) for tool in as_list(definitions))


def mark_misses(calls: list[ToolCall], root: Node) -> None:
    """Marks the calls that a trial's root span lists as misses, however the agent worded their errors."""
    for fields in (event.attributes for event in reversed(root.span.events) if event.name == MISS):
        arguments, error = decode(fields.get("arguments")), str(fields.get("error"))
        # Playback serves equal calls in order, so the misses among them are the last ones.
        named = [call for call in reversed(calls) if call.name == fields.get("name") and not call.missed]
        equal = (call for call in named if call.args == arguments)
        # The function may have been given other arguments than the model wrote.
        told = (call for call in named if error in as_text(call.error or call.result))
        alike = (call for call in named if arguments_agree(call.args, arguments))
        if call := next(chain(equal, told, alike), None):
            call.missed, call.result, call.error = True, None, error
    # A trial in a store of format 1 has no such list, and must read the same after a rebuild.
    if RUN_ID in root.span.resource and not any(call.missed for call in calls):
        for call in calls:
            call.missed = MISS_MARKER in (call.error or "")


def _in_order(traced: list[TracedCall]) -> list[tuple[int, TracedCall]]:
    """Orders the calls by their start. A call with no span follows the one listed before it in its reply."""
    timed: list[tuple[int, TracedCall]] = []
    for item in traced:
        if item.node:
            start_ns = item.node.span.start_ns
        elif not timed or timed[-1][1].exchange is not item.exchange:
            start_ns = item.asked_ns
        timed.append((start_ns, item))
    timed.sort(key=itemgetter(0))
    return timed


def _tool_call(item: TracedCall) -> ToolCall:
    node = item.node
    call = ToolCall(item.name, None if item.arguments is MISSING else item.arguments)
    call.call_id = item.call_id
    if (origin := node or (item.exchange and item.exchange.node)) and origin.in_tool:
        call.inside = as_name(origin.in_tool.name)
    if node:
        if node.exact:
            call.name = str(node.name)
        if node.exact_arguments or (call.args != node.arguments and _lost_arguments(item, node)):
            call.args = node.arguments
        call.span_id, call.read_only, call.error = node.span.span_id, node.read_only, node.failure()
        call.result, call.state_changes = None if node.result is MISSING else node.result, node.state_changes
    if item.result:
        _add_told_result(call, node, item.result)
    if call.error is not None:
        call.result = None
    return call


def _lost_arguments(item: TracedCall, node: Node) -> bool:
    """Tells whether the record of the model's reply lost arguments that the tool's span has.

    A span may also have more because it shows the defaults. Those are never required parameters."""
    if not isinstance(item.arguments, dict) or not isinstance(node.arguments, dict):
        # The model's arguments are text only if they were cut short or malformed.
        return isinstance(item.arguments, str) and node.arguments is not MISSING
    required = _required_parameters(item.exchange and item.exchange.call.tool_definitions).get(item.name)
    if required is None:
        required = [] if any(leaf not in _BLANK for leaf in leaves(item.arguments)) else list(node.arguments)
    return any(
        item.arguments.get(name) in _BLANK and node.arguments.get(name) not in _BLANK for name in required
    )


@lru_cache(maxsize=256)
def _required_parameters(definitions: str | None) -> dict[str, list[str]]:
    schemas = {str(tool["name"]): as_dict(tool["parameters"]) for tool in as_list(definitions)}
    return {name: list(map(str, as_list(each.get("required")))) for name, each in schemas.items() if each}


def _add_told_result(call: ToolCall, node: Node | None, told: ToolResult) -> None:
    """Uses what the model was told, where the span has no result or has lost the result's type."""
    if not node or (not node.exact and guess(told.value) in (node.result, boxed_value(node.result))):
        call.result = told.value
    elif node.result is MISSING:  # A span has no result for None, which the model is told as "None".
        call.result = None if told.value == "None" else told.value
    if told.failed and call.error is None:
        call.error = error_text(told.value)


class Agents:
    """Knows the agents that ran in one trace, or that were handed control in it."""

    def __init__(self, nodes: list[Node]) -> None:
        self.given_control = {node.name for node in nodes if node.kind == "handoff"}
        named = [node for node in nodes if node.name and not node.in_tool]
        self._agents = {name_key(node.name): node.name for node in named if node.kind in ("agent", "handoff")}
        self._steps = {name_key(node.name): node.name for node in named if node.kind == "step"}

    def is_unused_handoff(self, item: TracedCall) -> bool:
        """A framework takes one of a reply's hand-offs, and answers the others without running anything."""
        if item.node or not (item.result and item.exchange and _HANDOFF_NAME.fullmatch(item.name)):
            return False
        named = (_HANDOFF_NAME.fullmatch(call.name) for call in item.exchange.call.requested_calls)
        return any(name and name_key(name[1]) in map(name_key, self.given_control) for name in named)

    def target(self, item: TracedCall) -> str | None:
        """Returns the agent that this call hands control to, or None if it is no hand-off."""
        if item.node and item.node.exact:
            return None
        if not (match := _HANDOFF_NAME.fullmatch(item.name)):
            # Some frameworks offer their agents by name. No tool answers such a call.
            return None if item.node or item.result else self._agents.get(name_key(item.name))
        keys = map(name_key, [match[1]] if match[1] != "agent" else leaves(item.call.args))
        return next(filter(None, (self._agents.get(key) or self._steps.get(key) for key in keys)), None)


def may_be_control(item: TracedCall) -> bool:
    """Is a quick test. If it is false, the call is surely neither a hand-off nor the answer."""
    if item.node:
        return item.node.kind == "control" or _has_control_name(item.name)
    return not item.result or item.name[:1].isupper() or _has_control_name(item.name)


def is_answer(item: TracedCall) -> bool:
    """Tells whether a call is only the model's way to give its answer, as with structured output."""
    call = item.call
    if node := item.node:
        if node.kind == "control" or node.exact or not _ANSWER_NAME.fullmatch(call.name):
            return node.kind == "control"
        return isinstance(call.args, dict) and call.result in (call.args, *map(guess, call.args.values()))
    # A schema is offered under its class's name, and LangChain answers such a call with a message.
    if item.result and not call.name[:1].isupper():
        return call.name.startswith("final_result")
    return bool(_ANSWER_NAME.fullmatch(call.name)) or _is_passed_on(item)


def _is_passed_on(item: TracedCall) -> bool:
    """Tells whether a span around the request gives the call's arguments as its own output."""
    args = item.call.args
    around = islice(item.exchange.node.ancestors(), _NEAR_ANCESTORS) if item.exchange and args else ()
    outputs = (resolve(output) for node in around for output in node.outputs)
    if item.name in _CLOSING_NAMES and isinstance(args, dict) and len(args) == 1:
        return any(guess(output) in (args, *args.values()) for output in outputs)
    return any(isinstance(output, dict) and args in (output, *output.values()) for output in outputs)


@lru_cache(maxsize=1024)
def _has_control_name(name: str) -> bool:
    return bool(_HANDOFF_NAME.fullmatch(name) or _ANSWER_NAME.match(name))
