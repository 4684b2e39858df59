"""LangChain and LangGraph."""

import functools
import re
import sys
import typing
from importlib import import_module
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from openinference.instrumentation.langchain import LangChainInstrumentor, get_current_span

from tracekit.recorder import model_spans, offers, parents, tool_spans
from tracekit.recorder.calls import RUN, Call, MissingRecording
from tracekit.recorder.frameworks import start_instrumentor
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.restoring import RecordedError, return_type

_ENTRY_POINTS = ("invoke", "ainvoke", "run", "arun")
_HANDOFF_NAME = re.compile(r"(?:transfer|handoff)(?:_back)?_to_(.+)")
_COMMAND_FIELDS = {"graph", "update", "resume", "goto"}


def record() -> None:
    start_instrumentor(LangChainInstrumentor())
    parents.span_finders.append(get_current_span)
    model_spans.recorded_callers["langchain_"] = lambda: True


def intercept() -> None:
    offers.tool_classes[BaseTool] = lambda tool: [] if _has_own_entry_point(tool) else [tool.name]

    @around(BaseTool, "run")
    def run(original: Hook, self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return original(_StandIn(self, tool_input, kwargs).tool, tool_input, *args, **kwargs)

    @around(BaseTool, "arun")
    async def arun(original: Hook, self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await original(_StandIn(self, tool_input, kwargs).tool, tool_input, *args, **kwargs)

    @around(BaseChatModel, "_get_invocation_params")
    def invocation_params(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        offers.check_request(kwargs)
        return original(self, *args, **kwargs)

    @around(BaseChatModel, "bind")
    def bind(original: Hook, self: Any, **kwargs: Any) -> Any:
        if schema := (kwargs.get("ls_structured_output_format") or {}).get("schema"):
            _allow_output_schema(schema)
        return original(self, **kwargs)

    @around(import_module("langsmith.utils"), "tracing_is_enabled")
    def langsmith_is_on(original: Hook, *args: Any, **kwargs: Any) -> Any:
        return False if playback_url() else original(*args, **kwargs)


def _allow_output_schema(schema: Any) -> None:
    """`with_structured_output` may offer its schema as a tool, which nothing runs."""
    try:
        offers.intercepted.add(convert_to_openai_tool(schema)["function"]["name"])
    except Exception:  # then it is not offered as a tool either
        return


def _has_own_entry_point(tool: Any) -> bool:
    """A subclass that overrides one of these may never reach the hooks."""
    return any(
        not getattr(type(tool), name).__module__.startswith("langchain_core") for name in _ENTRY_POINTS
    )


def _is_handoff(tool: Any, function: Any) -> bool:
    """Its name alone does not tell: it must return a `Command`, and name a node of one of the graphs."""
    match = _HANDOFF_NAME.fullmatch(tool.name)
    if not (match and playback_url() and (graphs := sys.modules.get("langgraph.graph.state"))):
        return False
    declared = return_type(function)
    if (typing.get_origin(declared) or declared) is not graphs.Command:
        return False
    nodes = [node for graph in offers.instances_of(graphs.StateGraph) for node in graph.nodes]
    return match[1] in {re.sub(r"\W", "_", node).lower() for node in nodes}


class _StandIn:
    """A copy of a tool that goes through `Call`, so that callbacks and validation happen as ever."""

    def __init__(self, tool: Any, tool_input: Any, options: dict[str, Any]) -> None:
        self._call_id = options.get("tool_call_id")
        self.tool = tool.model_copy()
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        read_only = (tool.metadata or {}).get("readOnlyHint")
        self._has_artifact = tool.response_format == "content_and_artifact"
        call = Call(tool.name, _arguments(tool, tool_input), function, read_only)
        call.is_agent = _is_handoff(tool, function)
        call.returns = Any if self._has_artifact else None

        @functools.wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with call.running():
                result = self._recorded(call)
                return self._keep(tool._run(*args, **kwargs) if result is RUN else result)

        @functools.wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            with call.running():
                result = self._recorded(call)
                return self._keep(await tool._arun(*args, **kwargs) if result is RUN else result)

        vars(self.tool).update(_run=run, _arun=arun)

    def _recorded(self, call: Call) -> Any:
        tool_spans.declare(call.read_only)
        try:
            result = call.recorded()
        except (MissingRecording, RecordedError) as error:
            self.tool.handle_tool_error = True  # LangGraph would end the run on any other error
            raise ToolException(str(error)) from None
        if result is RUN:
            return result
        return (result, None) if self._has_artifact else _readdress(result, self._call_id)

    def _keep(self, result: Any) -> Any:
        if not self._has_artifact and not isinstance(result, ToolMessage):
            tool_spans.keep_result(result)
        return result


def _arguments(tool: Any, tool_input: Any) -> Any:
    if not playback_url():
        return None
    if isinstance(tool_input, dict):
        return tool._filter_injected_args(tool_input)
    return {next(iter(tool.args), "input"): tool_input}


def _readdress(result: Any, call_id: str | None) -> Any:
    """A LangGraph `Command` holds the tool's message, which must answer this trial's call."""
    if not (graph_types := sys.modules.get("langgraph.types")):
        return result
    if isinstance(result, dict) and result.keys() == _COMMAND_FIELDS:
        result = graph_types.Command(**result)
    if isinstance(result, graph_types.Command) and isinstance(result.update, dict):
        messages = result.update.get("messages") or []
        replies = [message for message in messages if isinstance(message, dict) and "tool_call_id" in message]
        for reply in replies[-1:]:
            reply.update(tool_call_id=call_id, id=None)
    return result
