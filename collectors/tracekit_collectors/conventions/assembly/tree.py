"""The spans of a trace, read and linked to their parents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass

from tracekit_collectors.conventions.content.tool_values import error_text
from tracekit_collectors.conventions.reading import MISSING, Reading
from tracekit_collectors.conventions.registry import apply_conventions
from tracekit_collectors.spans import Event, LogRecord, Span

WORK = frozenset({"agent", "model", "tool"})
"""The kinds of span that make a trace the run of an agent."""

_CLASS_NAME = re.compile(r"[A-Z]\w*[a-z]\w*")


@dataclass(slots=True, eq=False, repr=False)
class Node(Reading):
    emitter: str = ""
    """The instrumentation. Console output does not name it, but each names its spans in its own way."""
    parent: "Node | None" = None
    holder: "Node | None" = None
    """The nearest agent, model call or tool call around this span."""
    in_tool: "Node | None" = None
    """The nearest tool call around this span."""
    top: "Node | None" = None
    """The outermost span around this one that has arrived."""

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def overlaps(self, other: "Node") -> bool:
        return self.span.start_ns <= other.span.end_ns and other.span.start_ns <= self.span.end_ns

    def failure(self) -> str | None:
        """As "Type: message" where an exception was recorded, and without a traceback."""
        span = self.span
        if span.status != "error":
            return self.error
        raised = next((event.attributes for event in reversed(span.events) if event.name == "exception"), {})
        kind = str(raised.get("exception.type") or span.attributes.get("error.type") or "")
        status = span.status_message.partition("Traceback (most recent call last)")[0].strip()
        message = str(raised.get("exception.message") or self.error or (status if status != kind else ""))
        if not message and self.result not in (MISSING, None, ""):
            return error_text(self.result)
        kind = kind.rpartition(".")[2]
        if message and _CLASS_NAME.fullmatch(kind) and not message.startswith(f"{kind}:"):
            return f"{kind}: {message}"
        return message or kind or "error"


def group_by_trace(spans: Iterable[Span], logs: Iterable[LogRecord]) -> list[list[Span]]:
    """For each trace, its spans in the order of their start, each once and with its logs as events."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        traces[span.trace_id].setdefault(span.span_id, span)
    logged: dict[tuple[str, str], dict[str, Event]] = defaultdict(dict)
    for record in logs:
        logged[record.trace_id, record.span_id][repr(record.event)] = record.event
    for (trace_id, span_id), events in logged.items():
        if found := traces.get(trace_id, {}).get(span_id):
            traces[trace_id][span_id] = span = copy(found)
            span.events = [*found.events, *sorted(events.values(), key=lambda event: event.time_ns)]
    return [sorted(by_id.values(), key=start_order) for by_id in traces.values()]


def start_order(span: Span) -> tuple[int, int, str]:
    return span.start_ns, -span.end_ns, span.span_id


def read_node(span: Span) -> Node:
    node = Node(span)
    node.emitter = span.scope or span.name
    apply_conventions(node)
    return node


def read_trace(head: Node, spans: list[Span]) -> list[Node]:
    """`head` is the node of the first span."""
    nodes: dict[str | None, Node] = {head.span.span_id: head}
    for span in spans[1:]:
        nodes[span.span_id] = read_node(span)
    children: dict[Node | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        children[nodes.get(node.span.parent_span_id)].append(node)
    for top in children.pop(None, ()):
        _link_below(top, children)
    # No root leads to what is left, so those spans' parents form a cycle. Any of them may be the top.
    for unreached in [*filter(None, children)] if children else ():
        _link_below(unreached, children)
    return list(nodes.values())


def _link_below(top: Node, children: dict[Node | None, list[Node]]) -> None:
    parents = [top]
    for parent in parents:
        holder = parent if parent.kind in WORK else parent.holder
        in_tool = parent if parent.kind == "tool" else parent.in_tool
        for child in children.pop(parent, ()):
            if child is not top:
                child.parent, child.holder, child.in_tool, child.top = parent, holder, in_tool, top
                if in_tool or parent.is_aside:
                    child.is_aside = True
                if child in children:
                    parents.append(child)
