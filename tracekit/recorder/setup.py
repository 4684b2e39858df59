"""Switches recording on, for production or for a replay worker."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from tracekit.recorder import frameworks, intercept, misfits, offers, parents
from tracekit.recorder.export.production import Production
from tracekit.recorder.export.trials import HeldSpans, Send, Trials
from tracekit.recorder.faults import describe
from tracekit.recorder.launch import ROOT_VARIABLE, bootstrap_environment
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url
from tracekit.recorder.tracing import Tap
from tracekit_collectors.location import project_root, read_settings_file

_trials = Trials()
_once = threading.Lock()


def instrument() -> None:
    """Records every supported framework that the program imports, before or after this call."""
    _trials.records_production = True
    _set_hooks()


@contextmanager
def divert_spans(send: Send) -> Iterator[None]:
    """Spans that begin in the block, in any thread, go to `send` alone when it ends. Tools really run."""
    _set_hooks()
    outer, diverted = _trials.diverted, HeldSpans(send)
    _trials.diverted = diverted
    try:
        yield
    finally:
        _trials.diverted = outer
        diverted.flush()


def _set_hooks() -> None:
    if not _once.acquire(blocking=False):
        return
    if _trials.held or playback_url():
        os.environ.pop("OTEL_SDK_DISABLED", None)
    try:
        production = Production(_root())
        if not _trials.held:
            production.close_at_exit()
        Tap(production, _trials).install(service=_root().name)
        parents.follow_threads()
        frameworks.when_imported("multiprocessing.spawn", _follow_spawned_children)
        frameworks.watch_imports()
        intercept.watch(read_settings_file(_root()).get("intercept", []))
    except Exception as error:
        misfits.report("setup", f"Recording could not be set up: {describe(error)}")


class _StartsRecording:
    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return instrument, ()


def _follow_spawned_children(spawn: ModuleType) -> None:
    """A child that multiprocessing spawns skips the main block, where `instrument()` is often called."""

    @around(spawn, "get_preparation_data")
    def preparation_data(original: Hook, name: str) -> dict[str, Any]:
        return {**original(name), "tracekit": _StartsRecording() if _trials.records_production else None}


@functools.cache
def _root() -> Path:
    return Path(os.environ.get(ROOT_VARIABLE) or project_root())


class Recording:
    """A replay worker's hold on the recorder."""

    def __init__(self, spans: HeldSpans) -> None:
        self._spans = spans

    def finish_setup(self) -> None:
        """After the agent's import. Raises `ReplayRefused` if a hook does not fit."""
        intercept.apply_all()
        frameworks.warm_up()
        misfits.refuse_any()
        offers.known_tools()

    def intercepted_tools(self) -> list[str]:
        """As known so far: an agent may make more tools while it runs."""
        return offers.known_tools()

    def tool_frameworks(self) -> list[str]:
        """The loaded frameworks that run tools themselves."""
        return [framework.title for framework in frameworks.active if framework.runs_tools]

    def flush(self) -> None:
        """Raises unless every span was handed to `send`."""
        self._spans.flush()


def instrument_for_replay(send: Send) -> Recording:
    """Before the agent is imported. Spans go to `send` alone, on flush, and no thread is started."""
    _trials.held = HeldSpans(send)
    os.register_at_fork(after_in_child=_trials.held.note_fork)
    os.environ.update(bootstrap_environment(_root()))
    instrument()
    return Recording(_trials.held)
