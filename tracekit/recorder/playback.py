"""The agent's side of the playback protocol."""

import json
import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from http.client import HTTPConnection, HTTPException
from typing import Any, NoReturn, cast
from urllib.parse import urlsplit

from tracekit_replay.protocol import URL_VARIABLE, CallReply, CallRequest, Refusal, ToolsRequest

request_url: ContextVar[str | None] = ContextVar("tracekit_playback_url", default=None)
"""Set by a service for the one request that is a trial."""


class ReplayRefused(BaseException):
    """Going on could run a real tool. Not an `Exception`, so that no retry loop swallows it."""


def playback_url() -> str | None:
    """Where to ask for tool results; None outside a trial."""
    return request_url.get() or os.environ.get(URL_VARIABLE)


def ask(name: str, args: Any, read_only: bool | None = None, is_agent: bool = False) -> CallReply:
    """What to do about a tool call. `args` is plain JSON data, as the model sent it."""
    if url := playback_url():
        request = CallRequest(name=name, args=args, read_only=read_only, is_agent=is_agent)
        return cast(CallReply, _post(url, "call", request))
    return {"action": "run"}


def check_tools(offered: Iterable[str], intercepted: Iterable[str], hosted: Iterable[str] = ()) -> None:
    """Raises `ReplayRefused` if the model could call a tool that would run unasked."""
    if url := playback_url():
        tools = ToolsRequest(offered=list(offered), intercepted=list(intercepted), hosted=list(hosted))
        if reason := _post(url, "tools", tools)["reason"]:
            raise ReplayRefused(reason)


def refuse(reason: str) -> NoReturn:
    """Stops the whole run."""
    if url := playback_url():
        _post(url, "refuse", Refusal(reason=reason))
    raise ReplayRefused(reason)


def post(url: str, body: bytes, content_type: str) -> bytes:
    """Straight to the engine: no proxy applies, and no instrumented client records the request."""
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    try:
        connection.request("POST", address.path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        if response.status != 200:
            raise HTTPException(f"status {response.status}")
        return response.read()
    finally:
        connection.close()


def _post(url: str, route: str, message: Mapping[str, Any]) -> Any:
    try:
        return json.loads(post(f"{url}/{route}", json.dumps(message).encode(), "application/json"))
    except (OSError, HTTPException) as error:
        raise ReplayRefused(f"the replay engine did not answer: {error}") from error
