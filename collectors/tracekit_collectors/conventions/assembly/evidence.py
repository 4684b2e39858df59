"""All that a trace holds about one tool call."""

from dataclasses import dataclass
from typing import Any

from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.parts import Result


@dataclass(slots=True, eq=False)
class Evidence:
    """There is a model's request, a span, or both. `result` is from a later message to the model."""

    name: str
    arguments: Any
    call_id: str | None
    asked_ns: int
    """The start of the model call, since a streamed reply's tools start before it has ended."""
    exchange: Exchange | None = None
    node: Node | None = None
    result: Result | None = None

    @classmethod
    def of_span(cls, node: Node) -> "Evidence":
        call_id = str(node.call_id) if node.call_id else None
        return cls(str(node.name or node.span.name), node.arguments, call_id, node.span.start_ns, node=node)
