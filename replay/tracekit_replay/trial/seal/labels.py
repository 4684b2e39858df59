"""Marks each process with the trial that it belongs to.

The label is the soft limit on file locks. Linux has ignored that limit since 2.4.25, and every child
inherits it, even a daemon that has left its session and lost its parent.
"""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Container

LABELS_PER_RUN = 2**30
_RLIMIT_LOCKS = 10


def new_range() -> range:
    """Labels for one run, which no other run on the machine has."""
    first = (int.from_bytes(os.urandom(4)) + 1) * LABELS_PER_RUN
    return range(first, first + LABELS_PER_RUN)


def put(pid: int, label: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(
            OSError
        ):  # The process is gone, or the kernel is only an imitation of Linux.
            resource.prlimit(pid, _RLIMIT_LOCKS, (label, resource.RLIM_INFINITY))


def read(pid: int) -> int:
    """Works for a thread's id too. It is negative for a process that has no label or is not ours."""
    try:
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0] if sys.platform == "linux" else -1
    except OSError:
        return -1


def end(leader: int | None, labels: Container[int]) -> None:
    """Kills the leader's process group, and every process that has one of these labels."""
    if leader:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
    killed: set[int] = set()
    # A process may start another between the listing and its own end.
    while found := {pid for pid in _all_pids() if read(pid) in labels} - killed:
        killed |= found
        for pid in found:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if found == {leader}:  # It was killed before the listing.
            return


def _all_pids() -> list[int]:
    names = os.listdir("/proc") if sys.platform == "linux" else []  # noqa: PTH208 - Paths cost 5 times more.
    return [int(name) for name in names if name.isdigit()]
