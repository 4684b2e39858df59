"""LlamaIndex."""

import copy
import functools
from typing import Any

from llama_index.core.agent.workflow import BaseWorkflowAgent
from llama_index.core.base.llms.types import AudioBlock, DocumentBlock, ImageBlock, TextBlock, VideoBlock
from llama_index.core.tools import FunctionTool
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor, get_current_span
from openinference.instrumentation.llama_index._handler import _ExportQueue, _Span

from tracekit.recorder import model_spans, parents, state, tool_spans
from tracekit.recorder.calls import RUN, Call
from tracekit.recorder.frameworks import start_instrumentor
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.tracing import routes
from tracekit.recorder.values import add_media


def record() -> None:
    if routes.held:
        # This thread ends streams that were left open for a minute. It would keep a worker from forking,
        # and trials that share a process also share the agent's clients.
        around(_ExportQueue, "_sweep")(lambda *_: None)
    start_instrumentor(LlamaIndexInstrumentor())
    parents.add_span_finder(get_current_span)
    model_spans.recorded_callers["llama_index.llms."] = lambda: True

    @around(_Span, "_extract_token_counts")
    def note_response_model(original: Hook, self: Any, response: Any) -> Any:
        """The instrumentor names only the model that was asked for, which would hide a silent swap."""
        raw = getattr(response, "raw", None)
        if isinstance(
            model := raw.get("model") if isinstance(raw, dict) else getattr(raw, "model", None), str
        ):
            self["llm.model_name"] = model
        return original(self, response)


def intercept() -> None:
    for kind in (TextBlock, ImageBlock, AudioBlock, VideoBlock, DocumentBlock):
        add_media(kind)

    def call(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        return original(_stand_in(self, args, kwargs), *args, **kwargs)

    async def call_async(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        return await original(_stand_in(self, args, kwargs), *args, **kwargs)

    around(FunctionTool, "call")(call)
    around(FunctionTool, "acall")(call_async)


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[FunctionTool] = lambda tool: _names([tool])
    known_tools.tool_classes[BaseWorkflowAgent] = lambda agent: _names(agent.tools or [])

    @around(BaseWorkflowAgent, "_call_tool")
    async def call_tool(original: Hook, self: Any, ctx: Any, tool: Any, tool_input: Any) -> Any:
        if not playback_url() or isinstance(tool, FunctionTool):
            return await original(self, ctx, tool, tool_input)
        call = Call(tool.metadata.name, tool_input, returns=str)
        played = _recorded_or_real(tool, call)
        return await call.run(lambda: original(self, ctx, played, tool_input))

    @around(BaseWorkflowAgent, "get_tools")
    async def get_tools(original: Hook, *args: Any, **kwargs: Any) -> Any:
        tools = await original(*args, **kwargs)
        known_tools.add(_names(tools))
        return tools


def _names(tools: Any) -> list[str]:
    return [tool.metadata.name for tool in tools if tool.metadata.name]


def _stand_in(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A copy whose function goes through `Call`, inside the tool's span and before its callback."""
    if hasattr(tool, "played_back"):
        return tool
    injected = {tool.ctx_param_name, *tool.partial_params}
    given = dict(zip(tool.metadata.get_parameters_dict()["properties"], args, strict=False)) if args else {}
    given |= {name: value for name, value in kwargs.items() if name not in injected}
    is_handoff = (
        getattr(tool._real_fn, "__module__", "") == "llama_index.core.agent.workflow.multi_agent_workflow"
    )
    call = Call(tool.metadata.name, given, tool._real_fn, is_agent=is_handoff)

    def function(*args: Any, **kwargs: Any) -> Any:
        tool_spans.keep_arguments(call)
        return tool_spans.keep_result(call.play(functools.partial(tool._fn, *args, **kwargs)))

    async def async_function(*args: Any, **kwargs: Any) -> Any:
        tool_spans.keep_arguments(call)
        run = functools.partial(tool._async_fn, *args, **kwargs)
        context = kwargs.get(tool.ctx_param_name)
        return tool_spans.keep_result(
            await (_play_with_state(call, run, context.store) if context else call.play_async(run))
        )

    twin = copy.copy(tool)
    twin._fn, twin._async_fn = function, async_function
    return twin


async def _play_with_state(call: Call, run: Hook, store: Any) -> Any:
    """The agents keep what tools share under "state". The store can only be read and written with `await`."""
    held = {"state": await store.get("state", None)}

    with state.watching(call, state.State(held), tool_spans.shows_content(parents.enclosing_span())):
        if (result := call.recorded()) is RUN:
            with call.running():
                result = await call.run(run)
            held["state"] = await store.get("state", None)
        else:
            await store.set("state", held["state"])
        return result


def _recorded_or_real(tool: Any, call: Call) -> Any:
    """Plays back query engines, retrievers and the program's own classes, which give the model text."""
    try:
        outcome = call.recorded()
    except Exception as error:
        outcome = error

    def answer(**_: Any) -> Any:
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    if outcome is RUN:
        return tool
    stand_in = FunctionTool(answer, tool.metadata)
    stand_in.played_back = True
    return stand_in
