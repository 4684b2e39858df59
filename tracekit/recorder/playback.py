"""The agent's side of the playback protocol."""

import functools
import json
import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any, ClassVar, NoReturn, cast
from urllib.parse import urlsplit

from tracekit_collectors.core.attributes import MISS_MARKER
from tracekit_replay.core.protocol import (
    URL_VARIABLE,
    ApprovalReply,
    ApprovalRequest,
    CallDone,
    CallReply,
    CallRequest,
    Refusal,
    RehearsalEnd,
    Situation,
    ToolsRequest,
)

NO_TRIAL = "tracekit:no-trial"
"""In place of a playback URL, where no tool may run and no engine can be asked."""

_NO_TRIAL_IS_OPEN = (
    "this process takes part in a replay, and the call belongs to no trial and no user's request."
)


class ReplayRefused(BaseException):
    """Going on could run a real tool. Not an `Exception`, so that no retry loop swallows it."""


@dataclass(eq=False)
class Request:
    """A request to a service that has playback switched on."""

    url: str | None
    """None for a user's."""
    is_open: bool = True


class Service:
    """Work that belongs to no open request, such as a job from a queue, may be a trial's.

    So once a service has had a trial, such stray work is played back in the open trial, or not run at all.
    """

    has_had_trial = False
    open_trials: ClassVar[list[Request]] = []


current_request: ContextVar[Request | None] = ContextVar("tracekit_request", default=None)

sent_situations: dict[str, Situation] = {}
"""A worker gets each turn's situation with its job, and keeps it here under the playback URL."""


def playback_url() -> str | None:
    """Where to ask for tool results; None outside a trial."""
    if (request := current_request.get()) and request.is_open:
        return request.url
    if Service.has_had_trial:
        return next((trial.url for trial in Service.open_trials[-1:]), NO_TRIAL)
    return os.environ.get(URL_VARIABLE)


def _is_stray() -> bool:
    return Service.has_had_trial and not ((request := current_request.get()) and request.is_open)


def ask(
    name: str,
    args: Any,
    read_only: bool | None = None,
    is_agent: bool = False,
    reports_end: bool = False,
    asks: bool = False,
) -> CallReply:
    """Asks the engine what to do about a tool call. `args` is plain JSON data, as the model sent it."""
    if not (url := playback_url()):
        return {"action": "run"}
    if url == NO_TRIAL:
        return {"action": "miss", "error": f"{MISS_MARKER} of {name}: {_NO_TRIAL_IS_OPEN}"}
    request = CallRequest(
        name=name, args=args, read_only=read_only, is_agent=is_agent, reports_end=reports_end
    )
    if asks:
        request["asks"] = True
    if _is_stray():
        request["is_stray"] = True
        if len(Service.open_trials) > 1:
            # Not by raising `ReplayRefused`, which would end the queue's worker and leave the trials waiting.
            reason = f"The service calls {name} outside the request that caused it. Pass --concurrency 1."
            _post(url, "refuse", Refusal(reason=reason))
            return {"action": "miss", "error": reason}
    return cast(CallReply, _post(url, "call", request))


def situation() -> Situation:
    """Gives what this turn's golden holds beside its input. Outside a trial it is empty."""
    url = playback_url()
    if not url or url == NO_TRIAL:
        return {}
    return sent_situations[url] if url in sent_situations else _ask_situation(url, current_request.get())


@functools.lru_cache(maxsize=256)
def _ask_situation(url: str, _: Request | None) -> Situation:
    return cast(Situation, _post(url, "situation", {}))


def context() -> dict[str, Any]:
    """Gives the golden's context. The run that uses an entry takes it out, so that no later run gets it."""
    return situation().get("context", {})


def ask_approval(name: str, args: Any) -> ApprovalReply:
    url = playback_url()
    if not url or not situation().get("approvals"):
        return {}
    return cast(ApprovalReply, _post(url, "approval", ApprovalRequest(name=name, args=args)))


def begin_rehearsal() -> int | None:
    return cast(int | None, _post(str(playback_url()), "rehearse", {}))


def end_rehearsal(end: RehearsalEnd) -> bool:
    """Tells whether the tool counts as one that still asks."""
    return bool(_post(str(playback_url()), "rehearsed", end))


def report_end(url: str, call_id: int, raised: bool) -> CallReply:
    """Tells the engine that a tool which it let run has ended, so that the seal closes again."""
    try:
        return cast(CallReply, _post(url, "done", CallDone(id=call_id, raised=raised)))
    except ReplayRefused:  # The turn is over, and that has closed the seal too.
        return {"action": "run"}


def declare_tools(intercepted: Iterable[str]) -> None:
    """Tells the engine that these tools ask first, so one that did not ask has not run."""
    if (url := playback_url()) and url != NO_TRIAL:
        _declare_once(url, frozenset(intercepted))


@functools.lru_cache(maxsize=64)
def _declare_once(url: str, intercepted: frozenset[str]) -> None:
    _post(url, "tools", ToolsRequest(offered=[], intercepted=sorted(intercepted)))


def refuse(reason: str) -> NoReturn:
    """Stops the whole run."""
    if (url := playback_url()) and url != NO_TRIAL:
        _post(url, "refuse", Refusal(reason=reason))
    raise ReplayRefused(reason)


def post(url: str, body: bytes, content_type: str) -> bytes:
    """Posts straight to the engine, so that no proxy applies and no instrumented client records it."""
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
