"""Finding the one request or trace that stops the store's work, so that it holds up no other.

An error is simply caught. But work can also kill its process, by its need for memory or by a crash in
native code. So a drainer leaves a mark while it works, and one that finds such a mark goes on in child
processes. Either way, the spans are first committed without being read, and then read. Each step is
halved until what fails stands alone.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from deltalake.exceptions import DeltaError

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.signals import Signal
from tracekit_collectors.ingest.inbox import Claim, Inbox
from tracekit_collectors.ingest.inbox_file import Requests
from tracekit_collectors.store.arrivals import BATCH_BYTES, arrived_rows
from tracekit_collectors.store.ingest import abandon, catch_up, commit_unread, read_deferred
from tracekit_collectors.store.place import Place
from tracekit_collectors.store.readings import outlines_only
from tracekit_collectors.store.trace_table import deferred_traces, open_tables

log = logging.getLogger(__name__)

T = TypeVar("T")
Step = Callable[[Place, Any], object]

_NOT_THE_DATAS_FAULT = (OSError, DeltaError, TracekitError)
_STARTED = b"started"


class ProcessDied(Exception):
    pass


def isolated(place: Place, inbox: Inbox, claim: Claim, work: Callable[[], T]) -> T | None:
    """Does `work`, which takes its requests from `claim`, or else all that can be done of it.

    Hold the inbox's lock.
    """
    if inbox.mark.exists() and not place.in_memory:
        _commit_apart(place, inbox, _one_batch(claim), _in_child)
        if not claim:
            _read_apart(place, _in_child)
            inbox.mark.unlink()
        return None
    with nullcontext() if place.in_memory else inbox.marked():
        try:
            return work()
        except _NOT_THE_DATAS_FAULT:
            raise
        except Exception:
            log.debug("A batch failed, and is tried in parts.", exc_info=True)
        _commit_apart(place, inbox, claim.again(), _here)
        _read_apart(place, _here)
        return None


def _one_batch(pieces: Iterable[Requests]) -> Requests:
    requests: Requests = []
    for piece in pieces:
        requests += piece
        if sum(len(payload) for _, payload in requests) >= BATCH_BYTES:
            break
    return requests


def _commit_apart(
    place: Place, inbox: Inbox, requests: Requests, run: Callable[[Place, Step, Any], None]
) -> None:
    def keep(request: tuple[Signal, bytes], error: Exception) -> None:
        if not place.in_memory:
            inbox.keep_failed(*request, is_fatal=isinstance(error, ProcessDied))
        log.warning("A request could not be stored (%r). `tracekit maintain` tries it again.", error)

    _in_halves(partial(run, place, _commit), requests, keep)
    catch_up(place, open_tables(place)[0].last_batch, outlines_only)


def _read_apart(place: Place, run: Callable[[Place, Step, Any], None]) -> None:
    def give_up(trace_id: str, error: Exception) -> None:
        abandon(place, trace_id)
        log.warning("Trace %s is stored, but could not be read as a trajectory: %r", trace_id, error)

    waiting = [each.trace_id for each in deferred_traces(open_tables(place)[1])]
    _in_halves(partial(run, place, _read), waiting, give_up)


def _commit(place: Place, requests: Requests) -> None:
    commit_unread(place, arrived_rows([requests]))


def _read(place: Place, trace_ids: Sequence[str]) -> None:
    read_deferred(place, among=trace_ids)


def _in_halves(
    step: Callable[[list[T]], None],
    items: list[T],
    give_up: Callable[[T, Exception], None],
    is_last_try: bool = False,
) -> None:
    try:
        if items:
            step(items)
        return
    except _NOT_THE_DATAS_FAULT:
        raise
    except Exception as error:
        if is_last_try:
            give_up(items[0], error)
            return
    # One that stands alone gets a second try, since a process may also be killed from outside.
    for half in (items[: len(items) // 2], items[len(items) // 2 :]):
        _in_halves(step, half, give_up, is_last_try=len(items) == 1)


def _here(place: Place, step: Step, items: Any) -> None:
    step(place, items)


def _in_child(place: Place, step: Step, items: Any) -> None:
    """multiprocessing is of no use here, because it would run the user's main module again."""
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _as_child; _as_child()"],
        input=pickle.dumps((place.location, step, items)),
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    if not child.stdout.startswith(_STARTED):
        raise TracekitError(f"{sys.executable} could not be started. The spans wait in the inbox.")
    if not (outcome := child.stdout.removeprefix(_STARTED)):
        raise ProcessDied(f"exit code {child.returncode}")
    if error := pickle.loads(outcome):
        raise error


def _as_child() -> None:
    with os.fdopen(os.dup(1), "wb", buffering=0) as parent:
        os.dup2(2, 1)  # A convention may print.
        parent.write(_STARTED)
        location, step, items = pickle.load(sys.stdin.buffer)
        place = Place(location)
        outcome: Exception | None = None
        try:
            with place.lease("reader"), place.lease("writer"):
                step(place, items)
        except _NOT_THE_DATAS_FAULT as error:
            outcome = error if isinstance(error, TracekitError) else OSError(str(error))
        except Exception as error:
            outcome = RuntimeError(repr(error))
        with suppress(BrokenPipeError):
            parent.write(pickle.dumps(outcome))
