"""The OpenAI Agents SDK."""

import copy
import dataclasses
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import agents
from agents.run import AgentRunner
from agents.run_internal import tool_execution
from agents.tool import _FailureHandlingFunctionToolInvoker as Invoker
from agents.tool import _FunctionToolInvocationResult as InvocationResult
from agents.tracing.provider import DefaultTraceProvider
from agents.tracing.traces import NoOpTrace, ReattachedTrace
from openai.types.responses import Response
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from tracekit.recorder import model_spans, state, tool_spans
from tracekit.recorder.calls import Call, MissingRecording
from tracekit.recorder.faults import describe
from tracekit.recorder.frameworks import is_ours, start_instrumentor, warm_ups
from tracekit.recorder.frameworks.openai_agents_runs import watch_runs
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.values import add_media
from tracekit_collectors.core.json_text import as_text

_upload_is_off: ContextVar[bool] = ContextVar("tracekit_agents_upload_is_off", default=False)


def record() -> None:
    """Programs switch the SDK's tracing off to stop its upload. That stays off, and we still record."""
    instrumentor = OpenAIAgentsInstrumentor()
    start_instrumentor(instrumentor, exclusive_processor=False)
    model_spans.recorded_callers["agents."] = lambda: (
        not isinstance(agents.get_current_trace(), NoOpTrace | None)
    )
    ours_alone = DefaultTraceProvider()
    ours_alone.set_disabled(False)

    def create(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        if not (processor := instrumentor._processor) or not _overrides_settings():
            return original(self, *args, **kwargs)
        if playback_url() or _upload_is_off.get() or self.is_disabled():
            ours_alone.set_processors([processor])
            return original(ours_alone, *args, **kwargs)
        if processor not in self.get_processors():
            self.register_processor(processor)
        return original(self, *args, **kwargs)

    around(DefaultTraceProvider, "create_trace")(create)
    around(DefaultTraceProvider, "create_span")(create)
    _record_resumed_runs(instrumentor)

    @around(AgentRunner, "run")
    async def run(original: Hook, *args: Any, **kwargs: Any) -> Any:
        with _traced(kwargs):
            return await original(*args, **kwargs)

    @around(AgentRunner, "run_streamed")
    def run_streamed(original: Hook, *args: Any, **kwargs: Any) -> Any:
        with _traced(kwargs):
            return original(*args, **kwargs)


def _record_resumed_runs(instrumentor: Any) -> None:
    """The SDK does not announce the trace of a resumed run, so its spans would be lost."""

    def announce(event: str) -> Hook:
        def hook(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
            if processor := instrumentor._processor:
                getattr(processor, event)(self)
            return original(self, *args, **kwargs)

        return hook

    around(ReattachedTrace, "start")(announce("on_trace_start"))
    around(ReattachedTrace, "finish")(announce("on_trace_end"))


def _overrides_settings() -> bool:
    """An instrumentor that the program started feeds the program's exporters, so there "off" means off."""
    return bool(playback_url()) or is_ours(OpenAIAgentsInstrumentor._instance)


@contextmanager
def _traced(options: dict[str, Any]) -> Iterator[None]:
    config = options.get("run_config") or {}
    config = agents.RunConfig(**config) if isinstance(config, dict) else config
    token = _upload_is_off.set(_upload_is_off.get() or config.tracing_disabled)
    if playback_url() or (config.tracing_disabled and _overrides_settings()):
        with_content = config.trace_include_sensitive_data or bool(playback_url())
        options["run_config"] = dataclasses.replace(
            config, tracing_disabled=False, trace_include_sensitive_data=with_content
        )
    try:
        yield
    finally:
        _upload_is_off.reset(token)


def _build_response_schemas() -> None:
    """Each trial would otherwise spend a fifth of a second on this, at its first reply."""
    Response.construct(output=[{"type": "message"}], tools=[{"type": "function"}], tool_choice="auto")
    Response.model_rebuild()


def intercept() -> None:
    watch_runs()
    for kind in (agents.ToolOutputText, agents.ToolOutputImage, agents.ToolOutputFileContent):
        add_media(kind)

    @around(Invoker, "__call__")
    async def invoke(original: Hook, self: Any, ctx: Any, input: str) -> Any:
        """Stands below the SDK's error handling, so that the SDK words a recorded error as usual."""

        async def play(ctx: Any, input: str) -> Any:
            if playback_url():
                self.prepare_arguments(input, self._function_tool.name)  # what is invalid is no call
            return await _play(self._function_tool, ctx, input, lambda: self._invoke_tool_impl(ctx, input))

        twin = copy.copy(self)
        twin._invoke_tool_impl = play
        return await original(twin, ctx, input)

    async def invoke_any(
        original: Hook, *, function_tool: Any, context: Any, arguments: str, **kwargs: Any
    ) -> Any:
        """Covers a `FunctionTool` that the program built itself."""
        tool, handler = function_tool, function_tool.on_invoke_tool
        outcomes = []

        async def run() -> Any:
            outcomes.append(
                await original(function_tool=tool, context=context, arguments=arguments, **kwargs)
            )
            return outcomes[0].output

        if any(isinstance(part, Invoker) for part in (handler, *getattr(handler, "__dict__", {}).values())):
            output = await run()
        else:
            output = await _play(tool, context, arguments, run)
        return outcomes[0] if outcomes else InvocationResult(output)

    for module in (agents.tool, tool_execution):
        around(module, "_invoke_function_tool_with_metadata")(invoke_any)


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    warm_ups.append(_build_response_schemas)
    known_tools.tool_classes[agents.FunctionTool] = lambda tool: [tool.name, tool.qualified_name]
    known_tools.tool_classes[agents.Handoff] = lambda handoff: [handoff.tool_name]
    known_tools.tool_classes[agents.Agent] = lambda agent: [
        agents.Handoff.default_tool_name(other) for other in agent.handoffs if isinstance(other, agents.Agent)
    ]

    @around(agents.Agent, "get_all_tools")
    async def get_all_tools(original: Hook, *args: Any, **kwargs: Any) -> Any:
        tools = await original(*args, **kwargs)
        known_tools.add(tool.name for tool in tools if isinstance(tool, agents.FunctionTool))
        return tools


async def _play(tool: Any, context: Any, arguments: str, run: Callable[[], Awaitable[Any]]) -> Any:
    read_only = tool_spans.read_only_hint(tool._mcp_annotations)
    function = getattr(tool, "__wrapped__", None)
    call = Call(tool.qualified_name, _parsed(arguments), function, read_only, is_agent=tool._is_agent_tool)
    is_mcp = tool._tool_origin is not None and tool._tool_origin.type == "mcp"
    call.returns = Any if is_mcp else None
    with_content = getattr(getattr(context, "run_config", None), "trace_include_sensitive_data", True)
    tool_spans.declare(read_only)
    try:
        with (
            tool_spans.noting_errors(with_content),
            state.watching(call, state.State(context.context), with_content),
        ):
            result = await call.play_async(run)
    except MissingRecording as miss:  # the SDK would keep the text from the model
        if span := agents.get_current_span():
            span.set_error({"message": describe(miss), "data": None})
        return str(miss)
    if is_mcp:
        return _as_mcp_output(result) if playback_url() else result
    return tool_spans.keep_result(result) if with_content else result


def _as_mcp_output(result: Any) -> Any:
    """The SDK gives the model a server's content blocks, or else text. A golden holds text as its value."""
    blocks = result if isinstance(result, list) else [result]
    shapes = ({"type", "text"}, {"type", "image_url"})
    are_blocks = all(
        isinstance(block, dict) and set(block) in shapes and block["type"] in ("text", "image")
        for block in blocks
    )
    return result if blocks and are_blocks else as_text(result)


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments
