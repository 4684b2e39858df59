"""What `tracekit doctor` finds. It imports the agent as a trial does, in a process of its own."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from importlib import import_module, metadata

from tracekit.recorder import frameworks
from tracekit.recorder.faults import describe, failed_hooks, logger, report_failed_hook
from tracekit.recorder.own_code import intercept_entries, named_by_agent
from tracekit.recorder.playback import NO_TRIAL, ReplayRefused
from tracekit_collectors.core.errors import TracekitError
from tracekit_replay.core.protocol import URL_VARIABLE


@dataclass
class Finding:
    framework: str
    version: str
    used: bool
    """Whether the agent imports it."""
    recorded: bool | None
    played_back: bool | None
    """None for a version that is untested, and that the agent's import did not put to the test."""


@dataclass
class Diagnosis:
    frameworks: list[Finding] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    """The agent's tools that can be played back, as far as its import shows."""
    own_tools: list[str] = field(default_factory=list)
    """Those of them that its source names."""
    builds_tools: bool = False
    """A framework is loaded that will have any further tools played back."""
    intercept_entries: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """What would stop a replay of the agent."""
    warnings: list[str] = field(default_factory=list)


def diagnose(agent: str | None, run: Callable[[list[str]], tuple[int | None, bytes]]) -> Diagnosis:
    """`agent` is "module:function". `run` gives a command's exit code and output."""
    code, output = run([sys.executable, "-m", __name__, *filter(None, [agent])])
    if not output:
        raise TracekitError(f"Importing {agent or 'the frameworks'} ended the process ({code}).")
    found = json.loads(output)
    return Diagnosis([Finding(**finding) for finding in found.pop("frameworks")], **found)


def _examine(agent: str | None) -> Diagnosis:
    from tracekit.recorder.worker.recording import instrument_for_replay
    from tracekit.recorder.worker.target import Target

    diagnosis, recording = Diagnosis(), instrument_for_replay(lambda payload, signal: None)
    os.environ[URL_VARIABLE] = NO_TRIAL  # a tool that the import calls must not run
    try:
        if agent:
            Target(agent)
        recording.finish_setup()
    except ReplayRefused as refusal:
        diagnosis.problems += list(failed_hooks.values()) or [str(refusal)]
    except (Exception, SystemExit) as error:
        diagnosis.problems.append(f"{agent} cannot be loaded: {describe(error)}")
    del os.environ[URL_VARIABLE]
    diagnosis.tools, diagnosis.builds_tools = recording.intercepted_tools(), recording.builds_tools()
    diagnosis.intercept_entries, diagnosis.own_tools = intercept_entries(), named_by_agent(diagnosis.tools)
    used = list(frameworks.active)
    for framework in frameworks.FRAMEWORKS:
        if version := _installed_version(framework):
            recorded, played_back = _support(framework, version, may_import=not agent)
            diagnosis.frameworks.append(
                Finding(framework.title, version, framework in used, recorded, played_back)
            )
    diagnosis.warnings = [reason for reason in failed_hooks.values() if reason not in diagnosis.problems]
    return diagnosis


def _installed_version(framework: frameworks.Framework) -> str | None:
    return next((found.version for found in metadata.distributions(name=framework.distribution)), None)


def _support(
    framework: frameworks.Framework, version: str, may_import: bool
) -> tuple[bool | None, bool | None]:
    """Whether it is recorded, and played back. An import takes a second, so it is the last resort."""
    if framework not in frameworks.active:
        if frameworks.lacks_extra(framework):
            return False, False
        if f"{version}.".startswith(f"{framework.tested}."):
            return True, True
        if not may_import:
            return None, None
        try:
            import_module(framework.package)
        except Exception as error:
            report_failed_hook(framework.title, f"{framework.title} cannot be imported: {describe(error)}")
    return (
        framework in frameworks.recorded,
        framework in frameworks.active and framework.title not in failed_hooks,
    )


if __name__ == "__main__":
    logger.disabled = True
    with os.fdopen(os.dup(1), "w") as report:
        os.dup2(2, 1)  # whatever the agent prints
        json.dump(asdict(_examine(next(iter(sys.argv[1:]), None))), report)
    os._exit(0)  # the agent's import may have left threads running
