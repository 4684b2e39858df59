"""The tool calls of a run: each one that was made, once, in the order of their start."""

from dataclasses import dataclass, field
from operator import itemgetter

from tracekit_collectors.attributes import MISS_MARKER
from tracekit_collectors.conventions.assembly.control import Agents, is_answer, may_hand_off
from tracekit_collectors.conventions.assembly.duplicates import distinct_tools
from tracekit_collectors.conventions.assembly.evidence import Evidence
from tracekit_collectors.conventions.assembly.histories import find_results, read_requests
from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.pairing import pair_spans
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.tool_values import error_text
from tracekit_collectors.conventions.content.values import as_name, as_text, guess, leaves
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.trajectory import ToolCall


@dataclass(slots=True)
class Calls:
    made: list[tuple[ToolCall, Evidence]] = field(default_factory=list)
    handoffs: list[str] = field(default_factory=list)
    answer: Evidence | None = None
    """The last call by which the model gave its answer."""


def read_calls(nodes: list[Node], exchanges: list[Exchange]) -> Calls:
    calls, agents = Calls(), None
    handoffs = [
        (node.span.start_ns, str(node.name)) for node in nodes if node.kind == "handoff" and node.name
    ]
    told_by_spans = {name for _, name in handoffs}
    for start_ns, item in _in_order(_gather_evidence(nodes, exchanges)):
        call, target = _tool_call(item), None
        if may_hand_off(item):
            agents = agents or Agents(nodes)
            target = agents.target(call)
        if target:
            handoffs += [] if target in told_by_spans else [(start_ns, target)]
        elif is_answer(call, item):
            calls.answer = item
        else:
            calls.made.append((call, item))
    calls.handoffs = [name for _, name in sorted(handoffs)]
    return calls


def mark_miss(call: ToolCall) -> ToolCall:
    """A loop that catches playback's error hands its text to the model as if it were a result."""
    if MISS_MARKER not in (call.error or "") and MISS_MARKER in as_text(call.result):
        call.error = next((leaf for leaf in leaves(call.result) if MISS_MARKER in str(leaf)), call.error)
    if call.error is not None:
        call.result, call.missed = None, MISS_MARKER in call.error
    return call


def _gather_evidence(nodes: list[Node], exchanges: list[Exchange]) -> list[Evidence]:
    requests = read_requests(exchanges)
    tools = distinct_tools([node for node in nodes if node.kind in ("tool", "control")])
    evidence = [*requests, *map(Evidence.of_span, pair_spans(requests, tools))]
    if wanting := [item for item in evidence if not item.result and _wants_message(item.node)]:
        find_results(wanting, exchanges)
    return evidence


def _wants_message(node: Node | None) -> bool:
    return not node or (not node.exact and (node.result is MISSING or node.result_may_be_text))


def _in_order(evidence: list[Evidence]) -> list[tuple[int, Evidence]]:
    """A call with no span follows its reply, and the calls listed before it. Ties keep the model's order."""
    timed: list[tuple[int, Evidence]] = []
    for item in evidence:
        if item.node:
            timed.append((item.node.span.start_ns, item))
        else:
            timed.append(
                (timed[-1][0] if timed and timed[-1][1].exchange is item.exchange else item.asked_ns, item)
            )
    return sorted(timed, key=itemgetter(0))


def _tool_call(item: Evidence) -> ToolCall:
    node, message = item.node, item.result
    call = ToolCall(item.name, None if item.arguments is MISSING else item.arguments, call_id=item.call_id)
    if (origin := node or (item.exchange and item.exchange.node)) and origin.in_tool:
        call.inside = as_name(origin.in_tool.name)
    if node:
        _add_span(call, node)
    if message:
        if not node or (not node.exact and guess(message.value) == node.result):
            call.result = message.value
        elif node.result is MISSING:  # A span has no result for None, which the model is told as "None".
            call.result = None if message.value == "None" else message.value
        if message.failed and call.error is None:
            call.error = error_text(message.value)
    return mark_miss(call)


def _add_span(call: ToolCall, node: Node) -> None:
    if node.exact:
        call.name = str(node.name)
    # The model's arguments are text only if they were cut short or malformed.
    if node.exact_arguments or (node.arguments is not MISSING and isinstance(call.args, str)):
        call.args = node.arguments
    call.span_id, call.read_only, call.error = node.span.span_id, node.read_only, node.failure()
    call.result = None if node.result is MISSING else node.result
