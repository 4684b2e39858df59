"""LangChain and LangGraph."""

import functools
import re
import sys
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from openinference.instrumentation.langchain import LangChainInstrumentor, get_current_span

from tracekit.recorder import model_spans, parents, state, tool_spans
from tracekit.recorder.calls import RUN, Call, MissingRecording
from tracekit.recorder.frameworks import preload, start_instrumentor, warm_ups
from tracekit.recorder.patching import Hook, around, hook_on_import, instances_of
from tracekit.recorder.playback import playback_url
from tracekit.recorder.rehearsal import Gate
from tracekit.recorder.restoring import RecordedError, declared_type, restore
from tracekit.recorder.tracing import routes

_ENTRY_POINTS = ("invoke", "ainvoke", "run", "arun")
_HANDOFF_NAME = re.compile(r"(?:transfer|handoff)(?:_back)?_to_(.+)")
_GATE = Gate("interrupt", "GraphInterrupt")
_COMMAND_FIELDS = {"graph", "update", "resume", "goto"}
_PROVIDERS = ("openai", "anthropic", "google_genai", "aws", "ollama", "groq", "mistralai")
_GRAPH_RUNS = "tracekit.recorder.frameworks.langgraph_runs"
"""This module is loaded only beside LangGraph, which it imports."""

_node_names: set[str] = set()


def record() -> None:
    instrumentor = LangChainInstrumentor()
    start_instrumentor(instrumentor)
    parents.add_span_finder(lambda: get_current_span() if instrumentor._tracer else None)
    model_spans.recorded_callers["langchain_"] = lambda: bool(instrumentor._tracer)


