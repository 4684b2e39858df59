"""Starts an agent's processes inside the seal, with the strongest guard that the machine offers."""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from tracekit_collectors.core.errors import Inconclusive, TracekitError
from tracekit_replay.core.overlay import LAYOUT_VARIABLE, Layout, View, holds_databases
from tracekit_replay.core.protocol import GUARD_VARIABLE
from tracekit_replay.core.records import Block, Guard
from tracekit_replay.trial.seal import labels, launcher, syscalls
from tracekit_replay.trial.seal.allow import Allow
from tracekit_replay.trial.seal.blocks import BlockLog
from tracekit_replay.trial.seal.connection import ModelGateway
from tracekit_replay.trial.seal.files import FileRules
from tracekit_replay.trial.seal.layout import plan_views, view_of
from tracekit_replay.trial.seal.names import RESOLVER_OPTIONS
from tracekit_replay.trial.seal.network import NetworkRules
from tracekit_replay.trial.seal.processes import SealedProcess, SealedTrial
from tracekit_replay.trial.seal.questions import stop_asking
from tracekit_replay.trial.seal.supervisor import Supervisor

_SECONDS_TO_END, _SECONDS_TO_PROBE = 5, 60
# Python's -S keeps the environment's start-up hooks, which may start threads, out of the launcher.
_RUN_LAUNCHER = f"import sys; sys.path.append(sys.argv.pop()); import {launcher.__name__} as it; it.main()"


