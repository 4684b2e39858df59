"""What an agent did in one run, whichever convention recorded it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Number = TypeVar("Number", int, float)

SOUGHT = "?"
"""Starts a link that a run seeks in other traces. Two runs that merely hold the same link are not tied."""
PAUSE = "pause "
"""Starts the link between a run that waits for a person and the trace in which it goes on."""


@dataclass(slots=True)
class ToolCall:
    name: str
    args: Any
    result: Any = None
    error: str | None = None
    read_only: bool | None = None
    """What the tool declared, if anything."""
    missed: bool = False
    """Playback had no recording, so `error` is not the tool's own."""
    call_id: str | None = None
    span_id: str | None = None
    inside: str | None = None
    """The name of the nearest tool call around this one, such as a sub-agent that was used as a tool."""
    state_changes: dict[str, Any] | None = None
    """What the tool changed in the agent's own state, in a form that only the recorder reads."""


@dataclass(slots=True)
class Approval:
    """A point at which the run stopped to ask a person, and what that person answered."""

    name: str
    """The tool that waited, or the graph's node if no tool call did."""
    args: Any = None
    approved: bool | None = None
    """None while nobody has answered."""
    answer: Any = None
    """What the run was resumed with, such as the reason for a denial."""
    asked_by_tool: bool = False
    """The tool's own code asked, so the question is played back with the tool."""


@dataclass(slots=True)
class ModelCall:
    span_id: str
    start_ns: int
    end_ns: int
    provider: str | None = None
    request_model: str | None = None
    response_model: str | None = None
    fingerprint: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    system_prompt: str | None = None
    prompt_hash: str | None = None
    """Of the system prompt."""
    tool_definitions: str | None = None
    """A JSON list of {name, description, parameters}, as offered to the model."""
    output_text: str | None = None
    requested_calls: list[ToolCall] = field(default_factory=list)
    """The calls in the model's reply, the framework's control calls included."""
    error: str | None = None


@dataclass(slots=True)
class Document:
    id: str | None
    text: str | None


@dataclass(slots=True)
class Gap:
    """A reason why a trajectory is not the whole truth, and so cannot become a golden."""

    kind: Literal["incomplete", "truncated", "no_content", "misread"]
    reason: str
    mend: str


@dataclass(slots=True)
class Trajectory:
    trace_id: str
    input: Any = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    output_text: str | None = None
    response_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    """None where any model call's price is unknown."""
    service: str | None = None
    start_ns: int = 0
    end_ns: int = 0
    error: str | None = None
    """The error that ended the run."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """Earlier turns of the conversation, as {role, content} messages."""
    conversation_id: str | None = None
    model_calls: list[ModelCall] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    handoffs: list[str] = field(default_factory=list)
    """The agents that were given control, in order."""
    first_agent: str | None = None
    """The agent that had control at the start, if it could have handed off."""
    approvals: list[Approval] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)
    """What the run was given beside its input, with the keys of a golden's `context`."""
    utc_offset_seconds: int | None = None
    """The offset of the program's time zone, where it was recorded."""
    tags: list[str] = field(default_factory=list)
    run_id: str | None = None
    gaps: list[Gap] = field(default_factory=list)
    other_trace_ids: list[str] = field(default_factory=list)
    """Further traces that belong to this run."""
    links: list[str] = field(default_factory=list)
    """Ids of model responses and tool calls that another trace of this run would share."""
    fragment: bool = False
    """Model calls with no enclosing span, which may be part of a run in other traces."""


def offered_tools(trajectories: Iterable[Trajectory]) -> dict[str, dict[str, Any]]:
    """The definitions that the models were given, by name."""
    offers = dict.fromkeys(call.tool_definitions for each in trajectories for call in each.model_calls)
    return {tool["name"]: tool for offer in offers if offer for tool in json.loads(offer)}


def known_total(numbers: Iterable[Number | None]) -> Number | None:
    known = [number for number in numbers if number is not None]
    return sum(known) if known else None


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Adds up costs. The total is unknown if any part is."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
