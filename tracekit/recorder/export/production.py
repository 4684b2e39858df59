"""Batches spans in a thread of its own, and delivers what is left however the process ends."""

import atexit
import os
import resource
import signal
import threading
from collections import deque
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from tracekit.recorder.export.encoding import Destination, encode
from tracekit.recorder.faults import describe, failed_hooks, warn_once
from tracekit.recorder.launch import PROGRAM_VARIABLE
from tracekit.recorder.patching import Hook, around, on_undo

BATCH_SPANS = 512
BATCH_SECONDS = 1.0
MAX_QUEUED_SPANS = 8192
_CLOSING_SECONDS = 10.0
_UNKNOWN_PROCESSORS = (object(), object())
"""If the SDK no longer shows a provider's processors, some are taken to be the program's."""


class _Flusher(SpanProcessor):
    def __init__(self, production: "Production") -> None:
        self._production = production

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return self._production.flush()

    def shutdown(self) -> None:
        self._production.flush()


class Production:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._destination: Destination | None = None
        self._opened = False
        self._flusher = _Flusher(self)
        self._joined: WeakKeyDictionary[SpanProcessor, tuple[object, bool]] = WeakKeyDictionary()
        """Each provider's processors as they were last seen, and whether any of them is the program's."""
        self._needs_exit_hook = False
        self._has_new_exporters = False
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._queue: deque[ReadableSpan] = deque()
        self._writing = threading.RLock()
        self._writers: list[int] = []
        self._due = threading.Event()
        self._thread: threading.Thread | None = None
        self._closed = False
        self._dropped = 0

    def join(self, processors: Any) -> None:
        """Has a provider's `force_flush` and `shutdown` write our spans too."""
        if processors not in self._joined:
            self._joined[processors] = None, False
            processors.add_span_processor(self._flusher)
        if not self._opened:  # as late as this, so that a program may first load its .env
            self._opened = True
            self._open()

    def shares(self, processors: Any) -> bool:
        """Whether the program has processors of its own on this provider."""
        members = getattr(processors, "_span_processors", _UNKNOWN_PROCESSORS)
        if len(members) == 1:
            return False
        seen, is_shared = self._joined[processors]
        if seen is not members:
            is_shared = not all(isinstance(member, _Flusher) for member in members)
            self._joined[processors] = members, is_shared
            self._has_new_exporters |= is_shared
        return is_shared

    def _open(self) -> None:
        try:
            from tracekit.recorder.export.destinations import open_destination

            self._destination = open_destination(self._root)
        except Exception as error:
            warn_once(f"nothing is recorded: {error}")

    def on_end(self, span: ReadableSpan) -> None:
        if not self._destination:
            return
        self._queue.append(span)
        if self._thread is None and not self._closed:
            self._start_thread()
        if self._closed or len(self._queue) > MAX_QUEUED_SPANS:
            self._write_queue()  # waits for the local disk, never for a collector
        elif len(self._queue) == BATCH_SPANS:
            self._due.set()

    def _start_thread(self) -> None:
        if self._needs_exit_hook:  # only now is there something to lose
            self._needs_exit_hook = False
            around(os, "_exit")(self._exit)
        self._thread = threading.Thread(target=self._work, name="tracekit-batches", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # the interpreter is shutting down
            self._closed = True

    def _work(self) -> None:
        while not self._closed:
            self._due.wait(BATCH_SECONDS)
            self._due.clear()
            self._write_queue()

    def _write_queue(self) -> None:
        self._writers.append(thread := threading.get_ident())
        try:
            self._write_in_turn()
        finally:
            self._writers.remove(thread)

    def _write_in_turn(self) -> None:
        with self._writing:
            spans = [self._queue.popleft() for _ in range(len(self._queue))]
            unwritten = len(spans)
            try:
                for batch in encode(spans):
                    assert self._destination
                    if self._has_new_exporters:
                        self._has_new_exporters = False
                        self._destination.check_own_exporters()
                    self._destination.put(batch)
                    unwritten -= batch.spans
            except Exception as error:
                self._dropped += unwritten
                warn_once(f"spans are being dropped: {describe(error)}")

    def flush(self) -> bool:
        self._write_queue()
        return not self._dropped

    def close(self) -> None:
        self._closed = True
        self._due.set()
        self._write_queue()
        if self._destination and self._thread:
            self._dropped += self._destination.close()
        if self._dropped:
            warn_once(f"{self._dropped} spans were dropped in this process")

    def close_at_exit(self) -> None:
        """Delivers what is left at exit, on `os._exit`, on SIGTERM, and when recording is switched off."""
        self._needs_exit_hook = True
        on_undo(self._stop)
        atexit.register(self.close)
        if os.environ.get(PROGRAM_VARIABLE) == str(os.getpid()):
            atexit.register(self._warn_if_idle, os.getpid(), resource.getrusage(resource.RUSAGE_CHILDREN))
        # This cannot wait for the first span, which may begin in a thread that is not allowed to do it.
        _swap_sigterm_handler(signal.SIG_DFL, self._terminate)

    def _stop(self) -> None:
        _swap_sigterm_handler(self._terminate, signal.SIG_DFL)
        atexit.unregister(self.close)
        atexit.unregister(self._warn_if_idle)
        self.close()

    def _exit(self, original: Hook, *args: Any, **kwargs: Any) -> None:
        """Forked children end this way, those of multiprocessing too."""
        try:
            self.close()
        finally:
            original(*args, **kwargs)

    def _warn_if_idle(self, pid: int, children_at_start: object) -> None:
        had_children = resource.getrusage(resource.RUSAGE_CHILDREN) != children_at_start
        if not (self._opened or had_children or failed_hooks or os.getpid() != pid):
            warn_once(
                "nothing was recorded, since the program used no supported framework or model SDK. "
                "Set `agent` and `intercept` in tracekit.toml (docs/recording.md)."
            )

    def _terminate(self, number: int, _: FrameType | None) -> None:
        """Closes in another thread, because the signal may have interrupted this one inside a write."""

        def close_and_die() -> None:
            try:
                self.close()
            finally:
                os.kill(os.getpid(), number)

        if signal.getsignal(number) != self._terminate:
            return  # the program's own handler has called the one before it, and expects to go on
        signal.signal(number, signal.SIG_DFL)
        closer = threading.Thread(target=close_and_die)
        closer.start()
        if threading.get_ident() not in self._writers:
            closer.join(_CLOSING_SECONDS)
            signal.raise_signal(number)


def _swap_sigterm_handler(old: Any, new: Any) -> None:
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == old:
        signal.signal(signal.SIGTERM, new)
