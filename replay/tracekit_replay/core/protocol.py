"""The playback protocol, which docs/playback-protocol.md describes. Light enough for the recorder."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic validates no other before Python 3.12

URL_VARIABLE = "TRACEKIT_PLAYBACK_URL"
URL_HEADER = "tracekit-playback-url"
AUTHORITY_VARIABLE = "TRACEKIT_GATEWAY_AUTHORITY"
WORKSPACE_VARIABLE = "TRACEKIT_WORKSPACE"
KEY_VARIABLE = "TRACEKIT_PLAYBACK_KEY"
KEY_HEADER = "tracekit-playback-key"
TIME_VARIABLE = "TRACEKIT_TIME"
CONVERSATION_KEYS = ("conversation_id", "session_id", "thread_id", "group_id", "chat_id")
"""Programs keep the id of a conversation under these names. A trial always gets a new one."""
READY_HEADER = "tracekit-playback"
NOT_RECORDED = "not_recorded"
"""In a call's `state_changes`: the names of what changed, but was too large or was not data."""


def posix_zone(moment: str) -> str:
    """Gives the value of TZ for an ISO 8601 time. POSIX counts offsets westwards, so the sign is reversed."""
    offset = datetime.fromisoformat(moment).strftime("%z")[:5]
    return f"<{offset}>{'-' if offset[0] == '+' else ''}{offset[1:3]}:{offset[3:]}" if int(offset) else "UTC"


def ways_out(tools: Iterable[str], intercept_entries: Mapping[str, str]) -> str:
    """The mend for tools that would really run."""
    entries = []
    for tool in tools:
        # Some frameworks put the name of a plugin or a toolkit before the function's.
        bare = re.split(r"[-.]|__", tool)[-1]
        if tool in intercept_entries:
            entries.append(intercept_entries[tool])
        elif found := intercept_entries.get(bare) or intercept_entries.get(f"_{bare}"):
            entries.append(f"{found} as {tool}")
    line = f" (add {json.dumps(entries, ensure_ascii=False)})" if entries else ""
    return (
        f"Mark each with @tracekit.tool, name its function under `intercept` in tracekit.toml{line}, "
        "list it under `live` to let it really run, or pass --tools live."
    )


class CallRequest(TypedDict):
    """POST /call, before a tool would run."""

    name: str
    args: Any
    read_only: NotRequired[bool | None]
    is_agent: NotRequired[bool]
    """A sub-agent, which runs, and asks about its own tools in turn."""
    is_stray: NotRequired[bool]
    """A service cannot tell which request caused the call, so its trials must run one at a time."""
    asks: NotRequired[bool]
    """The tool's own code would ask a person, so that question is played back with it."""
    reports_end: NotRequired[bool]
    """The agent will heed the reply to /done, so a read with no recording may be tried inside the seal."""


class CallReply(TypedDict):
    action: Literal["return", "raise", "miss", "run"]
    result: NotRequired[Any]
    error: NotRequired[str]
    state_changes: NotRequired[dict[str, Any]]
    """What the tool changed in the agent's own state, as the recorder noted it."""
    id: NotRequired[int]
    """With "run": names the call in POST /done."""


class CallDone(TypedDict):
    """POST /done, once a tool has really run. A `CallReply` of "miss" then replaces the tool's outcome."""

    id: int
    raised: NotRequired[bool]


class Situation(TypedDict, total=False):
    """The reply to POST /situation: what the golden's run was given beside its input."""

    time: str
    """In ISO 8601, with the offset of its zone."""
    context: dict[str, Any]
    conversation_id: str
    approvals: list[dict[str, Any]]
    """The `name` of each tool or step that asked a person, and whether the tool's own code did."""
    needs_prompt: bool
    """The engine reads the system prompt before it answers a call, so spans must be sent as they end."""


class ApprovalRequest(TypedDict):
    """POST /approval, where the agent would ask a person."""

    name: str
    args: Any


class ApprovalReply(TypedDict, total=False):
    """It is empty if the golden has no answer."""

    approved: bool
    answer: Any


class RehearsalEnd(TypedDict):
    """POST /rehearsed, once the recorder has run a tool's code to see whether it still asks."""

    id: int
    name: str
    outcome: NotRequired[Literal["asked", "returned", "passed the gate"]]
    """Is left out if the tool raised short of its question."""
    result: NotRequired[Any]


class ToolsRequest(TypedDict):
    """POST /tools, before a model's reply reaches the agent."""

    offered: list[str]
    intercepted: list[str]
    hosted: NotRequired[list[str]]
    """Tools that the model's provider runs."""


class Refusal(TypedDict):
    """The reply to /tools, and the body of POST /refuse. A reason stops the whole run."""

    reason: str | None


# Between the seal and a Python process inside it.

GUARD_VARIABLE = "TRACEKIT_GUARD_SOCKET"
"""Set where the kernel offers no seal: the Unix socket on which Python must ask before each change."""
STACKS_FILE = "tracekit-stacks"
WAITING_TASK = "Waiting task:\n"


class GuardQuestion(TypedDict, total=False):
    call: str
    """A system call's name, "look up" for a host's name, or "unseen" for what the guard could not follow."""
    group: int
    stack: str
    paths: list[str]
    creates: bool
    address: tuple[str, int]
    protocol: str
    subject: str


class GuardAnswer(TypedDict, total=False):
    error: int
    swapped: bool
    """A connected socket comes with the answer."""
    addresses: list[str]


# Between the engine and a Python agent's worker, as pickles on a socket pair.


class Job(TypedDict):
    """One turn of one trial."""

    input: Any
    history: list[dict[str, Any]]
    conversation_id: str
    situation: Situation
    playback_url: str
    traceparent: str
    variables: dict[str, str]
    """What a command needs in its environment for this turn, besides what the other fields say."""


class RaisedError(TypedDict):
    type: str
    message: str
    is_network: bool
    """It is the system's own error for a connection that failed or timed out."""
    recorded: bool
    """Playback raised it, as the golden's tool had."""


class WorkerReady(TypedDict, total=False):
    errors: list[RaisedError]
    """The exception chain, if the agent could not be imported."""
    place: str
    refusal: str
    intercepted: list[str]
    builds_tools: bool
    """A framework is loaded whose tools are intercepted even if the agent makes them later."""
    takes_history: bool
    takes_conversation_id: bool
    definitions: dict[str, dict[str, Any]]
    """Of the `@tool` functions, by name."""
    intercept_entries: dict[str, str]
    """By name: what `intercept` would need for each function of the agent's own modules."""
    forks: bool
    graph: dict[str, Any] | None
    """The fields of a `Graph`, if the agent is made with LangGraph."""


class JobDone(TypedDict, total=False):
    output: Any
    errors: list[RaisedError]
    place: str
    refusal: str
    intercepted: list[str]
    undelivered: str
    graph: dict[str, Any] | None
