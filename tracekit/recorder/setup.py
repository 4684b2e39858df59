"""Switches recording on and off."""

import os
import threading
from collections.abc import Callable
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor

from tracekit.recorder import frameworks, http_clients, tracing
from tracekit.recorder.faults import describe, report_failed_hook, warn_once
from tracekit.recorder.launch import recorded_project
from tracekit.recorder.patching import Hook, around, hook_on_import, on_undo, undo_all
from tracekit.recorder.playback import playback_url
from tracekit_collectors.core.location import RecorderSettings
from tracekit_replay.core.protocol import KEY_VARIABLE, URL_VARIABLE

_hooks_are_set = threading.Lock()
_was_switched_off = False


def instrument() -> None:
    """Records every supported framework that the program imports, before or after this call."""
    tracing.routes.to_production = True
    set_hooks()


def uninstrument() -> None:
    """Stops recording, delivers the spans that wait, and undoes tracekit's patches.

    Decorated functions then run as if they were plain ones, until `instrument()` is called again. In a
    process that takes part in a replay this does nothing, because real tools would run.
    """
    global _was_switched_off
    _was_switched_off = True
    if not undo_all() and not playback_url():
        warn_once("uninstrument() does nothing in a process that takes part in a replay.")


def instrument_unless_switched_off() -> None:
    """The decorators start recording by themselves, but they do not overrule `uninstrument()`."""
    if not _was_switched_off or playback_url():
        instrument()


def set_hooks(is_worker: bool = False) -> None:
    """Sets the patches, unless they are set. A failure is a warning, and leaves the program unpatched."""
    if not _hooks_are_set.acquire(blocking=False):
        return
    on_undo(_hooks_are_set.release)
    on_undo(_note_switched_off)
    takes_part_in_replay = is_worker or bool(playback_url())
    if takes_part_in_replay:
        os.environ.pop("OTEL_SDK_DISABLED", None)
    tracing.routes.for_trial = _join_trial
    try:
        tracing.install(recorded_project(), delivers_at_exit=not is_worker)
        hook_on_import({"multiprocessing.spawn": _follow_spawned_children, **http_clients.HOOKS})
        frameworks.watch_imports()
        if takes_part_in_replay or os.environ.get(KEY_VARIABLE):
            _require_packages_for_trials()
        if takes_part_in_replay:
            from tracekit.recorder import trials

            trials.prepare()
            if not is_worker:
                trials.declare_tools_at_exit()
        settings = RecorderSettings.read(recorded_project())
        if settings.intercept or settings.agent:
            from tracekit.recorder import intercept

            intercept.watch(settings.intercept, None if playback_url() else settings.agent)
    except Exception as error:
        report_failed_hook("setup", f"Recording could not be set up: {describe(error)}")
        undo_all()


def _require_packages_for_trials() -> None:
    """An ImportError in the middle of a trial would pass for the agent's own crash."""
    if not all(map(find_spec, ("pydantic", "time_machine"))):
        report_failed_hook(
            "install", "A replay needs the whole of tracekit here, and not tracekit-recorder alone."
        )


def _join_trial(url: str) -> SpanProcessor:
    """A pool's process may come to its first trial long after recording was switched on."""
    from tracekit.recorder import trials

    trials.prepare()
    return trials.span_processor(url)


def _note_switched_off() -> None:
    global _was_switched_off
    _was_switched_off, tracing.routes.to_production = True, False


def _follow_spawned_children(spawn: ModuleType) -> None:
    """A child that multiprocessing spawns skips the main block, where `instrument()` is often called."""

    @around(spawn, "get_preparation_data")
    def preparation_data(original: Hook, name: str) -> dict[str, Any]:
        return {**original(name), "tracekit": _StartsRecording() if tracing.routes.to_production else None}


class _StartsRecording:
    """Starts recording in the process that unpickles it."""

    def __reduce__(self) -> tuple[Callable[[str | None], None], tuple[str | None]]:
        return _start_in_child, (playback_url(),)


def _start_in_child(url: str | None) -> None:
    if url:
        os.environ[URL_VARIABLE] = url
    instrument()
