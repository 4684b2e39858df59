"""The spans of a trace, read and linked to their parents."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tracekit_collectors.conventions.content.tool_values import error_text
from tracekit_collectors.conventions.reading import MISSING, Reading
from tracekit_collectors.conventions.registry import apply_conventions
from tracekit_collectors.spans import Event, LogRecord, Span

_HOLDERS = ("agent", "model", "tool")
_CLASS_NAME = re.compile(r"[A-Z]\w*[a-z]\w*")


@dataclass(slots=True, eq=False, repr=False)
class Node(Reading):
    parent: "Node | None" = None
    holder: "Node | None" = None
    """The nearest agent, model call or tool call around this span."""
    in_tool: "Node | None" = None
    """The nearest tool call around this span."""
    outermost: "Node | None" = None
    """Never the span itself, since a cycle would keep a whole batch in memory until the next collection."""

    @property
    def top(self) -> "Node":
        """The outermost span around this one that has arrived, or else this one."""
        return self.outermost or self

    @property
    def emitter(self) -> str:
        """The instrumentation. Console output does not name it, but each names its spans in its own way."""
        return self.span.scope or self.span.name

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


def read_traces(spans: Iterable[Span], logs: Iterable[LogRecord]) -> list[list[Node]]:
    """For each trace, its spans in the order of their start."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        traces[span.trace_id].setdefault(span.span_id, span)
    logged: dict[tuple[str, str], dict[str, Event]] = defaultdict(dict)
    for record in logs:
        logged[record.trace_id, record.span_id][repr(record.event)] = record.event
    for (trace_id, span_id), events in logged.items():
        if found := traces.get(trace_id, {}).get(span_id):
            in_order = sorted(events.values(), key=lambda event: event.time_ns)
            traces[trace_id][span_id] = replace(found, events=[*found.events, *in_order])
    return [_read_trace(by_id.values()) for by_id in traces.values()]


def start_order(span: Span) -> tuple[int, int, str]:
    return span.start_ns, -span.end_ns, span.span_id


def _read_trace(spans: Iterable[Span]) -> list[Node]:
    nodes = {span.span_id: Node(span) for span in sorted(spans, key=start_order)}
    children: dict[str | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        apply_conventions(node)
        parent_id = node.span.parent_span_id
        children[parent_id if parent_id in nodes else None].append(node)
    unplaced = dict(nodes)
    # Spans that no root leads to have a cycle among their parents, which is cut at the earliest.
    for top in [*children[None], *nodes.values()]:
        if unplaced.pop(top.span.span_id, None):
            _link(top, children, unplaced)
    return list(nodes.values())


def _link(top: Node, children: dict[str | None, list[Node]], unplaced: dict[str, Node]) -> None:
    waiting = [top]
    for node in waiting:
        for child in children.get(node.span.span_id, ()):
            if unplaced.pop(child.span.span_id, None):
                child.parent, child.outermost = node, top
                child.holder = node if node.kind in _HOLDERS else node.holder
                child.in_tool = node if node.kind == "tool" else node.in_tool
                child.is_aside = child.is_aside or node.is_aside or node.kind == "tool"
                waiting.append(child)
