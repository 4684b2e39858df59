"""The anthropic SDK, which makes its own spans. Its tool runner's functions are played back."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tracekit.recorder import model_spans, tool_spans, withholding
from tracekit.recorder.calls import Call
from tracekit.recorder.frameworks import preload
from tracekit.recorder.patching import Hook, around, replace
from tracekit.recorder.playback import playback_url
from tracekit.recorder.values import to_data
from tracekit_collectors.core.json_text import as_text

_HAS_TOOL_RUNNER = bool(find_spec("anthropic.lib") and find_spec("anthropic.lib.tools"))  # since 0.68
_LIMIT = "max_content_bytes"
_CONTENT_VARIABLE = "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"


def _wants_content() -> bool:
    return os.environ.get(_CONTENT_VARIABLE, "content") == "content" or bool(playback_url())


def record() -> None:
    """The settings are changed on the class, because the program may have made its client already."""
    config = import_module("anthropic.lib._tracing._config").OpenTelemetryConfig
    scope = import_module("anthropic._tracing").INSTRUMENTATION_SCOPE
    chosen = config.records_content.fget

    def records_content(self: Any) -> bool:
        if chosen(self) or not _wants_content():
            return bool(chosen(self))
        withholding.content_switched_on[scope] = lambda: True
        return True

    def max_content_bytes(self: Any) -> int:
        return int(vars(self)[_LIMIT]) if chosen(self) and not playback_url() else sys.maxsize

    def keep_limit(self: Any, limit: int) -> None:
        vars(self)[_LIMIT] = limit

    replace(config, "records_content", property(records_content))
    replace(config, _LIMIT, property(max_content_bytes, keep_limit))
    model_spans.sdk_scopes[scope] = True


def intercept() -> None:
    if not _HAS_TOOL_RUNNER:
        return
    from anthropic.lib.tools._beta_functions import BetaAsyncFunctionTool, BetaFunctionTool

    @around(BetaFunctionTool, "call")
    def call(original: Hook, self: Any, input: Any) -> Any:
        with tool_spans.noting_errors(_wants_content()):
            return _content(_call(self, input).play(lambda: original(self, input)))

    @around(BetaAsyncFunctionTool, "call")
    async def call_async(original: Hook, self: Any, input: Any) -> Any:
        with tool_spans.noting_errors(_wants_content()):
            return _content(await _call(self, input).play_async(lambda: original(self, input)))


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    if _HAS_TOOL_RUNNER:
        from anthropic.lib.tools._beta_functions import BaseFunctionTool

        known_tools.tool_classes[BaseFunctionTool] = lambda tool: [tool.name]
    preload("anyio._backends._asyncio", "encodings.idna", "httpcore2", "truststore")
    preload("anthropic.resources.messages.messages")


def _call(tool: Any, arguments: Any) -> Call:
    return Call(tool.name, arguments, tool.func, returns=Any)


def _content(result: Any) -> Any:
    """The runner takes text or content blocks, and a golden holds JSON text as the value that it spells."""
    match result:
        case [{"type": "text" | "image" | "document" | "search_result"}, *_]:
            return result
        case str() if result.startswith('"') and _wants_content():
            tool_spans.note_result(result)  # or the quotes would be read as JSON's, and lost
    return as_text(to_data(result)) if playback_url() else result
