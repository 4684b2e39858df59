"""Work that an agent leaves running when it answers. Its tool calls still belong to the run."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tracekit.recorder.playback import NO_TRIAL, playback_url

if TYPE_CHECKING:
    from asyncio import Task

GRACE_SECONDS = 2.0

_work: dict[Callable[[], bool], str] = {}
"""For each thread or job of a trial: whether it has ended, and the trial's URL."""


def note(has_ended: Callable[[], bool]) -> None:
    if (url := playback_url()) and url != NO_TRIAL:
        _work[has_ended] = url


async def settle(earlier_tasks: "set[Task[Any]]") -> None:
    """Waits, for a short time at most, until what this turn began has ended."""
    import asyncio  # which a program that only records should not pay for

    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        tasks = asyncio.all_tasks() - earlier_tasks - {asyncio.current_task()}
        if all(map(_is_a_librarys, tasks)) and not is_busy():
            return
        await asyncio.sleep(0.005)


def is_busy() -> bool:
    """Whether a thread or a pool still works for this turn."""
    for has_ended in list(_work):
        if has_ended():
            _work.pop(has_ended, None)
    return playback_url() in list(_work.values())


def _is_a_librarys(task: "Task[Any]") -> bool:
    """Such as one that keeps a connection alive, and never ends."""
    filename = getattr(getattr(task.get_coro(), "cr_code", None), "co_filename", "site-packages")
    return "site-packages" in filename and "/tracekit/" not in filename.rpartition("site-packages")[2]
