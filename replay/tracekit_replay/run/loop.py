"""The loop of a run: the gate asks for trials, and hears how they went, until it has seen enough."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import total_cost
from tracekit_collectors.store import AnyStore
from tracekit_replay.core.records import TrialResult
from tracekit_replay.core.trial import Trial
from tracekit_replay.gate import Gate
from tracekit_replay.run.blocks import BlockTally
from tracekit_replay.run.grading import Grader
from tracekit_replay.run.pool import Pool
from tracekit_replay.trial.agents import Outage

# Trials are stored and graded in batches and then dropped, so memory does not grow with their number.
BATCH_TRIALS = 128
BATCH_BYTES = 4 * 2**20
_DRAINED_AT_BYTES = 2**20

Progress = Callable[[int, int], None]
"""Hears how many trials are done, and how many are planned so far."""
Listener = Callable[[Trial, TrialResult], None]
"""Hears of each trial that could be evaluated. It should keep only the little that it needs."""


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    calls: int = 0
    """The agent calls that have been started."""
    cost: float | None = 0

    def exhausted(self) -> str | None:
        """Says why no further trial may start."""
        if self.max_calls is not None and self.calls >= self.max_calls:
            return f"The budget of {self.max_calls} agent calls is spent. Raise max_calls."
        if self.max_cost is None:
            return None
        if self.cost is None:
            return "The agent's cost is unknown, so max_cost cannot be kept. Use max_calls instead."
        if self.cost >= self.max_cost:
            return f"The budget of ${self.max_cost:g} is spent. Raise max_cost."
        return None


@dataclass
class Loop:
    gate: Gate
    grader: Grader
    store: AnyStore
    budget: Budget
    listeners: Sequence[Listener]
    progress: Progress
    blocks: BlockTally = field(default_factory=BlockTally)
    results: list[TrialResult] = field(default_factory=list, init=False)
    agent_calls: int = field(default=0, init=False)
    interrupted: bool = field(default=False, init=False)
    _batch: list[Trial] = field(default_factory=list, init=False)
    _batch_bytes: int = field(default=0, init=False)

    def run(self, opening_pool: AbstractContextManager[Pool]) -> None:
        try:
            with opening_pool as pool:
                while cases := self.gate.next_round():
                    self._run_round(pool, cases)
        except Outage as outage:
            self.gate.stop(f"An outage stopped the run. {outage}")
        except KeyboardInterrupt:
            self.interrupted = True
            self.gate.stop("The run was interrupted.")
        self._record_batch()

    def _run_round(self, pool: Pool, cases: Sequence[str]) -> None:
        planned = len(self.results) + len(cases)
        self.progress(len(self.results), planned)
        for trial in pool(cases, self._may_start):
            self._batch.append(trial)
            self._batch_bytes += trial.size
            self.agent_calls += trial.agent_calls
            self.budget.calls += trial.agent_calls - 1
            self.budget.cost = total_cost([self.budget.cost, trial.cost_usd])
            if trial.outage:
                self.gate.stop(f"An outage stopped the run. In {trial.case_id}, {trial.outage.rstrip('.')}.")
            self.progress(len(self.results) + len(self._batch), planned)
            if len(self._batch) >= BATCH_TRIALS or self._batch_bytes >= BATCH_BYTES:
                self._record_batch()
        self._record_batch()

    def _may_start(self) -> bool:
        if reason := self.budget.exhausted():
            self.gate.stop(reason)
        self.budget.calls += not self.gate.stopped
        return not self.gate.stopped

    def _record_batch(self) -> None:
        store_traces(self.store, self._batch)
        results = self.grader.grade(self._batch)
        trials, self._batch, self._batch_bytes = self._batch, [], 0
        self.results += results
        self.blocks.add(trials, results)
        for trial, result in zip(trials, results, strict=True):
            if result.passed is None:
                self.gate.stop(f"In {result.case_id}, {result.problem}")
                continue
            self.gate.record(result.case_id, result.passed, result.score or 0, result.doubt)
            for listener in self.listeners:
                listener(trial, result)


def store_traces(store: AnyStore, trials: Sequence[Trial]) -> None:
    turns = [turn for trial in trials for turn in trial.turns]
    for signal in ("traces", "logs"):
        if payload := b"".join(turn.payloads.get(signal, b"") for turn in turns):
            store.add(payload, signal)
            # The inbox holds a copy of a large recording for each trial, and the tables hold it once.
            if len(payload) >= _DRAINED_AT_BYTES:
                with suppress(TracekitError):  # The traces are safe in the inbox, and a query will report it.
                    store.drain()
