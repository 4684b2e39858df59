"""The spans of the model SDKs: left out below a framework, and the parent of a bare loop's tool calls."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType

from opentelemetry.trace import INVALID_SPAN, Span

sdk_scopes: set[str] = set()
"""The tracers that record the SDKs' requests on our behalf."""

recorded_callers: dict[str, Callable[[], bool]] = {}
"""By the start of its modules' names: whether a framework is recording the model call that it makes now."""

last_unenclosed: ContextVar[Span] = ContextVar("tracekit_last_model_span", default=INVALID_SPAN)

_GO_BETWEENS = frozenset(
    {"anthropic", "contextlib", "litellm", "openai", "openinference", "opentelemetry", "tenacity", "tracekit"}
)


def is_duplicate(scope: str) -> bool:
    """Goes by the caller, because streams and callbacks put a framework's own span out of reach."""
    if scope not in sdk_scopes:
        return False
    frame: FrameType | None = sys._getframe()
    while frame and _module(frame).partition(".")[0] in _GO_BETWEENS:
        frame = frame.f_back
    caller = _module(frame) if frame else ""
    return any(caller.startswith(start) and records() for start, records in recorded_callers.items())


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def note(scope: str, span: Span, parent: Span) -> None:
    if scope in sdk_scopes and not parent.get_span_context().is_valid:
        last_unenclosed.set(span)
