"""The playback protocol, which docs/playback-protocol.md describes. Light enough for the recorder."""

from typing import Any, Literal, NotRequired, TypedDict

URL_VARIABLE = "TRACEKIT_PLAYBACK_URL"
URL_HEADER = "tracekit-playback-url"
KEY_VARIABLE = "TRACEKIT_PLAYBACK_KEY"
KEY_HEADER = "tracekit-playback-key"


class CallRequest(TypedDict):
    """POST /call, before a tool would run."""

    name: str
    args: Any
    read_only: NotRequired[bool | None]


class CallReply(TypedDict):
    action: Literal["return", "raise", "miss", "run"]
    result: NotRequired[Any]
    error: NotRequired[str]


class ToolsRequest(TypedDict):
    """POST /tools, before a model's reply reaches the agent."""

    offered: list[str]
    intercepted: list[str]
    hosted: list[str]
    """Tools that the model's provider runs."""


class Refusal(TypedDict):
    """The reply to /tools, and the body of POST /refuse. A reason stops the whole run."""

    reason: str | None
