"""The tool calls of a run: each one that was made, once, in the order of their start."""

from dataclasses import dataclass, field
from typing import Any

from tracekit_collectors.attributes import MISS_MARKER
from tracekit_collectors.conventions.control import HANDOFF_NAME, Agents, is_answer
from tracekit_collectors.conventions.duplicates import distinct_tools
from tracekit_collectors.conventions.model_calls import Exchange
from tracekit_collectors.conventions.pairing import Evidence, gather_evidence
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.conventions.tool_values import error_text
from tracekit_collectors.conventions.tree import Node
from tracekit_collectors.conventions.values import as_name, as_text, guess, leaves
from tracekit_collectors.trajectory import ToolCall


@dataclass(slots=True)
class Calls:
    made: list[tuple[ToolCall, Evidence]] = field(default_factory=list)
    control: list[Evidence] = field(default_factory=list)
    handoffs: list[str] = field(default_factory=list)
    answer: Evidence | None = None
    """The last call by which the model gave its answer."""


def read_calls(nodes: list[Node], exchanges: list[Exchange]) -> Calls:
    tools = distinct_tools([node for node in nodes if node.kind in ("tool", "control")])
    calls, agents = Calls(), None
    handoffs = [(node.span.start_ns, node.name) for node in nodes if node.kind == "handoff" and node.name]
    told_by_spans = {name for _, name in handoffs}
    for start_ns, item in _in_order(gather_evidence(exchanges, tools)):
        call, node = _tool_call(item), item.node
        if HANDOFF_NAME.fullmatch(call.name) and not (node and node.exact):
            agents = agents or Agents(nodes)
            if target := agents.target(call):
                handoffs += [] if target in told_by_spans else [(start_ns, target)]
                calls.control.append(item)
                continue
        if is_answer(call, item):
            calls.control.append(item)
            calls.answer = item
        else:
            calls.made.append((call, item))
    calls.handoffs = [name for _, name in sorted(handoffs)]
    return calls


def mark_miss(call: ToolCall) -> ToolCall:
    """A loop that catches playback's error hands its text to the model as if it were a result."""
    if call.error is None and call.result is not None and MISS_MARKER in as_text(call.result):
        call.error = next((leaf for leaf in leaves(call.result) if MISS_MARKER in str(leaf)), None)
    if call.error is not None:
        call.result, call.missed = None, MISS_MARKER in call.error
    return call


def _in_order(evidence: list[Evidence]) -> list[tuple[int, Evidence]]:
    """A call with no span ran after the reply that asked for it, and after the calls listed before it."""
    timed: list[tuple[int, Evidence]] = []
    for item in evidence:
        if item.node:
            start_ns = item.node.span.start_ns
        elif timed and timed[-1][1].exchange is item.exchange:
            start_ns = timed[-1][0]
        else:
            start_ns = item.exchange.call.start_ns if item.exchange else 0
        timed.append((start_ns, item))
    return sorted(timed, key=lambda pair: pair[0])


def _tool_call(item: Evidence) -> ToolCall:
    node, message = item.node, item.result
    call = ToolCall(item.name, _arguments(item), call_id=as_name(item.call_id))
    if (origin := node or (item.exchange and item.exchange.node)) and origin.in_tool:
        call.inside = as_name(origin.in_tool.name)
    if node:
        call.span_id, call.read_only, call.error = node.span.span_id, node.read_only, node.failure()
        call.result = None if node.result is MISSING else node.result
    if message:
        if not node or node.result is MISSING or guess(message.value) == node.result:
            call.result = message.value
        if message.failed and call.error is None:
            call.error = error_text(message.value)
    if call.error is not None and MISS_MARKER not in call.error and MISS_MARKER in as_text(call.result):
        call.error = None
    return mark_miss(call)


def _arguments(item: Evidence) -> Any:
    """What the model sent, unless the function recorded its own: playback is asked about those."""
    node, request = item.node, item.request
    if (
        node
        and node.arguments is not MISSING
        and (node.exact or not request or isinstance(request.args, str))
    ):
        return node.arguments
    return request.args if request else None
