"""The supported frameworks. Each has one file here, loaded when the program imports that framework.

A file has `intercept()`, which sets the hooks for playback, and `record()`, which switches spans on.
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

from wrapt import register_post_import_hook

from tracekit.recorder import misfits
from tracekit.recorder.faults import describe, warn_once
from tracekit.recorder.withholding import OwnTracers


@dataclass(frozen=True)
class Framework:
    title: str
    file: str
    landmark: str
    """A module inside the package, which tells the package from a program's own of the same name."""
    distribution: str
    extra: str | None = None
    """The extra that installs its OpenInference instrumentor, which is named like its file."""
    runs_tools: bool = True

    @property
    def package(self) -> str:
        return self.landmark.rpartition(".")[0]

    @property
    def missing_extra(self) -> str | None:
        return (
            self.extra if self.extra and not find_spec(f"openinference.instrumentation.{self.file}") else None
        )


FRAMEWORKS = (
    Framework("LangChain, LangGraph", "langchain", "langchain_core.runnables", "langchain-core"),
    Framework("Pydantic AI", "pydantic_ai", "pydantic_ai.models", "pydantic-ai-slim"),
    Framework("OpenAI Agents", "openai_agents", "agents.run_context", "openai-agents"),
    Framework("Strands", "strands", "strands.event_loop", "strands-agents"),
    Framework("Google ADK", "google_adk", "google.adk.agents", "google-adk"),
    Framework("smolagents", "smolagents", "smolagents.agents", "smolagents", extra="smolagents"),
    Framework("LlamaIndex", "llama_index", "llama_index.core.tools", "llama-index-core", extra="llamaindex"),
    Framework("CrewAI", "crewai", "crewai.tools", "crewai", extra="crewai"),
    Framework(
        "Microsoft Agent Framework", "agent_framework", "agent_framework._tools", "agent-framework-core"
    ),
    Framework("MCP clients", "mcp", "mcp.client", "mcp"),
    Framework("openai SDK", "openai_sdk", "openai._base_client", "openai", runs_tools=False),
    Framework("anthropic SDK", "anthropic_sdk", "anthropic._base_client", "anthropic", runs_tools=False),
)

active: list[Framework] = []
recorded: list[Framework] = []
warm_ups: list[Callable[[], object]] = []
"""What a first model call would import or build, which a worker does once instead of in each trial."""


def when_imported(name: str, hook: Callable[[ModuleType], None]) -> None:
    register_post_import_hook(hook, name)


def watch_imports() -> None:
    for framework in FRAMEWORKS:
        when_imported(framework.package, functools.partial(_activate, framework))


def _activate(framework: Framework, package: ModuleType) -> None:
    if not hasattr(package, "__path__") or not find_spec(framework.landmark):
        return
    active.append(framework)
    if extra := framework.missing_extra:
        mend = f"Install tracekit again with its `{extra}` extra, as in `pip install '.[{extra}]'`."
        misfits.report(framework.title, f"{framework.title} is not recorded. {mend}")
        return
    _attempt(framework, "intercept", "played back")
    if _attempt(framework, "record", "recorded"):
        recorded.append(framework)


def _attempt(framework: Framework, step: str, outcome: str) -> bool:
    try:
        getattr(import_module(f"{__name__}.{framework.file}"), step)()
    except Exception as error:
        reason = (
            f"This version of {framework.title} cannot be {outcome} ({describe(error)}). "
            f"Upgrade tracekit, or install the version of {framework.distribution} in its support table."
        )
        if step == "record" and not framework.runs_tools:
            warn_once(reason)  # the tools' spans come from elsewhere, so a trial can still be judged
        else:
            misfits.report(framework.title, reason)
        return False
    return True


def start_instrumentor(instrumentor: Any, **options: Any) -> bool:
    """False if the program has started it. If the program does so later, its settings replace ours."""
    if instrumentor.is_instrumented_by_opentelemetry or _is_starting(instrumentor):
        return False
    instrumentor.instrument(tracer_provider=OwnTracers(), skip_dep_check=True, **options)

    def hand_over(**programs_options: Any) -> Any:
        del instrumentor.instrument
        instrumentor.uninstrument()
        return instrumentor.instrument(**programs_options)

    instrumentor.instrument = hand_over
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
