"""The supported frameworks. Each has one file here, loaded when the program imports that framework.

A file has `intercept()`, which sets the hooks for playback, and `record()`, which switches spans on.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from tracekit.recorder import playback
from tracekit.recorder.faults import describe, warn_once


@dataclass(frozen=True)
class Framework:
    title: str
    file: str
    package: str
    distribution: str
    landmark: str
    """A module inside the package, which tells it from a program's own package of that name."""
    instrumentor: str | None = None
    """The OpenInference instrumentor, as "module:Class", where the framework makes no spans itself."""
    extra: str | None = None
    runs_tools: bool = True

    @property
    def missing_extra(self) -> str | None:
        if self.extra and self.instrumentor and not find_spec(self._instrumentor_module):
            return self.extra
        return None

    @property
    def _instrumentor_module(self) -> str:
        return f"openinference.instrumentation.{(self.instrumentor or '').partition(':')[0]}"

    def instrumentor_instance(self) -> Any:
        return getattr(
            import_module(self._instrumentor_module), (self.instrumentor or "").partition(":")[2]
        )()


FRAMEWORKS = (
    Framework(
        "LangChain, LangGraph", "langchain", "langchain_core", "langchain-core", "runnables",
        "langchain:LangChainInstrumentor",
    ),
    Framework(
        "openai SDK", "openai_sdk", "openai", "openai", "_base_client", "openai:OpenAIInstrumentor",
        runs_tools=False,
    ),
)  # fmt: skip

active: list[Framework] = []
misfits: list[str] = []
preloads: list[Callable[[], object]] = []
"""What a first model call would import, which a worker does once instead of in each trial."""


def when_imported(name: str, hook: Callable[[ModuleType], None]) -> None:
    register_post_import_hook(hook, name)


def watch_imports() -> None:
    for framework in FRAMEWORKS:
        when_imported(framework.package, functools.partial(_activate, framework))


def _activate(framework: Framework, package: ModuleType) -> None:
    if not hasattr(package, "__path__") or not find_spec(f"{framework.package}.{framework.landmark}"):
        return
    active.append(framework)
    if extra := framework.missing_extra:
        report_misfit(f"{framework.title} is not recorded. Install tracekit with its `{extra}` extra.")
        return
    _attempt(framework, "played back", lambda: _file(framework).intercept())
    _attempt(framework, "recorded", lambda: _file(framework).record(framework))


def _file(framework: Framework) -> Any:
    return import_module(f"{__name__}.{framework.file}")


def _attempt(framework: Framework, outcome: str, step: Callable[[], None]) -> None:
    try:
        step()
    except Exception as error:
        report_misfit(
            f"this version of {framework.title} cannot be {outcome} ({describe(error)}). "
            f"Upgrade tracekit, or install the version of {framework.distribution} in its support table."
        )


def start_instrumentor(framework: Framework, **options: Any) -> bool:
    """False if the program has started it. If the program does so later, its settings replace ours."""
    instrumentor = framework.instrumentor_instance()
    if instrumentor.is_instrumented_by_opentelemetry:
        return False
    instrumentor.instrument(skip_dep_check=True, **options)

    def hand_over(**programs_options: Any) -> Any:
        del instrumentor.instrument
        instrumentor.uninstrument()
        return instrumentor.instrument(**programs_options)

    instrumentor.instrument = hand_over
    return True


def report_misfit(reason: str) -> None:
    """A warning while recording. In a trial, the end of the run."""
    misfits.append(reason)
    if playback.playback_url():
        refuse_misfits()
    warn_once(reason)


def refuse_misfits() -> None:
    if misfits:
        playback.refuse(" ".join(misfits))


def preload() -> None:
    for load in preloads:
        load()
