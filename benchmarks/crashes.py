"""Kills a loaded collector at random moments, then checks the store against all that was acknowledged.

python -m benchmarks.crashes --kills 200
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from benchmarks.otlp_load import SPANS_PER_TRACE, request_bodies
from tests.support.collector import RunningCollector, running_collector
from tracekit_collectors.conventions import read_runs
from tracekit_collectors.decoding import decode_spans
from tracekit_collectors.store import Store

# Not a multiple of a trace's spans, so that traces are split between requests, and so between crashes.
BATCH = SPANS_PER_TRACE * 2 + 5
PAUSE_S = 0.03
# The collector compacts for a small share of its time. With this beside it, more kills interrupt one.
KEEP_COMPACTING = """
import sys, time
from tracekit_collectors.store import Store
while True:
    Store(sys.argv[1]).compact(2)
    time.sleep(0.02)
"""


@dataclass(frozen=True)
class Outcome:
    kills: int
    acknowledged: int
    missing: int
    doubled: int
    stale: int


class Sender:
    """Like an exporter, it sends again what got no answer. Unlike one, it remembers what did."""

    def __init__(self, bodies: Iterator[bytes]) -> None:
        self.acknowledged: list[bytes] = []
        self._bodies, self._next = bodies, next(bodies)

    def send(self, collector: RunningCollector, requests: int | None = None) -> None:
        with suppress(httpx.TransportError):
            for _ in itertools.islice(itertools.count(), requests):
                if collector.send(self._next).is_success:
                    self.acknowledged.append(self._next)
                    self._next = next(self._bodies)
                time.sleep(PAUSE_S)


def run_crashes(folder: Path, kills: int, seed: int = 0) -> Outcome:
    chance = random.Random(seed)
    sender = Sender(request_bodies(10**7, batch=BATCH, seed=seed))
    for done in range(kills):
        print(f"{done} of {kills} kills", end="\r", file=sys.stderr)
        with running_collector(folder) as collector, ThreadPoolExecutor() as pool:
            compactor = psutil.Popen([sys.executable, "-c", KEEP_COMPACTING, collector.store])
            work = [pool.submit(sender.send, collector)]
            collector.sql("SELECT 1")  # a kill while the workers are still starting would show little
            work.append(pool.submit(_keep_querying, collector))
            time.sleep(chance.uniform(0, 1.5))
            assert compactor.poll() is None, "Compaction failed."
            _kill_tree(psutil.Process(collector.process.pid))
            compactor.kill()
            compactor.wait()
            for future in work:
                future.result()
    with running_collector(folder) as collector:
        sender.send(collector, requests=1)
    return _check(Store(collector.store), sender.acknowledged, kills)


def _keep_querying(collector: RunningCollector) -> None:
    """Each query drains, so the many small commits also keep compaction busy."""
    with suppress(httpx.TransportError):
        while True:
            collector.client.post("/api/sql", json={"query": "SELECT 1"})


def _kill_tree(root: psutil.Process) -> None:
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _check(store: Store, acknowledged: list[bytes], kills: int) -> Outcome:
    rows = store.query("SELECT trace_id || span_id AS id FROM spans")["id"].to_pylist()
    stored = set(rows)
    spans = (span for body in acknowledged for span in decode_spans(body))
    traces = (list(trace) for _, trace in itertools.groupby(spans, lambda span: span.trace_id))
    sent = missing = stale = 0
    while some := [span for trace in itertools.islice(traces, 2000) for span in trace]:
        sent += len(some)
        missing += sum(span.trace_id + span.span_id not in stored for span in some)
        expected = read_runs(some)
        found = {run.trace_id: run for run in store.trajectories([run.trace_id for run in expected])}
        stale += sum(found.get(run.trace_id) != run for run in expected)
    [[doubled_runs]] = (
        store.query("SELECT count(*) - count(DISTINCT trace_id) FROM traces").to_pydict().values()
    )
    return Outcome(kills, sent, missing, len(rows) - len(stored) + doubled_runs, stale)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    with tempfile.TemporaryDirectory() as scratch:
        outcome = run_crashes(Path(scratch), parser.parse_args().kills)
    print(outcome)
    sys.exit(bool(outcome.missing or outcome.doubled or outcome.stale))