class Seal:
    """One for each run. Closing it ends every process that the agent started."""

    def __init__(
        self,
        root: Path,
        gateway: ModelGateway,
        allow: Sequence[str] = (),
        *,
        live_tools_write: bool = False,
        is_open: bool = False,
        allow_unsealed: bool = False,
    ) -> None:
        """An open seal blocks nothing, and only leads model calls to the gateway."""
        self._root, self._is_open = root.resolve(), is_open
        self._allow, self._has_allow = Allow(allow, self._root), bool(allow)
        self._labels = labels.new_range()
        self._next_label = itertools.count(self._labels.start)
        self._processes: dict[int, SealedProcess] = {}
        self._sending = threading.Lock()
        self.agent_import = SealedTrial()
        with contextlib.ExitStack() as resources:
            self.scratch = Path(tempfile.mkdtemp(prefix="tracekit-")).resolve()
            resources.callback(shutil.rmtree, self.scratch, ignore_errors=True)
            self.workspaces = self.scratch / "workspaces"
            for name in ("overlay", "tmp", "workspaces"):
                (self.scratch / name).mkdir()
            self._log = resources.enter_context(contextlib.closing(BlockLog(self._root)))
            self._network = NetworkRules(self._allow, gateway, self._log, is_open)
            resources.callback(self._network.close)
            self._views: dict[str, View] = {}
            files = FileRules(self._root, self._allow, self._views, self.scratch, self._log)
            self._supervisor = Supervisor(
                self._processes, self._labels, self._network, files, self._log, is_open, allow_unsealed
            )
            self._start_launcher(resources)
            # A live tool's writes must be real, and a process cannot see two versions of its files.
            self._probe(wants_overlay=not (is_open or live_tools_write))
            if not self._filter:
                server = socket.create_server(str(self.scratch / "guard"), family=socket.AF_UNIX, backlog=128)
                threading.Thread(target=self._supervisor.hear_python, args=(server,), daemon=True).start()
                resources.callback(stop_asking, self.scratch / "guard")
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    @property
    def guard(self) -> Guard:
        if self._is_open:
            return "none"
        return "overlay" if self._layout else "seal" if self._filter else "python"

    @property
    def is_in_kernel(self) -> bool:
        return bool(self._filter)

    def admit(self, port: int) -> None:
        """Lets trials reach one of tracekit's own servers on 127.0.0.1."""
        self._network.engine_ports.add(port)

    @contextlib.contextmanager
    def trial(self, key: str) -> Iterator[SealedTrial]:
        trial = SealedTrial(key, self._has_allow)
        try:
            yield trial
        finally:
            _release(trial)

    def blocks(self, trial: SealedTrial) -> list[Block]:
        """Includes those of the import, which every trial has to live with."""
        return self._log.blocks(self.agent_import, trial)

    def start(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        descriptors: Sequence[int],
        trial: SealedTrial,
        folder: str | None = None,
        is_worker: bool = False,
    ) -> SealedProcess:
        """Runs the command, by default in the project's folder. `descriptors` become its 0, 1, 2, …."""
        process = self._register(trial)
        request = self._request(process, None if trial.namespaces else self._layout)
        request["command"], request["forks"] = list(command), is_worker
        request["joins"] = bool(trial.namespaces)
        request["folder"] = folder or request["folder"]
        request["environment"] = {**environment, **self._variables(is_worker)}
        started = self._launch(process, request, [*descriptors, *trial.namespaces])
        if "error" in started:
            self.end(process)
            raise TracekitError(f"{command[0]} could not be started inside the seal: {started['error']}")
        return process

    def adopt(self, pid: int, worker: SealedProcess, trial: SealedTrial) -> SealedProcess:
        """Takes a fork of `worker` as the process of this trial."""
        process = self._register(trial, worker)
        process.pid = pid
        labels.put(pid, process.label)
        return process

    def can_serve_again(self, worker: SealedProcess) -> bool:
        """Tells whether a worker's files are as its import left them."""
        return not (self._layout and (worker.trial.wrote_files or holds_databases(worker.pid)))

    def end(self, process: SealedProcess) -> None:
        process.kill()
        self._processes.pop(process.label, None)
        if process.line:
            process.line.close()

    def _start_launcher(self, resources: contextlib.ExitStack) -> None:
        self._launcher, far_end = socket.socketpair()
        with far_end:
            arguments = (far_end.fileno(), self._labels.start, Path(__file__).parents[3])
            process = subprocess.Popen(
                [sys.executable, "-SPc", _RUN_LAUNCHER, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )

        def stop() -> None:
            with self._sending:
                self._launcher.close()
            for each in list(self._processes.values()):
                each.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)

        resources.callback(stop)

    def _probe(self, wants_overlay: bool) -> None:
        """Tries the filter and the overlays out, since no version number tells what a container withholds."""
        self._layout: Layout | None = None
        self._filter, self._nests = b"", False
        if not _kernel_may_seal():
            return
        self._filter = syscalls.filter_program(watches_files=not self._is_open)
        layout = Layout(views=plan_views(self._root, self._allow), mount_point=str(self.scratch / "overlay"))
        layout["views"][str(self.workspaces)] = "real"
        for folder in self._allow.folders:
            with contextlib.suppress(OSError):  # The agent will meet the same error.
                folder.mkdir(parents=True, exist_ok=True)
        # A process that was refused its overlay half way may be unable to show that the filter works.
        found = (wants_overlay and self._try_out(layout)) or self._try_out(None)
        if not found:
            self._filter = b""
        elif "overlay" in found.get("views", {}).values():
            self._views.update(found["views"])
            self._layout, self._nests = {**layout, "views": self._views}, found.get("nests", False)

    def _try_out(self, layout: Layout | None) -> launcher.Started | None:
        process = self._register(SealedTrial())
        found = self._launch(process, self._request(process, layout), ())
        works = "error" not in found and process.wait(_SECONDS_TO_PROBE) == 0
        self.end(process)
        return found if works else None

    def _variables(self, is_worker: bool) -> dict[str, str]:
        variables = {} if self._filter else {GUARD_VARIABLE: str(self.scratch / "guard")}
        if self._filter and not self._is_open:
            variables["RES_OPTIONS"] = RESOLVER_OPTIONS
        if self._layout and is_worker:
            variables[LAYOUT_VARIABLE] = json.dumps(self._layout if self._nests else None)
        if not self._is_open and view_of(str(self.scratch.parent), self._views) == "real":
            variables["TMPDIR"] = str(self.scratch / "tmp")
        return variables

    def _register(self, trial: SealedTrial, parent: SealedProcess | None = None) -> SealedProcess:
        process = SealedProcess(next(self._next_label), trial, parent)
        trial.has_reached_out |= bool(parent and parent.trial.has_reached_out)
        self._processes[process.label] = process
        return process

    def _request(self, process: SealedProcess, layout: Layout | None) -> launcher.Request:
        return launcher.Request(
            command=[],
            folder=str(self._root),
            environment={},
            label=process.label,
            filter=self._filter.hex(),
            layout=layout,
            forks=False,
            joins=False,
        )

    def _launch(
        self, process: SealedProcess, request: launcher.Request, descriptors: Sequence[int]
    ) -> launcher.Started:
        line, far_end = socket.socketpair()
        process.line = line
        try:
            with self._sending, far_end:
                socket.send_fds(self._launcher, [b"."], [far_end.fileno(), *descriptors])
            line.sendall(json.dumps(request).encode() + b"\n")
            # The exit code may follow at once, and is left for `wait` to read.
            size = line.recv(2**16, socket.MSG_PEEK).index(b"\n") + 1
            message, received, *_ = socket.recv_fds(line, size, 3)
        except (OSError, ValueError) as error:
            raise Inconclusive("The process that starts the agent has ended.") from error
        started = json.loads(message)
        if not isinstance(started, dict):
            return launcher.Started(error=f"it ended with {started} before it ran")
        process.pid = started.get("pid", 0)
        for descriptor in received:
            os.set_inheritable(descriptor, False)
        process.trial.namespaces += received[1:]
        for listener in received[:1]:
            threading.Thread(
                target=self._supervisor.hear_kernel, args=(listener, process), daemon=True
            ).start()
        return cast(launcher.Started, started)


def _release(trial: SealedTrial) -> None:
    while trial.namespaces:
        os.close(trial.namespaces.pop())


def _kernel_may_seal() -> bool:
    """Linux 5.9 brought the call that swaps a process's socket."""
    version = tuple(int(part) for part in os.uname().release.split("-")[0].split(".")[:2] if part.isdigit())
    return sys.platform == "linux" and bool(syscalls.numbers()) and version >= (5, 9)
