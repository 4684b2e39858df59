"""All that a trace holds about one tool call."""

from dataclasses import dataclass, field
from typing import Any

from tracekit_collectors.conventions.assembly.model_calls import Exchange
from tracekit_collectors.conventions.assembly.tree import Node
from tracekit_collectors.conventions.content.parts import Result
from tracekit_collectors.trajectory import ToolCall


@dataclass(slots=True, eq=False)
class Evidence:
    """There is a model's request, a span, or both."""

    name: str
    arguments: Any
    call_id: str | None
    asked_ns: int
    """The start of the model call, since a streamed reply's tools start before it has ended."""
    exchange: Exchange | None = None
    node: Node | None = None
    result: Result | None = None
    """From a later message to the model."""
    call: ToolCall = field(init=False)
    """What all this comes to."""
