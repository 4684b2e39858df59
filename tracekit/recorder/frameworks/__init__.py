"""The supported frameworks. Each has one file here, loaded when the program imports that framework.

A file has three functions. `intercept()` hooks the framework's tool calls, to record them whole and to play
them back. `record()` switches its spans on. `prepare_trials()` sets the hooks that only a trial needs, and is
never called in a program that only records. They change things only through `patching`, so that
`uninstrument()` can undo them.
"""

import functools
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from tracekit.recorder import model_spans
from tracekit.recorder.faults import describe, failed_hooks, report_failed_hook
from tracekit.recorder.patching import hook_on_import, on_undo
from tracekit.recorder.tracing import OwnTracers


@dataclass(frozen=True)
class Framework:
    title: str
    file: str
    landmark: str
    """A module inside the package, which tells the package from a program's own of the same name."""
    distribution: str
    tested: str
    """The release, as major.minor, that the hooks are tested on."""
    extra: str | None = None
    """The extra that installs its OpenInference instrumentor, which is named like its file."""
    runs_tools: bool = True

    @property
    def package(self) -> str:
        return self.landmark.rpartition(".")[0]

    def missing_extra(self) -> str | None:
        """Says what to install, if its instrumentor is not there."""
        if not self.extra or find_spec(f"openinference.instrumentation.{self.file}"):
            return None
        instrumentor = f"openinference-instrumentation-{self.file.replace('_', '-')}"
        return f"{self.title} is not recorded until you run: pip install {instrumentor}"


FRAMEWORKS = (
    Framework("LangChain, LangGraph", "langchain", "langchain_core.runnables", "langchain-core", "1.9"),
    Framework("Pydantic AI", "pydantic_ai", "pydantic_ai.models", "pydantic-ai-slim", "2.85"),
    Framework("OpenAI Agents", "openai_agents", "agents.run_context", "openai-agents", "0.30"),
    Framework("Strands", "strands", "strands.event_loop", "strands-agents", "1.72"),
    Framework("Google ADK", "google_adk", "google.adk.agents", "google-adk", "2.17"),
    Framework("smolagents", "smolagents", "smolagents.agents", "smolagents", "1.26", extra="smolagents"),
    Framework(
        "LlamaIndex", "llama_index", "llama_index.core.tools", "llama-index-core", "0.14", extra="llamaindex"
    ),
    Framework("CrewAI", "crewai", "crewai.tools", "crewai", "1.15", extra="crewai"),
    Framework(
        "Microsoft Agent Framework",
        "agent_framework",
        "agent_framework._tools",
        "agent-framework-core",
        "1.26",
    ),
    Framework("MCP clients", "mcp", "mcp.client", "mcp", "2.3"),
    Framework("openai SDK", "openai_sdk", "openai._base_client", "openai", "3.77", runs_tools=False),
    Framework(
        "anthropic SDK", "anthropic_sdk", "anthropic._base_client", "anthropic", "2.25", runs_tools=False
    ),
)

active: list[Framework] = []
recorded: list[Framework] = []
warm_ups: list[Callable[[], object]] = []
"""What a first model call would import or build, which a worker does once instead of in each trial."""


def watch_imports() -> None:
    hook_on_import({each.package: functools.partial(_activate, each) for each in FRAMEWORKS})
    on_undo(active.clear)
    on_undo(recorded.clear)


def prepare_trials() -> None:
    """Covers the frameworks that the program has imported, and those that it imports later."""
    hook_on_import({each.package: functools.partial(_prepare_trials, each) for each in FRAMEWORKS})


def _prepare_trials(framework: Framework, _: ModuleType) -> None:
    if framework in active and framework.title not in failed_hooks:
        _attempt(framework, "prepare_trials", "played back")


def _activate(framework: Framework, package: ModuleType) -> None:
    if not hasattr(package, "__path__") or not find_spec(framework.landmark):
        return
    active.append(framework)
    if lacks_extra(framework):
        return
    _attempt(framework, "intercept", "played back")
    if _attempt(framework, "record", "recorded"):
        recorded.append(framework)


def any_runs_tools(modules: set[str]) -> bool:
    """Whether one of these belongs to an installed framework that runs tools itself."""
    from importlib.metadata import distributions

    return any(
        framework.runs_tools
        and any(f"{module}.".startswith(f"{framework.package}.") for module in modules)
        and any(distributions(name=framework.distribution))
        for framework in FRAMEWORKS
    )


def lacks_extra(framework: Framework) -> bool:
    """Reports it, if so."""
    if remedy := framework.missing_extra():
        report_failed_hook(framework.title, remedy)
    return bool(remedy)


def _attempt(framework: Framework, step: str, outcome: str) -> bool:
    try:
        getattr(import_module(f"{__name__}.{framework.file}"), step)()
    except Exception as error:
        if step == "record" and not framework.runs_tools:
            model_spans.unrecorded_sdks.add(framework.package)
            return True
        report_failed_hook(
            framework.title,
            f"This version of {framework.title} cannot be {outcome} ({describe(error)}). "
            f"Upgrade tracekit, or install {framework.distribution} {framework.tested}.",
        )
        return False
    return True


def start_instrumentor(instrumentor: Any, **options: Any) -> bool:
    """Returns False if the program has started it. If the program does so later, its settings win."""
    if instrumentor.is_instrumented_by_opentelemetry or _is_starting(instrumentor):
        return False
    instrumentor.instrument(tracer_provider=OwnTracers(), skip_dep_check=True, **options)

    def hand_over(**programs_options: Any) -> Any:
        del instrumentor.instrument
        instrumentor.uninstrument()
        return instrumentor.instrument(**programs_options)

    def stop() -> None:
        if is_ours(instrumentor):
            del instrumentor.instrument
            instrumentor.uninstrument()

    instrumentor.instrument = hand_over
    on_undo(stop)
    return True


def is_ours(instrumentor: Any) -> bool:
    """Whether it still runs as `start_instrumentor` started it."""
    return "instrument" in vars(instrumentor)


def _is_starting(instrumentor: Any) -> bool:
    """Whether it was the program's own call of `instrument()` that imported the framework."""
    starts = [frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "_instrument"]
    return any(frame.f_locals.get("self") is instrumentor for frame in starts)


def preload(*modules: str) -> None:
    warm_ups.extend(functools.partial(import_module, name) for name in modules)


def warm_up() -> None:
    for work in warm_ups:
        with suppress(Exception):  # what there is to load depends on the versions, and only time is at stake
            work()
