"""Google's Agent Development Kit, which makes its own spans."""

import functools
import os
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.flows.llm_flows.tools import _caller
from google.adk.plugins.plugin_manager import PluginManager
from google.adk.telemetry import context as telemetry
from google.adk.tools import AgentTool, BaseTool
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.adk.workflow import _tool_node
from google.genai.types import Part

from tracekit.recorder import calls, model_spans, playback, state, tool_spans, withholding
from tracekit.recorder.calls import Call, MissingRecording
from tracekit.recorder.parents import enclosing_span
from tracekit.recorder.patching import Hook, around, on_undo
from tracekit.recorder.playback import playback_url
from tracekit.recorder.rehearsal import Gate
from tracekit.recorder.situation import Question, case_data, note_questions
from tracekit.recorder.values import add_media, holds_media, to_json
from tracekit_collectors.core import attributes

_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CONTROL_MODULES = tuple(
    f"google.adk.tools.{name}_tool" for name in ("transfer_to_agent", "exit_loop", "set_model_response")
)
_ACTIONS = ("escalate", "route", "skip_summarization", "transfer_reason", "transfer_to_agent")

_GATE = Gate("request_confirmation", "")

_hooked_classes: set[type] = set()


def record() -> None:
    """Leaves the variable unset, because other instrumentors and child processes would heed it too."""

    @around(telemetry, "_read_content_capturing_mode")
    def content_mode(original: Hook) -> Any:
        return telemetry.ContentCapturingMode.SPAN_ONLY if _is_left_open() else original()

    withholding.content_switched_on["gcp.vertex.agent"] = _is_left_open
    model_spans.recorded_callers["google.adk."] = model_spans.model_span_is_current


def _is_left_open() -> bool:
    return _CONTENT_VARIABLE not in os.environ or bool(playback_url())


def _records_content() -> bool:
    return _is_left_open() or "span" in os.environ[_CONTENT_VARIABLE].lower()


def intercept() -> None:
    add_media(Part)

    @around(PluginManager, "run_before_run_callback")
    async def before_run(original: Hook, self: Any, *, invocation_context: Any) -> Any:
        if not calls.running.get():
            _keep_starting_state(invocation_context.session)
        return await original(self, invocation_context=invocation_context)

    @around(PluginManager, "run_before_tool_callback")
    async def before_tool(original: Hook, self: Any, *, tool: Any, **kwargs: Any) -> Any:
        """Every way to a tool leads through here. The program's own callbacks still come first."""
        _intercept_class(type(tool))
        return await original(self, tool=tool, **kwargs)

    for module in (_caller, _tool_node):
        around(module, "apply_confirmation_gate")(_pass_gate)


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[BaseTool] = lambda tool: [tool.name]
    known_tools.tool_classes[LlmAgent] = lambda agent: [
        tool.__name__ for tool in agent.tools if callable(tool)
    ]

    @around(PluginManager, "run_before_model_callback")
    async def before_model(original: Hook, self: Any, *, llm_request: Any, **kwargs: Any) -> Any:
        known_tools.add(llm_request.tools_dict)
        return await original(self, llm_request=llm_request, **kwargs)


def _keep_starting_state(session: Any) -> None:
    session.state.update(playback.context().pop("state", {}))
    is_new = all(event.author == "user" for event in session.events)
    context = {"state": case_data(session.state), attributes.OPENS_THREAD: is_new}
    if (context := {key: value for key, value in context.items() if value}) and _records_content():
        enclosing_span().set_attribute(attributes.CONTEXT, to_json(context))


def _intercept_class(kind: type) -> None:
    if kind in _hooked_classes:
        return
    _hooked_classes.add(kind)
    on_undo(_hooked_classes.clear)

    @around(kind, "run_async")
    async def run_async(original: Hook, self: Any, *, args: Any, tool_context: Any) -> Any:
        run = functools.partial(original, self, args=args, tool_context=tool_context)
        if kind in type(self).__mro__[1:]:  # a subclass, which has asked, calls its base
            return await run()
        function = getattr(self, "func", None)
        mcp_tool = getattr(self, "raw_mcp_tool", None)
        call = Call(
            self.name, args, function, tool_spans.read_only_hint(getattr(mcp_tool, "annotations", None))
        )
        call.is_agent = _is_local_agent(self) or (function or kind).__module__ in _CONTROL_MODULES
        call.gate = _GATE
        tool_spans.declare(call.read_only)
        try:
            with state.watching(call, _Actions(tool_context), _records_content()):
                result = await call.play_async(functools.partial(_run_and_answer, call, tool_context, run))
        except MissingRecording as miss:
            return {"error": str(miss)}
        if (not isinstance(result, dict) or holds_media(result)) and _records_content():
            tool_spans.note_result(result)  # ADK wraps it in {"result": …}, and takes its media out.
        return result


