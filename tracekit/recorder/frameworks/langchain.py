"""LangChain and LangGraph."""

import functools
from importlib import import_module
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool, ToolException

from tracekit.recorder import model_spans, offers, parents
from tracekit.recorder.calls import RUN, Call, MissingRecording
from tracekit.recorder.frameworks import Framework, start_instrumentor
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url


def record(framework: Framework) -> None:
    start_instrumentor(framework)
    parents.span_finders.append(import_module("openinference.instrumentation.langchain").get_current_span)
    model_spans.recorded_callers["langchain_"] = lambda: True


def intercept() -> None:
    offers.tool_classes[BaseTool] = lambda tool: [tool.name]

    @around(BaseTool, "run")
    def run(original: Hook, self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _call(self, tool_input)
        with call.running():
            return original(_stand_in(self, call), tool_input, *args, **kwargs)

    @around(BaseTool, "arun")
    async def arun(original: Hook, self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        call = _call(self, tool_input)
        with call.running():
            return await original(_stand_in(self, call), tool_input, *args, **kwargs)

    @around(BaseChatModel, "_get_invocation_params")
    def invocation_params(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        offers.check_request(kwargs)
        return original(self, *args, **kwargs)

    @around(import_module("langsmith.utils"), "tracing_is_enabled")
    def langsmith_is_on(original: Hook, *args: Any, **kwargs: Any) -> Any:
        return False if playback_url() else original(*args, **kwargs)


def _call(tool: Any, tool_input: Any) -> Call:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    if not playback_url():
        return Call(tool.name, None, function)
    if isinstance(tool_input, dict):
        arguments = tool._filter_injected_args(tool_input)
    else:
        arguments = {next(iter(tool.args), "input"): tool_input}
    returns = Any if tool.response_format == "content_and_artifact" else None
    return Call(tool.name, arguments, function, (tool.metadata or {}).get("readOnlyHint"), returns)


def _stand_in(tool: Any, call: Call) -> Any:
    """In a trial, a copy that asks before it runs: callbacks and validation then happen as they always do."""
    if not playback_url():
        return tool
    stand_in = tool.model_copy()

    def recorded() -> Any:
        try:
            result = call.recorded()
        except MissingRecording as miss:
            stand_in.handle_tool_error = True  # LangGraph would end the run on any other error
            raise ToolException(str(miss)) from None
        has_artifact = result is not RUN and tool.response_format == "content_and_artifact"
        return (result, None) if has_artifact else result

    @functools.wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        return tool._run(*args, **kwargs) if (result := recorded()) is RUN else result

    @functools.wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        return await tool._arun(*args, **kwargs) if (result := recorded()) is RUN else result

    vars(stand_in).update(_run=run, _arun=arun)
    return stand_in
