"""Joins the traces that belong to one run.

When a loop has no span around it, each of its model calls and tool calls is a trace by itself, which is
called a fragment. So is the second record of a model call that two instrumentations saw."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from math import inf

from tracekit_collectors.conventions.assembly.approvals import Pause, read_pauses
from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.tree import LoopKeys, Node, start_order
from tracekit_collectors.conventions.content.bodies import Prompt, read_prompt
from tracekit_collectors.conventions.content.messages import Message, find_messages, read_message
from tracekit_collectors.conventions.content.values import resolve
from tracekit_collectors.conventions.reading import MISSING
from tracekit_collectors.core.disjoint_sets import DisjointSets
from tracekit_collectors.core.trajectory import SOUGHT

_MINUTE_NS = 60 * 10**9
_RANDOM_ID = re.compile(r"(?=[A-Za-z-]{0,40}[0-9])[A-Za-z0-9-]{16}")
_sorted_json = json.JSONEncoder(sort_keys=True, default=str).encode


def interleave(traces: list[list[Node]]) -> list[Node]:
    return sorted(chain(*traces), key=lambda node: start_order(node.span)) if len(traces) > 1 else traces[0]


def is_fragment(nodes: list[Node]) -> bool:
    """Tells whether a trace is a lone call, which may be part of a run.

    A gateway puts spans of its own around each call, so there it is the call that shows a loop."""
    head = nodes[0]
    if head.kind != "other":
        return head.kind in ("model", "tool") and head.span.parent_span_id is None
    models = []
    for node in nodes:
        if node.kind == "model":
            models.append(node)
        elif node.kind != "other":
            return False
    is_one_call = len([node for node in models if not node.holder]) == 1
    return is_one_call and any(any(_loop_keys(node)) for node in models)


def links(traces: list[list[Node]], exchanges: list[Exchange], pauses: list[Pause]) -> list[str]:
    """Lists the keys that tie these traces to others. A key that they look for begins with SOUGHT."""
    fragments = [nodes for nodes in traces if is_fragment(nodes)]
    keys = []
    for exchange in exchanges:
        # Some servers repeat ids such as "call_0", but two records of one call are also from the same minute.
        start, end = exchange.call.start_ns // _MINUTE_NS, exchange.call.end_ns // _MINUTE_NS
        for key in _ids(exchange.node, exchange.reply):
            keys.append(f"{key} {start}")
            if end != start:
                keys.append(f"{key} {end}")
    if fragments:
        keys += [SOUGHT + key for key in keys]
    for node in chain(*fragments):
        offers, needs = _loop_keys(node)
        keys += [*offers, *(SOUGHT + key for key in needs)]
    keys += [each.link for each in pauses if not each.answered_in]
    keys += [SOUGHT + each.link for each in pauses if not each.asked_in]
    return list(dict.fromkeys(keys))


def _ids(model: Node, reply: Message | None) -> list[str]:
    """Lists the ids that another record of the same model call would hold too."""
    ids = [str(model.response_id)] if model.response_id else []
    if reply and reply.calls and reply.calls[0].call_id:
        ids.append(reply.calls[0].call_id)
    return ids


@dataclass(slots=True, eq=False)
class _Trace:
    nodes: list[Node]
    is_whole: bool
    """The trace has a root of its own, so it never joins another trace that has one."""


class _Runs(DisjointSets[_Trace]):
    def join(self, trace: _Trace, earlier: _Trace) -> None:
        """A whole trace always leads its run, so the leaders tell whether two runs may be joined."""
        if not self.find(trace).is_whole:
            self.union(trace, earlier)
        elif not self.find(earlier).is_whole:
            self.union(earlier, trace)


def join_traces(traces: list[list[Node]]) -> list[list[list[Node]]]:
    """Groups the traces by run. The trace that gives a run its id comes first."""
    wrapped = [_Trace(nodes, not is_fragment(nodes)) for nodes in traces]
    wrapped.sort(key=lambda trace: (trace.nodes[0].span.start_ns, trace.nodes[0].span.trace_id))
    work = [(node, trace) for trace in wrapped for node in trace.nodes if node.kind in ("model", "tool")]
    work.sort(key=lambda pair: pair[0].span.start_ns)
    runs = _Runs()
    _join_resumed(wrapped, runs)
    _join_doubles(work, runs)
    _join_loops([(node, trace) for node, trace in work if not trace.is_whole], runs)
    # A loop is named by its last model call, whose history holds all of it.
    wrapped.reverse()
    wrapped.sort(key=_naming_order)
    return [[trace.nodes for trace in run] for run in runs.groups(wrapped)]


def _naming_order(trace: _Trace) -> tuple[bool, int, bool]:
    head = trace.nodes[0]
    return not trace.is_whole, head.span.start_ns if trace.is_whole else 0, head.kind == "tool"


def _join_resumed(traces: list[_Trace], runs: _Runs) -> None:
    """Joins each trace that went on after a person's answer to the one that had stopped to ask."""
    waiting: dict[str, list[_Trace]] = defaultdict(list)
    for trace in traces:
        for pause in read_pauses(trace.nodes):
            if not pause.answered_in:
                waiting[pause.link].append(trace)
            elif not pause.asked_in and waiting[pause.link]:
                runs.union(trace, waiting[pause.link].pop())


