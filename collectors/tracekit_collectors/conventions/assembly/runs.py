"""Putting a run's trajectory together."""

from collections.abc import Iterable
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from tracekit_collectors.attributes import RUN_ID
from tracekit_collectors.conventions.assembly.duplicates import distinct_models
from tracekit_collectors.conventions.assembly.gaps import find_gaps
from tracekit_collectors.conventions.assembly.joining import is_fragment, join_traces, links
from tracekit_collectors.conventions.assembly.model_calls import Exchange, read_exchanges
from tracekit_collectors.conventions.assembly.tool_calls import Calls, mark_miss, read_calls
from tracekit_collectors.conventions.assembly.tree import (
    WORK,
    Node,
    group_by_trace,
    read_node,
    read_trace,
    start_order,
)
from tracekit_collectors.conventions.assembly.turn import Turn, read_turn
from tracekit_collectors.conventions.content.documents import read_documents
from tracekit_collectors.conventions.content.parts import read_call
from tracekit_collectors.conventions.content.values import as_list, as_name
from tracekit_collectors.spans import LogRecord, Span
from tracekit_collectors.trajectory import ToolCall, Trajectory

_RUNS_AT_ONCE = 32
"""Runs take each stage together, which keeps its code and their spans in the processor's cache."""


def read_runs(spans: Iterable[Span], logs: Iterable[LogRecord] = ()) -> list[Trajectory]:
    """One trajectory for each run of an agent, the earliest first.

    Takes any number of traces, in any order and with duplicates."""
    grouped = group_by_trace(spans, logs)
    heads = [read_node(trace[0]) for trace in grouped]
    traces = filter(_first_work, map(read_trace, heads, grouped))
    runs = iter(join_traces(list(traces))) if any(map(is_fragment, heads)) else ([trace] for trace in traces)
    trajectories: list[Trajectory] = []
    while some := list(islice(runs, _RUNS_AT_ONCE)):
        trajectories += _assemble(some)
    return sorted(trajectories, key=attrgetter("start_ns", "trace_id"))


def _first_work(nodes: list[Node]) -> Node | None:
    for node in nodes:
        if node.kind in WORK:
            return node
    return None


def _assemble(runs: list[list[list[Node]]]) -> list[Trajectory]:
    """Each run is a list of traces. Each stage gives a list, with an item for each run."""
    nodes = [_interleaved(traces) if len(traces) > 1 else traces[0] for traces in runs]
    exchanges = list(map(read_exchanges, map(distinct_models, nodes)))
    own = [[exchange for exchange in some if not exchange.node.is_aside] for some in exchanges]
    calls = list(map(read_calls, nodes, exchanges, own))
    turns = list(map(read_turn, nodes, exchanges, own, calls))
    trajectories = list(map(_trajectory, runs, nodes, exchanges, calls, turns))
    for trajectory, gaps in zip(trajectories, map(find_gaps, nodes, exchanges, calls, turns), strict=True):
        trajectory.gaps = gaps
    return trajectories


def _interleaved(traces: list[list[Node]]) -> list[Node]:
    return sorted(chain(*traces), key=lambda node: start_order(node.span))


def _trajectory(
    traces: list[list[Node]], nodes: list[Node], exchanges: list[Exchange], calls: Calls, turn: Turn
) -> Trajectory:
    main = traces[0]
    tool_calls = [item.call for item in calls.made] or _reported_calls(turn.returned)
    run = Trajectory(main[0].span.trace_id, turn.input, tool_calls, turn.answer)
    run.start_ns, run.error, run.history, run.handoffs = (
        nodes[0].span.start_ns,
        turn.error,
        turn.history,
        calls.handoffs,
    )
    run.service = as_name((_first_work(main) or main[0]).span.resource.get("service.name"))
    run.model_calls = [exchange.call for exchange in exchanges]
    run.fragment, run.links = is_fragment(main[0]), links(traces, exchanges)
    for other in traces[1:]:
        run.other_trace_ids.append(other[0].span.trace_id)
    _add_what_any_span_tells(run, nodes)
    _add_usage(run, exchanges or _agents_usage(nodes))
    return run


def _add_what_any_span_tells(run: Trajectory, nodes: list[Node]) -> None:
    retrievals = []
    for node in nodes:
        span = node.span
        if span.end_ns > run.end_ns:
            run.end_ns = span.end_ns
        if node.conversation_id and run.conversation_id is None:
            run.conversation_id = str(node.conversation_id)
        if RUN_ID in span.resource and run.run_id is None:
            run.run_id = str(span.resource[RUN_ID])
        if node.tags:
            run.tags += map(str, node.tags)
        if node.kind == "retrieval":
            retrievals.append(node)
    if run.tags:
        run.tags = list(dict.fromkeys(run.tags))
    if retrievals:
        run.documents = read_documents(retrievals)


def _agents_usage(nodes: list[Node]) -> list[Exchange]:
    """Agent spans repeat their model calls' usage, so theirs counts only where those have no spans."""
    agents = [node for node in nodes if node.kind == "agent" and node.input_tokens and not node.in_tool]
    return read_exchanges(agents[:1])


def _add_usage(run: Trajectory, exchanges: list[Exchange]) -> None:
    own_model = any_model = None
    costs = []
    for exchange in exchanges:
        call = exchange.call
        if call.response_model:
            any_model = call.response_model
            own_model = own_model if exchange.node.is_aside else any_model
        if call.error and not call.input_tokens:  # It was not billed.
            continue
        if call.input_tokens is not None:
            run.input_tokens = (run.input_tokens or 0) + call.input_tokens
        if call.output_tokens is not None:
            run.output_tokens = (run.output_tokens or 0) + call.output_tokens
        costs.append(call.cost_usd)
    run.response_model = own_model or any_model
    if costs and None not in costs:
        run.cost_usd = sum(filter(None, costs), 0.0)


def _reported_calls(returned: Any) -> list[ToolCall]:
    """Those in the {"tool_calls", "output_text"} that an agent may return."""
    calls = []
    for fields in as_list(returned.get("tool_calls")) if isinstance(returned, dict) else ():
        if isinstance(fields, dict) and (call := read_call(fields)):
            call.result, call.error = fields.get("result"), as_name(fields.get("error") or None)
            mark_miss(call)
            calls.append(call)
    return calls
