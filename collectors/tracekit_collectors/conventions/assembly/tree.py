"""Reads the spans of a trace, and links each to the spans around it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from tracekit_collectors.conventions.content.bodies import read_reply
from tracekit_collectors.conventions.content.messages import Message
from tracekit_collectors.conventions.content.tool_values import error_text
from tracekit_collectors.conventions.reading import MISSING, Reading
from tracekit_collectors.conventions.registry import apply_conventions
from tracekit_collectors.core.spans import Event, LogRecord, Span

_WORK = {"agent", "model", "tool"}
_EXCEPTION_KEYS = {"exception.type", "exception.message"}
_CLASS_NAME = re.compile(r"[A-Z]\w*[a-z]\w*")


class LoopKeys(NamedTuple):
    """The keys that tie the steps of a loop together."""

    offers: list[str]
    """The next steps would refer to this one by these."""
    needs: list[str]
    """This step refers to an earlier one by these."""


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
    known_reply: Message | None = MISSING
    loop_keys: LoopKeys | None = None

    def reply(self) -> Message | None:
        """Several stages ask for a model's reply, and it is decoded once."""
        if self.known_reply is MISSING:
            self.known_reply = read_reply(self)
        return self.known_reply

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def overlaps(self, other: "Node") -> bool:
        return self.span.start_ns <= other.span.end_ns and other.span.start_ns <= self.span.end_ns

    def failure(self) -> str | None:
        """Returns the span's error without a traceback, as "Type: message" if an exception was recorded."""
        span = self.span
        # A plain "exception" event may tell of one that was caught. GenAI's own mean that the call failed.
        if span.status != "error" and not (span.events and any(map(_is_genai_exception, span.events))):
            return self.error
        events = (event.attributes for event in reversed(span.events))
        raised = next((fields for fields in events if fields.keys() & _EXCEPTION_KEYS), {})
        kind = str(raised.get("exception.type") or span.attributes.get("error.type") or "")
        status = span.status_message.partition("Traceback (most recent call last)")[0].strip()
        message = str(raised.get("exception.message") or self.error or (status if status != kind else ""))
        if not message and self.result not in (MISSING, None, ""):
            return error_text(self.result)
        kind = kind.rpartition(".")[2]
        if message and _CLASS_NAME.fullmatch(kind) and not message.startswith(f"{kind}:"):
            return f"{kind}: {message}"
        return message or kind or "error"


def _is_genai_exception(event: Event) -> bool:
    return event.name.startswith("gen_ai.") and event.name.endswith(".exception")


def read_traces(spans: Iterable[Span], logs: Iterable[LogRecord]) -> list[list[Node]]:
    """Returns the traces that hold an agent's work, each as its nodes in the order of their start."""
    return list(filter(first_work, map(_read_trace, _group_by_trace(spans, logs))))


def first_work(nodes: list[Node]) -> Node | None:
    for node in nodes:
        if node.kind in _WORK:
            return node
    return None


def _group_by_trace(spans: Iterable[Span], logs: Iterable[LogRecord]) -> list[list[Span]]:
    """Groups the spans by trace, each once and in the order of their start. Logs become their events."""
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


def _read_node(span: Span) -> Node:
    node = Node(span)
    node.emitter = span.scope or span.name
    apply_conventions(node)
    return node


def _read_trace(spans: list[Span]) -> list[Node]:
    nodes: dict[str | None, Node] = {span.span_id: _read_node(span) for span in spans}
    children: dict[Node | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        children[nodes.get(node.span.parent_span_id)].append(node)
    if len(children[None]) > 1:
        _adopt_orphans(children)
    # The roots first. Parents that no root leads to form a cycle, in which any may be the top.
    for top in [*children.pop(None, ()), *children]:
        if top and top in children:
            _link_below(top, children)
    return list(nodes.values())


def _adopt_orphans(children: dict[Node | None, list[Node]]) -> None:
    """Puts the spans whose parents an export left out under the root, if that tells the input and answer."""
    roots = [node for node in children[None] if node.span.parent_span_id is None]
    if len(roots) == 1 and (root := roots[0]).kind in ("agent", "step") and root.inputs and root.outputs:
        orphans = [node for node in children[None] if node is not root and node.overlaps(root)]
        children[root] += orphans
        children[None] = [node for node in children[None] if node is root or not node.overlaps(root)]


def _link_below(top: Node, children: dict[Node | None, list[Node]]) -> None:
    parents = [top]
    for parent in parents:
        holder = parent if parent.kind in _WORK else parent.holder
        in_tool = parent if parent.kind == "tool" else parent.in_tool
        for child in children.pop(parent, ()):
            if child is not top:
                child.parent, child.holder, child.in_tool, child.top = parent, holder, in_tool, top
                child.is_aside = child.is_aside or parent.is_aside or in_tool is not None
                if child in children:
                    parents.append(child)
