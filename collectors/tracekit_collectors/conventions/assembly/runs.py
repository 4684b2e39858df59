"""Putting a run's trajectory together."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from tracekit_collectors.attributes import RUN_ID
from tracekit_collectors.conventions.assembly.gaps import Run, find_gaps
from tracekit_collectors.conventions.assembly.joining import identity, is_fragment, join_traces, loop_links
from tracekit_collectors.conventions.assembly.model_calls import Exchange, read_exchanges
from tracekit_collectors.conventions.assembly.tool_calls import mark_miss, read_calls
from tracekit_collectors.conventions.assembly.tree import Node, read_traces, start_order
from tracekit_collectors.conventions.assembly.turn import read_turn
from tracekit_collectors.conventions.content.documents import read_documents
from tracekit_collectors.conventions.content.parts import read_call
from tracekit_collectors.conventions.content.values import as_list, as_name
from tracekit_collectors.spans import LogRecord, Span
from tracekit_collectors.trajectory import ToolCall, Trajectory, known_total


def read_runs(spans: Iterable[Span], logs: Iterable[LogRecord] = ()) -> list[Trajectory]:
    """One trajectory for each run of an agent, the earliest first.

    Takes any number of traces, in any order and with duplicates."""
    traces = [nodes for nodes in read_traces(spans, logs) if any(map(_is_agents_work, nodes))]
    runs = map(_read_run, join_traces(traces))
    return sorted(runs, key=lambda run: (run.start_ns, run.trace_id))


def _is_agents_work(node: Node) -> bool:
    return node.kind in ("agent", "model", "tool")


def _read_run(traces: list[list[Node]]) -> Trajectory:
    main, *others = traces
    nodes = sorted(chain(*traces), key=lambda node: start_order(node.span)) if others else main
    exchanges = read_exchanges([node for node in nodes if node.kind == "model"])
    calls = read_calls(nodes, exchanges)
    turn = read_turn(nodes, exchanges, calls)
    resource = next(filter(_is_agents_work, main)).span.resource
    trajectory = Trajectory(
        trace_id=main[0].span.trace_id,
        input=turn.input,
        tool_calls=[call for call, _ in calls.made] or _reported_calls(turn.returned),
        output_text=turn.answer,
        service=as_name(resource.get("service.name")),
        start_ns=nodes[0].span.start_ns,
        end_ns=max(node.span.end_ns for node in nodes),
        error=turn.error,
        history=turn.history,
        conversation_id=next((str(node.conversation_id) for node in nodes if node.conversation_id), None),
        model_calls=[exchange.call for exchange in exchanges],
        documents=read_documents([node for node in nodes if node.kind == "retrieval"]),
        handoffs=calls.handoffs,
        tags=list(dict.fromkeys(str(tag) for node in nodes for tag in node.tags)),
        run_id=next(
            (str(node.span.resource[RUN_ID]) for node in nodes if RUN_ID in node.span.resource), None
        ),
        gaps=find_gaps(Run(nodes, exchanges, calls, turn)),
        other_trace_ids=[trace[0].span.trace_id for trace in others],
        links=_links(traces, exchanges),
        fragment=is_fragment(main),
    )
    _add_usage(trajectory, exchanges, nodes)
    return trajectory


def _add_usage(trajectory: Trajectory, exchanges: list[Exchange], nodes: list[Node]) -> None:
    """Agent spans repeat their model calls' usage, so theirs counts only where those have no spans."""
    if not exchanges:
        agents = [node for node in nodes if node.kind == "agent" and node.input_tokens and not node.in_tool]
        exchanges = read_exchanges(agents[:1])
    named = [exchange for exchange in exchanges if exchange.call.response_model]
    if named := [exchange for exchange in named if not exchange.node.is_aside] or named:
        trajectory.response_model = named[-1].call.response_model
    billed = [
        exchange.call for exchange in exchanges if not exchange.call.error or exchange.call.input_tokens
    ]
    trajectory.input_tokens = known_total(call.input_tokens for call in billed)
    trajectory.output_tokens = known_total(call.output_tokens for call in billed)
    if all(call.cost_usd is not None for call in billed):
        trajectory.cost_usd = known_total(call.cost_usd for call in billed)


def _reported_calls(returned: Any) -> list[ToolCall]:
    """Those in the {"tool_calls", "output_text"} that an agent may return."""
    calls = []
    for fields in as_list(returned.get("tool_calls")) if isinstance(returned, dict) else ():
        if isinstance(fields, dict) and (call := read_call(fields)):
            call.result, call.error = fields.get("result"), as_name(fields.get("error") or None)
            calls.append(mark_miss(call))
    return calls


def _links(traces: list[list[Node]], exchanges: list[Exchange]) -> list[str]:
    keys = [key for item in exchanges for key in identity(item.node, item.reply)]
    keys += [key for nodes in traces if is_fragment(nodes) for key in loop_links(nodes)]
    return list(dict.fromkeys(keys))
