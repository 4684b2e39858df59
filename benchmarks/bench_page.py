"""Every route of the page, over HTTP: on the three sizes of project and, with --full, on a million spans."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.bench_store import LOAD_SPANS, LOAD_TRACES, fill_with_copies
from benchmarks.measure import Figure, best_of, main
from benchmarks.otlp_load import request_bodies
from benchmarks.projects import at_each_size
from tests.support.collector import running_collector
from tests.support.runs import make_run
from tracekit.web.routes import VIEWS
from tracekit_collectors.store import Store
from tracekit_replay.evaluators.match import score
from tracekit_replay.goldens.files import read_golden
from tracekit_replay.goldens.promotion import promote
from tracekit_replay.history import save_run
from tracekit_replay.project import Project
from tracekit_replay.views import project_views

COPIES, NIGHTS, CASES = 16, 365, 50
REPEATS = 5
QUERY = "q=SELECT name, count(*) FROM tool_calls GROUP BY ALL"
QUERIES = {
    "GET /": ["", "runs=365"],
    "GET /panels/heat-map": ["", "runs=365&all=1"],
    "GET /traces": ["", "q=charged"],
    "POST /traces/{trace}/tags": ["tag=timed"],
    "POST /traces/{trace}/tags/remove": ["tag=timed"],
    "GET /sql": ["", QUERY],
    "GET /sql.csv": [QUERY],
}
"""For the routes that need one, or that are timed with several."""


def measure(full: bool) -> Iterator[Figure]:
    yield from at_each_size(lambda sample: route_figures(sample.project), full)
    if full:
        with tempfile.TemporaryDirectory() as folder:
            size = f"{COPIES * LOAD_SPANS / 1e6:.2g} million spans"
            for figure in route_figures(largest_project(Path(folder))):
                yield replace(figure, name=f"{figure.name}, {size}")


def route_figures(project: Project) -> Iterator[Figure]:
    """The first time is the figure, since the page remembers runs, and production drift for a minute."""
    names = add_a_bad_night(project)
    with running_collector(project.root) as collector:

        def ask(method: str, address: str) -> None:
            response = collector.client.request(method, address)
            assert response.status_code == (303 if method == "POST" else 200), response.text

        start = best_of(partial(ask, "GET", "/sql?q=SELECT 1"), 1)
        yield Figure("the first request, which starts a worker", 1000 * start, "ms")
        for route in VIEWS:
            method, path = route.format(**names).split()
            for query in QUERIES.get(route, [""]):
                request = partial(ask, method, f"{path}?{query}")
                name, first = f"`{route}{query and '?'}{query[:20]}`", 1000 * best_of(request, 1)
                yield Figure(name, first, "ms", "asked again", 1000 * best_of(request, REPEATS), "300")


def add_a_bad_night(project: Project) -> dict[str, str]:
    """Gives a run, its failed case and a trace, for the routes' paths."""
    ends = "SELECT arg_min(trace_id, start_time), arg_max(trace_id, start_time) FROM traces"
    trial, fresh = project.store.query(ends, views=project_views(project)).to_pylist()[0].values()
    played = project.store.trajectories([trial])
    [golden] = promote(project, played, case_id="case-0", keep_personal_data=True)
    golden.path.write_text(golden.path.read_text().replace('"queue": "', '"queue": "another '))
    fall = {"rate": 0.71, "model": "m-2", "verdict": "regressed", "reasons": ["The pass rate fell."]}
    run = make_run(NIGHTS, cases=CASES, rounds=3, started_at=datetime.now(UTC), **fall)
    run.trials[0].trace_id, run.trials[0].passed = trial, False
    run.trials[0].first_wrong_step = score(read_golden(golden.path), played[0]).first_wrong_step
    run.cases[0].regressed = True
    save_run(project.store, run)
    return {"run": run.run_id, "case": "case-0", "trace": fresh}


def largest_project(folder: Path) -> Project:
    """The copies share their conversation ids, so a trace is a late turn, which is the slowest to promote."""
    load, project = Store(f"{folder}/load"), Project.load(folder)
    for body in request_bodies(LOAD_TRACES, days=5 / 24):
        load.add(body)
    load.drain()
    store = Store(project.store_location)
    fill_with_copies(store, load, COPIES)
    for night in range(NIGHTS):
        started = datetime.now(UTC) - timedelta(days=NIGHTS - night)
        save_run(store, make_run(night, cases=CASES, rounds=3, rate=0.93, started_at=started))
    return project


if __name__ == "__main__":
    main(measure)
