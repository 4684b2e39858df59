"""Pydantic AI, which makes its own spans."""

import copy
import functools
from types import SimpleNamespace
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from pydantic_ai import Agent, Tool
from pydantic_ai.exceptions import ApprovalRequired, ModelRetry, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.models import Model
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets._tool_search import _FRAMEWORK_TOOL_KINDS

from tracekit.recorder import model_spans, state, tool_spans
from tracekit.recorder.calls import Call, MissingRecording
from tracekit.recorder.frameworks import preload
from tracekit.recorder.frameworks import pydantic_ai_runs as runs
from tracekit.recorder.patching import Hook, around, on_undo
from tracekit.recorder.playback import playback_url
from tracekit.recorder.restoring import RecordedError
from tracekit.recorder.tracing import OwnTracers


def _own_settings() -> InstrumentationSettings:
    return InstrumentationSettings(tracer_provider=OwnTracers(), meter_provider=NoOpMeterProvider())


def record() -> None:
    ours = _own_settings()
    if not Agent._instrument_default:
        Agent.instrument_all(ours)
        on_undo(lambda: Agent._instrument_default is ours and Agent.instrument_all(False))
    model_spans.recorded_callers["pydantic_ai."] = model_spans.model_span_is_current


def intercept() -> None:
    runs.watch_runs()

    @around(ToolManager, "_raw_execute")
    async def execute(original: Hook, self: Any, validated: Any, **kwargs: Any) -> Any:
        definition = validated.tool.tool_def
        if definition.kind == "output" or definition.tool_kind in _FRAMEWORK_TOOL_KINDS:
            return await original(self, validated, **kwargs)
        read_only = getattr(definition.annotations, "read_only", None)
        tool_spans.declare(read_only)
        call = Call(
            validated.call.tool_name, validated.call.args_as_dict(), _function(validated.tool), read_only
        )
        call.gate, context = runs.GATE, validated.ctx
        with call.running(), state.watching(call, state.State(context.deps), context.trace_include_content):
            try:
                manager = _asking(self, validated, call) if playback_url() else self
                result = await original(manager, validated, **kwargs)
            except ApprovalRequired:
                runs.note_request(validated, call)
                raise
        if context.trace_include_content and runs.holds_media(result):
            tool_spans.note_result(result)
        return result


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[Tool] = lambda tool: [tool.name]
    preload("genai_prices.data")
    ours = _own_settings()

    @around(Agent, "_resolve_instrumentation_settings")
    def settings(original: Hook, self: Any) -> Any:
        return ours if playback_url() else original(self)

    @around(Model, "prepare_request")
    def prepare_request(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        settings, parameters = original(self, *args, **kwargs)
        known_tools.add(tool.name for tool in parameters.output_tools)
        return settings, parameters

    @around(ToolManager, "for_run_step")
    async def for_run_step(original: Hook, self: Any, ctx: Any) -> Any:
        manager = await original(self, ctx)
        tools = (manager.tools or {}).items()  # the program itself runs those that are external
        known_tools.add(name for name, tool in tools if tool.tool_def.kind != "external")
        return manager


def _function(tool: Any) -> Any:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


def _asking(manager: Any, validated: Any, call: Call) -> Any:
    """A manager whose toolset asks first. Retries and usage are then counted as they always are."""

    async def call_tool(*args: Any) -> Any:
        start = functools.partial(manager.toolset.call_tool, *args)
        await runs.ask_as_recorded(validated, call, start)
        try:
            return await call.play_async(start)
        except (MissingRecording, RecordedError, ToolFailedError) as error:
            raise ToolFailed(str(error)) from None
        except ToolRetryError as error:  # what the span records of a `ModelRetry`
            raise ModelRetry(str(error)) from None

    twin = copy.copy(manager)
    twin.toolset = SimpleNamespace(call_tool=call_tool)
    return twin