class _Confirmation:
    """A call's confirmation, which ADK asks for on the tool's behalf, or else the tool's own code."""

    def __init__(self, call: Call, context: Any, is_by_adk: bool) -> None:
        self._context, self._is_by_adk, call_id = context, is_by_adk, context.function_call_id
        self._question = Question(f"{context.session.id} {call_id}", call.name, call.args, call_id)
        self._question.asked_by_tool = not (is_by_adk or call.shows_gate())

    def withdraw(self) -> None:
        del self._context.actions.requested_tool_confirmations[self._context.function_call_id]
        self._context.actions.skip_summarization = None

    def answer_as_recorded(self) -> bool:
        """In a trial the golden answers at once, so the run never pauses. Otherwise the pause is noted."""
        question = self._question
        question.at_once = question.answer_as_recorded()
        if question.at_once:
            self.withdraw()
            answer = question.answer or {"confirmed": question.approved}
            self._context.tool_confirmation = ToolConfirmation(**answer)
        self.note()
        return question.at_once

    def note(self) -> None:
        question = self._question
        if given := self._context.tool_confirmation:
            # A tool that asks by itself runs again whatever the answer, and its result says the rest.
            question.approved = given.confirmed or not self._is_by_adk
            question.answer = {"confirmed": given.confirmed, "payload": given.payload}
        if _records_content():
            note_questions([question])


async def _pass_gate(original: Hook, tool: Any, function_args: Any, tool_context: Any) -> Any:
    """Gives what ADK answers in the tool's place, or None if the call may go on."""
    call = Call(tool.name, function_args, getattr(tool, "func", None), gate=_GATE)
    held = await original(tool, function_args, tool_context)
    if tool_context.tool_confirmation:
        is_by_adk = await tool.check_require_confirmation(function_args, tool_context) is True
        _Confirmation(call, tool_context, is_by_adk).note()
    elif held is not None and _Confirmation(call, tool_context, is_by_adk=True).answer_as_recorded():
        return await original(tool, function_args, tool_context)
    return held


async def _run_and_answer(call: Call, context: Any, run: Hook) -> Any:
    result = await run()
    if context.function_call_id not in context.actions.requested_tool_confirmations:
        return result
    confirmation = _Confirmation(call, context, is_by_adk=False)
    if playback_url() and call.rehearsal.is_under_way:
        call.rehearsal.has_asked = True
        confirmation.withdraw()
        return result
    return await run() if confirmation.answer_as_recorded() else result


class _Actions(state.State):
    """A tool context's actions, with each key of the session's state that it sets as "state.KEY"."""

    def read(self) -> dict[str, Any]:
        actions = self.holder.actions
        keys = {f"state.{key}": value for key, value in actions.state_delta.items()}
        # A saved artifact is in a service that playback cannot fill, so it must not pass for data.
        artifacts = {f"artifact {name}": object for name in actions.artifact_delta}
        return {**keys, **artifacts, **{name: getattr(actions, name) for name in _ACTIONS}}

    def assign(self, name: str, recorded: Any) -> None:
        if name in _ACTIONS:
            setattr(self.holder.actions, name, recorded)
        else:
            self.holder.state[name.removeprefix("state.")] = recorded


def _is_local_agent(tool: Any) -> bool:
    return isinstance(tool, AgentTool) and _runs_here(tool.agent)


def _runs_here(agent: Any) -> bool:
    """Excludes remote agents and classes with code of their own, because no hook stands before those."""
    is_built_in = type(agent).__module__.startswith("google.adk.agents.")
    return is_built_in and all(map(_runs_here, agent.sub_agents))
