"""Runs many trials at a time, on this machine or on a Dask cluster."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from itertools import islice

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.store.spread import spread
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.settings import Settings
from tracekit_replay.core.trial import Trial
from tracekit_replay.evaluators.model_client import ModelClient
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial.runner import Runner
from tracekit_replay.trial.setup import Environment, TrialSetup
from tracekit_replay.trial.simulated_user import AskModel

Pool = Callable[[Sequence[str], Callable[[], bool]], Iterator[Trial]]
"""Runs a trial of each case, and starts no more of them once the second argument says no."""


@contextlib.contextmanager
def open_pool(
    setup: TrialSetup,
    goldens: Mapping[str, Golden],
    environment: AbstractContextManager[Environment] | None = None,
) -> Iterator[Pool]:
    if not setup.settings.scheduler:
        with _local_pool(setup, goldens, environment) as pool:
            yield pool
    elif ToolPolicy.of(setup.settings).may_write:
        raise TracekitError(
            "A cluster repeats the work of a worker that dies, so no live tool may write there."
        )
    else:
        yield functools.partial(_run_on_cluster, setup, goldens)


@contextlib.contextmanager
def _local_pool(
    setup: TrialSetup,
    goldens: Mapping[str, Golden],
    environment: AbstractContextManager[Environment] | None = None,
) -> Iterator[Pool]:
    # Trials that share an environment would see each other's writes.
    at_once = 1 if environment else setup.settings.concurrency
    with contextlib.ExitStack() as resources:
        shared = resources.enter_context(environment) if environment else None
        threads = ThreadPoolExecutor(at_once)
        resources.callback(threads.shutdown, wait=False, cancel_futures=True)
        runner = resources.enter_context(Runner(setup, goldens, shared, _judge(setup.settings)))

        def run(cases: Sequence[str], may_start: Callable[[], bool]) -> Iterator[Trial]:
            waiting = iter(cases)
            running: set[Future[Trial | None]] = set()
            while True:
                starting = islice(waiting, at_once - len(running))
                running |= {threads.submit(runner.run_trial, case_id) for case_id in starting if may_start()}
                if not running:
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from filter(None, (future.result() for future in done))

        yield run


def _judge(settings: Settings) -> AskModel | None:
    """The judge's model plays the simulated user. It needs its key only once an agent asks back."""
    if (judge := settings.judge) is None:
        return None
    client = functools.cache(lambda: ModelClient(judge))
    return lambda instructions, question: client().complete(instructions, question)


def _run_on_cluster(
    setup: TrialSetup, goldens: Mapping[str, Golden], cases: Sequence[str], may_start: Callable[[], bool]
) -> Iterator[Trial]:
    allowed = [(case_id, goldens[case_id]) for case_id in cases if may_start()]
    size = setup.settings.concurrency
    shares = [allowed[start : start + size] for start in range(0, len(allowed), size)]
    for trials in spread(functools.partial(_run_share, setup), shares, setup.settings.scheduler):
        yield from trials


def _run_share(setup: TrialSetup, cases: Sequence[tuple[str, Golden]]) -> list[Trial]:
    with _local_pool(setup, dict(cases)) as pool:
        return list(pool([case_id for case_id, _ in cases], lambda: True))
