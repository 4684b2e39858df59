"""Strands, which makes its own spans. The SDKs' spans stay, since only they name the response model."""

import copy
import dataclasses
import functools
import inspect
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from strands import Agent
from strands.agent._agent_as_tool import _AgentAsTool
from strands.interrupt import InterruptException
from strands.middleware.stages import ExecuteToolContext, MiddlewareInterruptResult
from strands.models._model_proxy import ModelProxy
from strands.telemetry.tracer import get_tracer
from strands.tools.decorator import DecoratedFunctionTool
from strands.tools.executors import _executor
from strands.tools.structured_output._structured_output_tool import StructuredOutputTool
from strands.types._events import ToolResultEvent
from strands.types.interrupt import _Interruptible
from strands.types.tools import AgentTool, ToolContext

from tracekit.recorder import calls, state, tool_spans
from tracekit.recorder.calls import RUN, Call
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.rehearsal import Gate
from tracekit.recorder.situation import Question, note_questions
from tracekit.recorder.values import as_bytes, holds_media, to_json
from tracekit_collectors.core.json_text import as_text

_GATE = Gate("interrupt", "InterruptException")


def record() -> None:
    """Strands records every call with its content as soon as there is a provider."""


def intercept() -> None:
    @around(_Interruptible, "interrupt")
    def interrupt(original: Hook, self: Any, name: str, reason: Any = None, response: Any = None) -> Any:
        return _ask(self, name, reason, lambda: original(self, name, reason, response))

    @around(ExecuteToolContext, "interrupt")
    def interrupt_in_middleware(original: Hook, self: Any, name: str, **options: Any) -> Any:
        answer = _ask(self, name, options.get("reason"), lambda: original(self, name, **options).response)
        return MiddlewareInterruptResult(response=answer)

    @around(_executor, "_run_tool")
    def run_tool(original: Hook, ctx: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        tool, use = ctx.tool, ctx.tool_use
        read_only = tool_spans.read_only_hint(getattr(getattr(tool, "mcp_tool", None), "annotations", None))
        call = Call(use["name"], use.get("input"), getattr(tool, "_tool_func", None), read_only, gate=_GATE)
        call.is_agent = _is_control(tool) or (
            isinstance(tool, _AgentAsTool) and isinstance(tool.agent, Agent)
        )
        tool_spans.declare(call.read_only)
        if playback_url() and tool:
            ctx = dataclasses.replace(ctx, tool=_stand_in(tool, call))
        return _while_running(call, ctx.agent, original(ctx, *args, **kwargs))


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[AgentTool] = lambda tool: [tool.tool_name]

    @around(ModelProxy, "stream")
    def stream(
        original: Hook, self: Any, messages: Any, tool_specs: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        # An agent offers only what its executor runs.
        known_tools.add(spec["name"] for spec in tool_specs or ())
        return original(self, messages, tool_specs, *args, **kwargs)


class _AgentState(state.State):
    def read(self) -> dict[str, Any]:
        return dict(self.holder.get())

    def assign(self, name: str, recorded: Any) -> None:
        self.holder.set(name, recorded)

    def delete(self, name: str) -> None:
        self.holder.delete(name)


async def _while_running(call: Call, agent: Any, events: Any) -> AsyncIterator[Any]:
    with_content = not get_tracer()._redaction_enabled
    with call.running(), state.watching(call, _AgentState(agent.state), with_content):
        async with aclosing(events):
            async for event in events:
                # The span has "<replaced>" for the bytes of an image or a document.
                if with_content and isinstance(event, ToolResultEvent) and holds_media(event.tool_result):
                    tool_spans.note_result({key: event.tool_result[key] for key in ("status", "content")})
                yield event


def _ask(asker: Any, name: str, reason: Any, ask: Hook) -> Any:
    """Gives the person's answer. In a trial that is the golden's, and the run never pauses."""
    call = calls.running.get() if isinstance(asker, ToolContext) else None
    if call and playback_url() and call.rehearsal.is_under_way:
        call.rehearsal.has_asked = True
        return ask()
    use = getattr(asker, "tool_use", None) or {"name": name, "input": reason}
    owner, own_id = getattr(asker, "agent", None) or asker.source, asker._interrupt_id(name)
    # A question that is about no one call has the same id in every run.
    said = "" if "toolUseId" in use else to_json(getattr(owner, "messages", [])[:1])
    question = Question(
        f"{own_id} {zlib.crc32(said.encode())}", use["name"], use["input"], use.get("toolUseId")
    )
    question.asked_by_tool = bool(call and not call.shows_gate())
    if not (is_recorded := question.answer_as_recorded()):
        try:
            question.answer = ask()
        except InterruptException:
            _note(question)
            raise
    # Only the program knows what its answers mean. A call that it then cancels is read as denied.
    answer, question.approved = question.approved if question.answer is None else question.answer, True
    earlier = owner._interrupt_state.context.get("responses", ())
    question.at_once = is_recorded or own_id not in (
        each["interruptResponse"]["interruptId"] for each in earlier
    )
    _note(question)
    return answer


def _note(question: Question) -> None:
    if not get_tracer()._redaction_enabled:
        note_questions([question])


def _is_control(tool: Any) -> bool:
    home = getattr(getattr(tool, "_tool_func", None), "__module__", "")
    return isinstance(tool, StructuredOutputTool) or home == "strands.multiagent.swarm"


def _sources(result: Any) -> list[dict[str, Any]]:
    """Finds what holds the bytes of a result's images, documents and videos."""
    blocks = result.get("content") if isinstance(result, dict) and "status" in result else None
    listed = (block for block in blocks if isinstance(block, dict)) if isinstance(blocks, list) else ()
    sources = (part.get("source") for block in listed for part in block.values() if isinstance(part, dict))
    return [source for source in sources if isinstance(source, dict) and "bytes" in source]


def _with_bytes(result: Any) -> Any:
    for source in _sources(result):
        source["bytes"] = as_bytes(source["bytes"])
    return result


def _stand_in(tool: Any, call: Call) -> Any:
    twin = copy.copy(tool)

    def function(**arguments: Any) -> Any:
        """Strands has validated the arguments, and will word the result or the error as ever."""
        start = functools.partial(tool._tool_func, **arguments)
        call.rehearse(start)
        return _with_bytes(call.play(start))

    async def async_function(**arguments: Any) -> Any:
        return _with_bytes(await call.play_async(functools.partial(tool._tool_func, **arguments)))

    async def stream(tool_use: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async def to_the_end() -> None:
            async for _ in tool.stream(tool_use, *args, **kwargs):
                pass

        await call.rehearse_async(to_the_end)
        try:
            status, result = "success", call.recorded()
        except Exception as error:
            status, result = "error", str(error)
        if result is RUN:
            try:
                async for event in tool.stream(tool_use, *args, **kwargs):
                    yield event
            finally:
                call.end()
        else:
            content = _with_bytes(result)["content"] if _sources(result) else [{"text": as_text(result)}]
            yield ToolResultEvent({"toolUseId": tool_use["toolUseId"], "status": status, "content": content})

    if type(tool).stream is DecoratedFunctionTool.stream:
        twin._tool_func = async_function if inspect.iscoroutinefunction(tool._tool_func) else function
    else:
        twin.stream = stream
    return twin
