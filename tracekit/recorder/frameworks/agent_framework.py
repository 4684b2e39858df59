"""Microsoft Agent Framework, which makes its own spans."""

import copy
import dataclasses
import os
import sys
from contextvars import ContextVar
from typing import Any

from agent_framework import BaseChatClient, Content, FunctionTool, _tools, observability
from agent_framework.observability import OBSERVABILITY_SETTINGS

from tracekit.recorder import model_spans, state, tool_spans, withholding
from tracekit.recorder.calls import Call, MissingRecording
from tracekit.recorder.parents import enclosing_span
from tracekit.recorder.patching import Hook, around, replace
from tracekit.recorder.playback import playback_url
from tracekit.recorder.situation import Question, note_questions
from tracekit.recorder.values import add_media, is_data

_REJECTED = "Error: Tool call invocation was rejected by user."

_requested: ContextVar[Any] = ContextVar("tracekit_requested_call", default=None)


def record() -> None:
    """The framework's own switch for content would also put it into logs and into workflows' events."""
    settings = type(OBSERVABILITY_SETTINGS)
    chosen = vars(settings)["SENSITIVE_DATA_ENABLED"].fget

    def is_enabled(self: Any) -> bool:
        makes_spans = sys._getframe(1).f_globals is vars(observability)
        return bool(chosen(self)) or (makes_spans and _wants_content())

    @around(observability, "_capture_message_events_v1_36")
    def log_messages(original: Hook, *args: Any, **kwargs: Any) -> None:
        if chosen(OBSERVABILITY_SETTINGS) and not playback_url():
            original(*args, **kwargs)

    replace(settings, "SENSITIVE_DATA_ENABLED", property(is_enabled))
    withholding.content_switched_on["agent_framework"] = lambda: not chosen(OBSERVABILITY_SETTINGS)
    model_spans.recorded_callers["agent_framework"] = _wants_content


def _wants_content() -> bool:
    is_left_open = "ENABLE_SENSITIVE_DATA" not in os.environ or bool(playback_url())
    is_wanted = is_left_open or OBSERVABILITY_SETTINGS.enable_sensitive_data
    return bool(is_wanted and OBSERVABILITY_SETTINGS.enable_instrumentation)


def intercept() -> None:
    add_media(Content, Content.to_dict, Content.from_dict)
    _watch_approvals()

    @around(_tools, "_auto_invoke_function")
    async def auto_invoke(original: Hook, function_call_content: Any, *args: Any, **kwargs: Any) -> Any:
        """Only here are the arguments still as the model sent them."""
        token = _requested.set(_tools._underlying_function_call(function_call_content))
        try:
            return await original(function_call_content, *args, **kwargs)
        finally:
            _requested.reset(token)

    @around(FunctionTool, "_invoke_function")
    async def invoke(original: Hook, self: Any, call_kwargs: Any) -> Any:
        if (requested := _requested.get()) and requested.name == self.name:
            arguments = requested.parse_arguments() or {}
        else:
            arguments = {name: value for name, value in call_kwargs.items() if is_data(value)}
        call = Call(self.name, arguments, self.func, is_agent=_is_local_agent(self))
        session = getattr(call_kwargs.get(self._context_parameter_name), "session", None)
        try:
            with state.watching(call, state.State(getattr(session, "state", None)), _wants_content()):
                result = await call.play_async(lambda: original(self, call_kwargs))
        except MissingRecording as miss:  # the framework would keep the text from the model
            result = f"Error: {miss}"
        parts = FunctionTool.parse_result(result) if _wants_content() else []
        if any(part.type != "text" for part in parts):
            tool_spans.note_result(parts)
        elif parts and not OBSERVABILITY_SETTINGS.SENSITIVE_DATA_ENABLED:
            enclosing_span().set_attribute(tool_spans.RESULT, "\n".join(part.text for part in parts))
        return result


def _watch_approvals() -> None:
    @around(_tools, "_try_execute_function_call_groups")
    async def execute(original: Hook, *, function_calls: Any, tools: Any, **options: Any) -> Any:
        """In a trial the golden answers at once, so the run never pauses."""
        by_name = _tools._get_tool_map(tools)
        gated = {name for name, tool in by_name.items() if tool.approval_mode == "always_require"}
        asked = [
            _question(each) for each in function_calls if each.type == "function_call" and each.name in gated
        ]
        denied = []
        if asked and all(each.answer_as_recorded() for each in asked):
            tools = [_without_gate(tool) for tool in by_name.values()]
            asked = [dataclasses.replace(each, at_once=True) for each in asked]
            denied = [each.call_id for each in asked if not each.approved]
        else:
            asked = [dataclasses.replace(each, approved=None) for each in asked]
        _note(asked)
        allowed = [each for each in function_calls if each.call_id not in denied]
        groups, is_over = await original(function_calls=allowed, tools=tools, **options)
        return [*groups, *([Content.from_function_result(id_, result=_REJECTED)] for id_ in denied)], is_over

    @around(_tools, "_replace_approval_contents_with_results")
    def resume(
        original: Hook, messages: Any, pending_approval_responses: Any, *args: Any, **kwargs: Any
    ) -> Any:
        _note(
            [
                _question(each.function_call, each.approved is True)
                for each in pending_approval_responses.values()
            ]
        )
        return original(messages, pending_approval_responses, *args, **kwargs)


def _question(call: Any, approved: bool | None = None) -> Question:
    return Question(call.call_id, call.name, call.parse_arguments() or {}, call.call_id, approved)


def _note(questions: list[Question]) -> None:
    if _wants_content():
        note_questions(questions)


def _without_gate(tool: Any) -> Any:
    twin = copy.copy(tool)
    twin.approval_mode = "never_require"
    return twin


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[FunctionTool] = lambda tool: [] if tool.declaration_only else [tool.name]


def _is_local_agent(tool: Any) -> bool:
    """A local agent talks to a chat client from this process, unlike an A2A or a hosted agent."""
    return isinstance(getattr(getattr(tool, "_wrapped_agent", None), "client", None), BaseChatClient)