def intercept() -> None:
    hook_on_import({"langgraph.graph.state": _watch_graphs})

    @around(BaseTool, "run")
    def run(original: Hook, self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return original(_StandIn(self, tool_input, kwargs).tool, tool_input, *args, **kwargs)

    @around(BaseTool, "arun")
    async def arun(original: Hook, self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await original(_StandIn(self, tool_input, kwargs).tool, tool_input, *args, **kwargs)


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[BaseTool] = lambda tool: [] if _has_own_entry_point(tool) else [tool.name]
    preload("langchain_core.tracers.context", "langchain_core.tracers.stdout")
    warm_ups.append(_preload_providers)
    if routes.held:
        hook_on_import(
            {
                "langgraph.graph.state": lambda _: import_module(
                    _GRAPH_RUNS
                ).keep_trials_out_of_stored_threads()
            }
        )

    @around(BaseChatModel, "bind")
    def bind(original: Hook, self: Any, **kwargs: Any) -> Any:
        if schema := (kwargs.get("ls_structured_output_format") or {}).get("schema"):
            _allow_output_schema(schema)
        return original(self, **kwargs)

    @around(import_module("langsmith.utils"), "tracing_is_enabled")
    def langsmith_is_on(original: Hook, *args: Any, **kwargs: Any) -> Any:
        return False if playback_url() else original(*args, **kwargs)


def _preload_providers() -> None:
    """`init_chat_model` imports a provider when it is called, which would take seconds in every trial."""
    if "langchain.chat_models" in sys.modules:
        preload(*(f"langchain_{provider}" for provider in _PROVIDERS))


def _allow_output_schema(schema: Any) -> None:
    """`with_structured_output` may offer its schema as a tool, which nothing runs."""
    from tracekit.recorder import known_tools

    try:
        name = convert_to_openai_tool(schema)["function"]["name"]
    except Exception:  # then it is not offered as a tool either
        return
    known_tools.add([name])


def _has_own_entry_point(tool: Any) -> bool:
    """A subclass that overrides one of these may never reach the hooks."""
    return any(
        not getattr(type(tool), name).__module__.startswith("langchain_core") for name in _ENTRY_POINTS
    )


def _watch_graphs(graphs: ModuleType) -> None:
    _note_nodes(graphs)
    import_module(_GRAPH_RUNS).watch_runs()


def _note_nodes(graphs: ModuleType) -> None:
    def note(graph: Any) -> None:
        _node_names.update(re.sub(r"\W", "_", name).lower() for name in graph.nodes)

    @around(graphs.StateGraph, "compile")
    def compile_graph(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        note(self)
        return original(self, *args, **kwargs)

    if "langgraph.prebuilt" in sys.modules:  # imported before the hooks, so graphs may exist already
        for graph in instances_of(graphs.StateGraph):
            note(graph)


def _is_handoff(name: str, function: Any) -> bool:
    """`transfer_to_savings` may move money. A hand-off returns a `Command`, and names a graph's node."""
    if not ((match := _HANDOFF_NAME.fullmatch(name)) and match[1] in _node_names):
        return False
    declared = declared_type(function)
    return (typing.get_origin(declared) or declared) is sys.modules["langgraph.types"].Command


class _StandIn:
    """A copy of a tool that goes through `Call`, so that callbacks and validation happen as ever."""

    def __init__(self, tool: Any, tool_input: Any, options: dict[str, Any]) -> None:
        if playback_url():  # A call with invalid arguments ends before it could ask.
            from tracekit.recorder import known_tools

            known_tools.add([tool.name])
        self._call_id = options.get("tool_call_id")
        self._beside: dict[str, Any] = {"artifact": None}
        self.tool = tool.model_copy()
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        read_only = tool_spans.read_only_hint(_mcp_annotations(tool.metadata or {}))
        self._has_artifact = tool.response_format == "content_and_artifact"
        self._call = call = Call(tool.name, _arguments(tool, tool_input), function, read_only, gate=_GATE)
        call.is_agent = _is_handoff(tool.name, function)
        call.returns = Any if self._has_artifact else None

        @functools.wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with self._running():
                call.rehearse(lambda: tool._run(*args, **kwargs))
                result = self._recorded()
                return self._keep(call.run(lambda: tool._run(*args, **kwargs)) if result is RUN else result)

        @functools.wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            with self._running():
                await call.rehearse_async(lambda: tool._arun(*args, **kwargs))
                result = self._recorded()
                return self._keep(
                    await call.run(lambda: tool._arun(*args, **kwargs)) if result is RUN else result
                )

        vars(self.tool).update(_run=run, _arun=arun)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """An artifact stays in the agent's messages beside the result, so it counts as state."""
        with_content = self._has_artifact and tool_spans.shows_content(parents.enclosing_span())
        with self._call.running(), state.watching(self._call, state.State(self._beside), with_content):
            try:
                yield
            except MissingRecording as miss:
                self._refuse(miss)
            except Exception as error:
                if graph_runs := sys.modules.get(_GRAPH_RUNS):
                    graph_runs.note_interrupt(self._call, error)
                raise

    def _recorded(self) -> Any:
        tool_spans.keep_arguments(self._call)
        try:
            result = self._call.recorded(may_try=True)
        except RecordedError as error:
            self._refuse(error)
        if result is RUN:
            return result
        if not self._has_artifact:
            return _readdress(result, self._call_id)
        declared = typing.get_args(declared_type(self._call.function))
        return result, restore(self._beside["artifact"], declared[1] if len(declared) == 2 else Any)

    def _refuse(self, error: Exception) -> typing.NoReturn:
        self.tool.handle_tool_error = True  # LangGraph would end the run on any other error
        raise ToolException(str(error)) from None

    def _keep(self, result: Any) -> Any:
        if self._has_artifact and isinstance(result, tuple) and len(result) == 2:
            self._beside["artifact"] = result[1]
        if not (self._has_artifact or self._call.is_agent or isinstance(result, ToolMessage)):
            tool_spans.keep_result(result)
        return result


def _mcp_annotations(metadata: dict[str, Any]) -> dict[str, Any]:
    """`langchain.mcp` nests them, and langchain-mcp-adapters puts them at the top."""
    mcp = metadata.get("mcp")
    nested = mcp.get("tool", {}).get("annotations") if isinstance(mcp, dict) else None
    return nested or {"readOnlyHint": metadata.get("readOnlyHint")}


def _arguments(tool: Any, tool_input: Any) -> Any:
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
