"""What `tracekit doctor` finds, in a process of its own, since the hooks cannot be taken off again."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from importlib import import_module, metadata
from pathlib import Path

from tracekit.recorder import frameworks, misfits
from tracekit.recorder.faults import describe, logger
from tracekit.recorder.playback import ReplayRefused
from tracekit_collectors.errors import TracekitError


@dataclass
class Finding:
    framework: str
    version: str
    used: bool
    """Whether the agent imports it."""
    recorded: bool
    played_back: bool


@dataclass
class Diagnosis:
    frameworks: list[Finding] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    """The agent's tools that can be played back, as far as its import shows."""
    builds_tools: bool = False
    """A framework is loaded that will have any further tools played back."""
    problems: list[str] = field(default_factory=list)
    """What would stop a replay of the agent."""
    warnings: list[str] = field(default_factory=list)


def diagnose(root: Path, agent: str | None) -> Diagnosis:
    """`agent` is "module:function"."""
    command = [sys.executable, "-m", __name__, *filter(None, [agent])]
    process = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if not process.stdout:
        raise TracekitError(
            f"Importing {agent or 'the frameworks'} ended the process ({process.returncode})."
        )
    found = json.loads(process.stdout)
    return Diagnosis([Finding(**finding) for finding in found.pop("frameworks")], **found)


def _examine(agent: str | None) -> Diagnosis:
    from tracekit.recorder.setup import instrument_for_replay
    from tracekit.recorder.worker.target import Target

    diagnosis, recording = Diagnosis(), instrument_for_replay(lambda payload, signal: None)
    try:
        if agent:
            Target(agent)
        recording.finish_setup()
    except ReplayRefused:
        diagnosis.problems += misfits.reasons.values()
    except (Exception, SystemExit) as error:
        diagnosis.problems.append(f"{agent} cannot be imported: {describe(error)}")
    diagnosis.tools, diagnosis.builds_tools = recording.intercepted_tools(), bool(recording.tool_frameworks())
    used = list(frameworks.active)
    for framework in frameworks.FRAMEWORKS:
        if version := _installed_version(framework):
            diagnosis.frameworks.append(_try(framework, version, framework in used))
    diagnosis.warnings = [reason for reason in misfits.reasons.values() if reason not in diagnosis.problems]
    return diagnosis


def _installed_version(framework: frameworks.Framework) -> str | None:
    return next((found.version for found in metadata.distributions(name=framework.distribution)), None)


def _try(framework: frameworks.Framework, version: str, used: bool) -> Finding:
    try:
        import_module(framework.package)
    except Exception as error:
        misfits.report(framework.title, f"{framework.title} cannot be imported: {describe(error)}")
    fits = framework in frameworks.active and framework.title not in misfits.reasons
    return Finding(framework.title, version, used, framework in frameworks.recorded, fits)


if __name__ == "__main__":
    logger.disabled = True
    with os.fdopen(os.dup(1), "w") as report:
        os.dup2(2, 1)  # whatever the agent prints
        json.dump(asdict(_examine(next(iter(sys.argv[1:]), None))), report)
    os._exit(0)  # the agent's import may have left threads running
