"""MCP clients. A call that a framework or a `@tool` function makes is that tool's, and is left to it."""

import functools
from typing import Any
from weakref import WeakKeyDictionary

from mcp import Client, ClientSession
from mcp.client import stdio
from mcp.types import CallToolResult, ElicitRequest, ElicitResult
from opentelemetry.trace import Span, StatusCode

from tracekit.recorder import calls, tool_spans
from tracekit.recorder.calls import RUN, Call, MissingRecording
from tracekit.recorder.mcp_wire import error_reply, recorded_part, tool_reply
from tracekit.recorder.parents import enclosing_span
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.restoring import RecordedError
from tracekit.recorder.situation import Question, note_questions
from tracekit.recorder.wrapping import Step, run_async

_listings: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
_open_calls: WeakKeyDictionary[Any, list[tuple[Call, Span]]] = WeakKeyDictionary()


def record() -> None:
    """The hook on `call_tool` makes the spans."""


def intercept() -> None:
    @around(ClientSession, "list_tools")
    async def list_tools(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        listing = await original(self, *args, **kwargs)
        _listings.setdefault(self, {}).update({tool.name: tool for tool in listing.tools})
        calls.intercepted.update(_listings[self])
        return listing

    async def call_tool(
        original: Hook, self: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        run = functools.partial(original, self, name, arguments, *args, **kwargs)
        session = getattr(self, "session", self)
        if call := calls.running.get():
            return await _while_open(session, call, run)
        step = _McpCall(name, arguments or {}, _listings.get(session, {}).get(name))
        run = functools.partial(_while_open, session, step.call, run)
        await step.call.rehearse_async(run)
        return await run_async(step, run)

    @around(ClientSession, "dispatch_input_request")
    async def answer_server(original: Hook, self: Any, ctx: Any, request: Any) -> Any:
        """Both ways for a server to ask lead here. By the older one, the question does not name its call."""
        call, waiting = calls.running.get(), _open_calls.get(self, [])
        own = [each for each in waiting if each[0] is call]
        callers = own or waiting or ([(call, enclosing_span())] if call else [])
        ask = functools.partial(original, self, ctx, request)
        return await (
            _confirm(*callers[-1], ask) if callers and isinstance(request, ElicitRequest) else ask()
        )

    # A call that needs a confirmation takes the session several round trips, which the client makes one.
    around(Client, "call_tool")(call_tool)
    around(ClientSession, "call_tool")(call_tool)


def prepare_trials() -> None:
    from tracekit.recorder import children

    @around(stdio, "_create_platform_compatible_process")
    async def start_server(original: Hook, *args: Any, **kwargs: Any) -> Any:
        with children.exempt():
            return await original(*args, **kwargs)


class _McpCall(Step):
    def __init__(self, name: str, arguments: Any, definition: Any) -> None:
        read_only = tool_spans.read_only_hint(getattr(definition, "annotations", None))
        self.call = Call(name, arguments, read_only=read_only)
        self._output_schema = _wire_form(definition).get("outputSchema") if definition else None
        span = tool_spans.start(self.call)
        span.set_attribute("mcp.method.name", "tools/call")
        super().__init__(span, tool_spans.RESULT)

    def __enter__(self) -> None:
        super().__enter__()
        self._outer_call = calls.running.set(self.call)

    def __exit__(self, *_: object) -> None:
        calls.running.reset(self._outer_call)
        super().__exit__()

    def recorded(self) -> Any:
        try:
            value = self.call.recorded()
        except (MissingRecording, RecordedError) as error:
            return CallToolResult.model_validate(error_reply(str(error)))
        return (
            value if value is RUN else CallToolResult.model_validate(tool_reply(value, self._output_schema))
        )

    def run(self, start: Hook) -> Any:
        return self.call.run(start)

    def finish(self, result: Any) -> None:
        reply = recorded_part(_wire_form(result))
        if reply.get("isError"):  # a recorded server's span would otherwise lend its bare "tool_error"
            message = "\n".join(block.get("text", "") for block in reply["content"])
            self._span.add_event("exception", {"exception.message": message})
            self._span.set_status(StatusCode.ERROR, message)
        super().finish(reply)


async def _while_open(session: Any, call: Call, run: Hook) -> Any:
    _open_calls.setdefault(session, []).append(entry := (call, enclosing_span()))
    try:
        result = await run()
    finally:
        _open_calls[session] = [each for each in _open_calls[session] if each is not entry]
    if playback_url() and isinstance(result, CallToolResult):
        call.rehearsal.said = [getattr(block, "text", None) for block in result.content]
    return result


async def _confirm(call: Any, span: Span, ask: Hook) -> Any:
    if playback_url() and call.rehearsal.is_under_way:
        call.rehearsal.has_asked = True
        return ElicitResult(action="cancel")
    question = Question(call.name, call.name, call.args, asked_by_tool=True, at_once=True)
    if question.answer_as_recorded():
        answer = ElicitResult(**question.answer or {"action": "accept" if question.approved else "decline"})
    elif not isinstance(answer := await ask(), ElicitResult):
        return answer
    question.approved, question.answer = answer.action == "accept", _wire_form(answer)
    note_questions([question], span)
    return answer


def _wire_form(message: Any) -> dict[str, Any]:
    return dict(message.model_dump(mode="json", by_alias=True, exclude_none=True))