def _join_doubles(work: list[tuple[Node, _Trace]], runs: _Runs) -> None:
    latest: dict[str, tuple[Node, _Trace]] = {}
    for node, trace in _overlapping([pair for pair in work if pair[0].kind == "model"]):
        for key in _ids(node, node.reply()):
            other, other_trace = latest.get(key, (node, trace))
            if other.emitter != node.emitter and other.overlaps(node):
                runs.join(trace, other_trace)
            latest[key] = node, trace


def _overlapping(models: list[tuple[Node, _Trace]]) -> Iterator[tuple[Node, _Trace]]:
    """Yields the calls that ran at the same time as another, so that only their replies are decoded."""
    latest_end = -1
    for position, (node, trace) in enumerate(models, 1):
        next_start = models[position][0].span.start_ns if position < len(models) else inf
        if node.span.start_ns <= latest_end or next_start <= node.span.end_ns:
            yield node, trace
        latest_end = max(latest_end, node.span.end_ns)


def _join_loops(work: list[tuple[Node, _Trace]], runs: _Runs) -> None:
    offered: dict[str, list[_Trace]] = defaultdict(list)
    taken: set[tuple[_Trace, str]] = set()
    for node, trace in work:
        offers, needs = _loop_keys(node)
        for key in needs:
            # Taking the offer keeps apart two runs that have the same question and the same call ids.
            if offered.get(key) and not (node.holder and (trace, key) in taken):
                taken.add((trace, key))
                runs.join(trace, offered[key].pop())
        for key in offers:
            if not (node.holder and trace in offered[key][-1:]):  # A nested span may repeat its call.
                offered[key].append(trace)


def _loop_keys(node: Node) -> LoopKeys:
    if node.loop_keys is None:
        node.loop_keys = LoopKeys([], [])
        if node.kind == "model":
            prompt = read_prompt(node.inputs)
            node.loop_keys = LoopKeys(list(_offers(node, prompt)), _needs(node, prompt))
        elif node.kind == "tool" and node.parent is None and node.arguments is not MISSING:
            node.loop_keys.needs.append(_tool_key(node, node.name, node.arguments, node.span.start_ns))
    return node.loop_keys


def _offers(model: Node, prompt: Prompt | None) -> Iterator[str]:
    calls = reply.calls if (reply := model.reply()) else []
    if calls and model.response_id:
        yield _digest("response", model.response_id)
    for call in calls:
        yield _result_key(call.call_id or call.name, prompt)
        yield _tool_key(model, call.name, call.args, model.span.end_ns)
        yield _tool_key(model, call.name, call.args, model.span.end_ns + _MINUTE_NS)


def _needs(model: Node, prompt: Prompt | None) -> list[str]:
    # A request that continues a stored response has only the results, and no question.
    requests = (find_messages(resolve(source)) for source in model.inputs)
    since = prompt.since if prompt else list(map(read_message, next(filter(None, requests), [])))
    latest = takewhile(lambda message: not message.calls, reversed(since))
    results = [result for message in latest for result in message.results]
    if results and model.previous_response_id:
        return [_digest("response", model.previous_response_id)]
    return [_result_key(result.call_id or result.name, prompt) for result in results]


def _result_key(call: str | None, prompt: Prompt | None) -> str:
    """A random call id is a key by itself. Any other, such as "get_order:0", also needs the question."""
    is_unique = call and _RANDOM_ID.search(call)
    return _digest(call, None if is_unique or not prompt else prompt.question.text)


def _tool_key(node: Node, name: str | None, arguments: object, time_ns: int) -> str:
    """A function does not know its call's id, so its key is its service, name, arguments and minute."""
    return _digest(node.span.resource.get("service.name"), name, arguments, time_ns // _MINUTE_NS)


def _digest(*values: object) -> str:
    return hashlib.blake2b(_sorted_json(values).encode(), digest_size=12).hexdigest()
