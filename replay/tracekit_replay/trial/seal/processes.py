"""The engine's hold on a sealed process, and on the trial that it is working for."""

import contextlib
import json
import select
import socket
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

import psutil

from tracekit_replay.trial.seal import labels
from tracekit_replay.trial.seal.call_sites import CallSite


@dataclass(frozen=True)
class Attempt:
    """Something that a trial tried, and that the seal did not let through."""

    target: str
    remedy: str
    site: CallSite | None


@dataclass(eq=False)
class SealedTrial:
    """What the seal knows of one trial, or of the agent's import."""

    key: str = ""
    has_allow: bool = False
    """The project lists something that the trial may reach."""
    live_tools: int = 0
    """How many tools are really running. While one is, the trial reaches whatever it asks for."""
    tools_without_allow: int = 0
    """How many tools are being tried that only their names show to be reads. `allow` is not for them."""
    has_reached_out: bool = False
    """The trial's process may hold a connection or a file that is really outside."""
    blocked: dict[str, Attempt] = field(default_factory=dict)
    """By the line for tracekit.toml that would let it through."""
    refusals: int = 0
    """How often something was blocked, repeats included."""
    wrote_files: bool = False
    workspace: str | None = None
    """The folder that a coding agent works in. Its files are real, until the engine removes them."""
    namespaces: list[int] = field(default_factory=list)
    """They keep a command's files from one turn to the next."""

    def may_reach(self, is_listed: bool) -> bool:
        """Decides about something outside, given whether `allow` lists it."""
        may = not self.tools_without_allow and (is_listed or self.live_tools > 0)
        self.has_reached_out |= may
        return may


@dataclass(eq=False)
class SealedProcess:
    """A process with all that it starts. A worker that cannot fork serves one trial after another."""

    label: int
    trial: SealedTrial
    parent: "SealedProcess | None" = None
    """The worker that this is a fork of, whose servers it may use."""
    pid: int = 0
    line: socket.socket | None = None
    """On which the launcher sends the exit code. A fork has none."""
    servers: set[int | str] = field(default_factory=set)
    """The inodes of the sockets on which it listens, and the paths of its Unix sockets."""
    own_ports: set[tuple[str, int]] = field(default_factory=set)
    """By protocol: the ports that are known to lead to those servers."""

    def work_for(self, trial: SealedTrial) -> None:
        trial.has_reached_out |= self.trial.has_reached_out
        self.trial = trial

    def with_parent(self) -> Iterator["SealedProcess"]:
        yield self
        if self.parent:
            yield self.parent

    def wait(self, seconds: float) -> int | None:
        """Gives the exit code, or None if the time runs out."""
        assert self.line
        poller = select.poll()
        poller.register(self.line, select.POLLIN)
        if not poller.poll(seconds * 1000):
            return None
        with contextlib.suppress(OSError, ValueError):
            return int(json.loads(self.line.recv(64)))
        return -9  # The launcher has ended, and has killed the process.

    def kill(self) -> None:
        if sys.platform != "linux" and self.pid:  # Only Linux has labels.
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(self.pid).children(recursive=True):
                    child.kill()
        labels.end(self.pid, (self.label,))
