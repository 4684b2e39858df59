"""The playback protocol, which docs/playback-protocol.md describes. Light enough for the recorder."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic validates no other before Python 3.12

URL_VARIABLE = "TRACEKIT_PLAYBACK_URL"
URL_HEADER = "tracekit-playback-url"
MODEL_URL_VARIABLE = "TRACEKIT_MODEL_URL"
KEY_VARIABLE = "TRACEKIT_PLAYBACK_KEY"
KEY_HEADER = "tracekit-playback-key"
READY_HEADER = "tracekit-playback"

WAYS_OUT = (
    "Mark each with @tracekit.tool, name its function under `intercept` in tracekit.toml, "
    "list it under `live` to let it really run, or pass --tools live."
)


class CallRequest(TypedDict):
    """POST /call, before a tool would run."""

    name: str
    args: Any
    read_only: NotRequired[bool | None]
    is_agent: NotRequired[bool]
    """A sub-agent, which runs, and asks about its own tools in turn."""


class CallReply(TypedDict):
    action: Literal["return", "raise", "miss", "run"]
    result: NotRequired[Any]
    error: NotRequired[str]


class ToolsRequest(TypedDict):
    """POST /tools, before a model's reply reaches the agent."""

    offered: list[str]
    intercepted: list[str]
    hosted: NotRequired[list[str]]
    """Tools that the model's provider runs."""


class Refusal(TypedDict):
    """The reply to /tools, and the body of POST /refuse. A reason stops the whole run."""

    reason: str | None


# Between the engine and a Python agent's worker, as pickles on a socket pair.


class Job(TypedDict):
    """One turn of one trial."""

    input: Any
    history: list[dict[str, Any]]
    conversation_id: str
    playback_url: str
    traceparent: str
    unconfirmed_tools: list[str]
    """The goldens' tools that were not known to be intercepted when the agent had been imported."""


class RaisedError(TypedDict):
    types: list[str]
    """The names of its class and of that one's bases."""
    message: str
    status: int | None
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
    definitions: dict[str, dict[str, Any]]
    """Of the `@tool` functions, by name."""
    forks: bool
    graph: dict[str, Any] | None
    """The fields of a `Graph`, if the agent is made with LangGraph."""


class JobDone(TypedDict, total=False):
    output: Any
    errors: list[RaisedError]
    place: str
    refusal: str
    intercepted: list[str]
    in_request: bool
    """When it was told to stop, the agent was waiting for an HTTP response."""
    undelivered: str
    graph: dict[str, Any] | None
