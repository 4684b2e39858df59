"""Starting, resetting and stopping the application under test, with the user's own commands."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tracekit_replay.runner.agent import Outage, kill_group
from tracekit_replay.state.findings import poll
from tracekit_replay.state.settings import StateSettings

GRACE_SECONDS = 5
SHOWN_BYTES = 2000


class _Command:
    """A shell command in a process group of its own, so that whatever it starts can be ended with it."""

    def __init__(self, line: str, folder: Path) -> None:
        # A file and no pipe: a server that the command leaves running would hold a pipe open.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            line,
            shell=True,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def last_words(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), SHOWN_BYTES, max(0, size - SHOWN_BYTES))
        # The first line may be cut, and half a secret would not be masked.
        lines = tail.decode(errors="replace").strip().splitlines()[size > SHOWN_BYTES :]
        return ": " + " / ".join(line.strip() for line in lines[-3:]) if lines else ""

    def fault(self, seconds: float) -> str | None:
        try:
            code = self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            return f"did not finish within {seconds:g} s{self.last_words()}"
        return f"exited with {code}{self.last_words()}" if code else None

    def close(self) -> None:
        self._output.close()

    def end(self) -> None:
        try:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGTERM)
                poll(self._still_running, time.monotonic() + GRACE_SECONDS)
        finally:
            kill_group(self.process.pid)
            self.process.wait()

    def _still_running(self) -> str:
        """Raises ProcessLookupError once the shell and all its children have ended."""
        self.process.poll()
        os.killpg(self.process.pid, 0)
        return "running"


class Application:
    def __init__(
        self,
        settings: StateSettings,
        folder: Path,
        hide: Callable[[str], str],
        url_fault: Callable[[], str | None] | None,
    ) -> None:
        self._settings, self._folder, self._hide, self._url_fault = settings, folder, hide, url_fault
        self._server: _Command | None = None
        self._running: set[_Command] = set()

    def start(self) -> None:
        if self._settings.start:
            self._server = _Command(self._settings.start, self._folder)
        if fault := poll(self._not_ready, time.monotonic() + self._settings.timeout):
            raise self._outage(f"was not ready after {self._settings.timeout:g} s: {fault}")
        self._require_alive()

    def reset(self) -> None:
        if self._settings.reset and (fault := self._run(self._settings.reset)):
            raise self._outage(f"could not be reset: `reset` {fault}")
        self._require_alive()

    def stop(self) -> str | None:
        """Gives what went wrong, if anything."""
        server, self._server = self._server, None
        try:
            for command in list(self._running):
                command.end()
            fault = self._settings.stop and self._run(self._settings.stop)
            return self._hide(f"`stop` {fault}") if fault else None
        finally:
            if server:
                server.end()
                server.close()

    def _not_ready(self) -> str | None:
        self._require_alive()
        if self._settings.ready:
            fault = self._run(self._settings.ready)
            return fault and f"`ready` {fault}"
        if self._url_fault:
            return self._url_fault()
        if self._server and self._server.process.poll() is None:
            return "`start` is still running. If it is a server, add `ready` or `url` to [state]"
        return None

    def _require_alive(self) -> None:
        if self._server and self._server.process.poll():
            raise self._outage(f"is not running: `start` {self._server.fault(0)}")

    def _run(self, line: str) -> str | None:
        with contextlib.closing(_Command(line, self._folder)) as command:
            self._running.add(command)
            try:
                return command.fault(self._settings.timeout)
            finally:
                self._running.discard(command)
                if command.process.poll() is None:
                    command.end()

    def _outage(self, problem: str) -> Outage:
        return Outage(self._hide(f"The test environment {problem.rstrip('.')}."))
