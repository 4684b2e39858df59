"""Each view of the page, over HTTP, on a year of nights and, with --full, a million spans."""

import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import psutil

from benchmarks.bench_store import LOAD_SPANS, LOAD_TRACES, fill_with_copies
from benchmarks.measure import Figure, best_of, main
from benchmarks.otlp_load import request_bodies
from tests.support.collector import RunningCollector, running_collector
from tests.support.runs import make_run
from tracekit_collectors.store import Store
from tracekit_replay.goldens.promotion import promote
from tracekit_replay.history import save_run
from tracekit_replay.project import Project

NIGHTS, CASES = 365, 50
REPEATS = 5


def measure(full: bool) -> Iterator[Figure]:
    copies = 16 if full else 4
    with tempfile.TemporaryDirectory() as folder:
        views = fill(Path(folder), copies)
        with running_collector(folder) as collector:
            yield from view_figures(collector, views, f"{copies * LOAD_SPANS / 1e6:.2g} million spans")


def fill(folder: Path, copies: int) -> dict[str, str]:
    """Gives the URL of each view."""
    load, project = Store(f"{folder}/load"), Project.load(folder)
    for body in request_bodies(LOAD_TRACES, days=5 / 24):
        load.add(body)
    load.drain()
    store = Store(project.store_location)
    fill_with_copies(store, load, copies)
    trace_id = store.query("SELECT max(trace_id) AS id FROM traces WHERE error IS NULL")["id"][0].as_py()
    # The copies share their conversation ids, so this trace is a late turn, which is the slowest to promote.
    promote(project, store.trajectories([trace_id]), case_id="case-0")
    for night in range(NIGHTS):
        changed = (
            {"rate": 0.71, "model": "m-2", "verdict": "regressed"} if night >= NIGHTS - 3 else {"rate": 0.93}
        )
        started = datetime.now(UTC) - timedelta(days=NIGHTS - 1 - night)
        run = make_run(night, cases=CASES, rounds=3, started_at=started, reasons=["As made up."], **changed)
        run.trials[0].trace_id = trace_id
        save_run(store, run)
    return {
        "drift": "/",
        "drift, the whole year": "/?runs=365",
        "heat map": "/panels/heat-map?runs=365&all=1",
        "production drift, which is kept for a minute": "/panels/production",
        "runs": "/runs",
        "run": f"/runs/{run.run_id}",
        "case": f"/runs/{run.run_id}/cases/case-0?trial=1",
        "traces": "/traces",
        "traces, searched": "/traces?q=charged",
        "trace": f"/traces/{trace_id}",
        "preview of a promotion": f"/traces/{trace_id}/promote",
        "SQL": "/sql?q=SELECT name, count(*) FROM tool_calls GROUP BY ALL",
    }


def view_figures(collector: RunningCollector, views: dict[str, str], size: str) -> Iterator[Figure]:
    def get(address: str) -> None:
        collector.client.get(address).raise_for_status()

    def cpu_seconds() -> float:
        server = psutil.Process(collector.process.pid)
        return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children()))

    yield Figure("the first request, which starts a worker", 1000 * best_of(partial(get, "/sql"), 1), "ms")
    for name, address in views.items():
        first = best_of(partial(get, address), 1)
        start = cpu_seconds()
        again = best_of(partial(get, address), REPEATS)
        cpu = (cpu_seconds() - start) / REPEATS
        yield Figure(f"{name}, {size}", 1000 * again, "ms", "its first time", 1000 * first, "300")
        yield Figure(f"{name}, {size}", 1000 * cpu, "CPU-ms")


if __name__ == "__main__":
    main(measure)
