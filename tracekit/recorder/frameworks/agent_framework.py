"""Microsoft Agent Framework, which makes its own spans."""

import os
from contextvars import ContextVar
from typing import Any

from agent_framework import BaseChatClient, FunctionTool, _tools
from agent_framework.observability import OBSERVABILITY_SETTINGS

from tracekit.recorder import model_spans, offers
from tracekit.recorder.calls import Call, MissingRecording
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.values import is_data

_requested: ContextVar[Any] = ContextVar("tracekit_requested_call", default=None)


def record() -> None:
    if playback_url() or "ENABLE_SENSITIVE_DATA" not in os.environ:
        OBSERVABILITY_SETTINGS.enable_sensitive_data = True
    model_spans.recorded_callers["agent_framework"] = lambda: OBSERVABILITY_SETTINGS.SENSITIVE_DATA_ENABLED


def intercept() -> None:
    offers.tool_classes[FunctionTool] = lambda tool: [] if tool.declaration_only else [tool.name]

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
        try:
            return await call.play_async(lambda: original(self, call_kwargs))
        except MissingRecording as miss:  # the framework would keep the text from the model
            return f"Error: {miss}"

    @around(BaseChatClient, "get_response")
    def get_response(original: Hook, *args: Any, **kwargs: Any) -> Any:
        offers.check_request(kwargs.get("options") or {})
        return original(*args, **kwargs)


def _is_local_agent(tool: Any) -> bool:
    """One that talks to a chat client from this process, unlike an A2A or a hosted agent."""
    return isinstance(getattr(getattr(tool, "_wrapped_agent", None), "client", None), BaseChatClient)
