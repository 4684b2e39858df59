"""Keeps a run in one trace where OpenTelemetry's context does not reach: threads, and LangChain's steps."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from opentelemetry.trace import Span, get_current_span

from tracekit.recorder import calls, playback
from tracekit.recorder.patching import Hook, around

_thread_parent: ContextVar[Span | None] = ContextVar("tracekit_thread_parent", default=None)

span_finders: list[Callable[[], Span | None]] = [_thread_parent.get]
"""Each gives an enclosing span that is not OpenTelemetry's current one."""


def enclosing_span() -> Span:
    """The innermost open span. A thread that outlives the span it was started in is on its own again."""
    innermost = get_current_span()
    for find in span_finders:
        if (span := find()) is not None and span.is_recording() and _start(span) >= _start(innermost):
            innermost = span
    return innermost


def _start(span: Span) -> int:
    return getattr(span, "start_time", 0)


def follow_threads() -> None:
    """Work that is handed to a thread stays in its run, and in its trial, where tools are played back."""

    @around(threading.Thread, "start")
    def start(original: Hook, self: threading.Thread) -> None:
        if enclosing_span().is_recording() or playback.request_url.get():
            self.run = _carry_over(self.run)  # type: ignore[method-assign]
        original(self)

    @around(ThreadPoolExecutor, "submit")
    def submit(original: Hook, self: ThreadPoolExecutor, fn: Hook, /, *args: Any, **kwargs: Any) -> Any:
        return original(self, _carry_over(fn), *args, **kwargs)


def _carry_over(work: Hook) -> Hook:
    span, url, call = enclosing_span(), playback.request_url.get(), calls.running.get()

    def carried(*args: Any, **kwargs: Any) -> Any:
        _thread_parent.set(span)
        playback.request_url.set(url)
        calls.running.set(call)
        return work(*args, **kwargs)

    return carried
