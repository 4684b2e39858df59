"""The Python API and the collector's routes, warm, in wall time. Scoring and ingest have topics."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

import tracekit
from benchmarks.measure import Figure, best_of, main
from benchmarks.projects import Sample, at_each_size
from tests.support.collector import running_collector
from tracekit_collectors.store import open_store
from tracekit_replay.history.files import RUNS

TOOL_COUNTS = "SELECT name, count(*) FROM tool_calls GROUP BY 1"


def timed(name: str, work: Callable[[], object], repeats: int = 5) -> Figure:
    return Figure(name, 1000 * best_of(work, repeats), "ms")


def python_calls(store: str) -> Iterator[Figure]:
    yield timed("`connect()`", partial(tracekit.connect, store))
    for view in ("traces", "drift", "goldens"):
        yield timed(
            f"`connect()` and all of `{view}`",
            lambda view=view: tracekit.connect(store).sql(f"FROM {view}").to_arrow_table(),
        )
    yield timed("`replay(runs=1)`", partial(tracekit.replay, runs=1, store=store), 1)


def routes(sample: Sample) -> Iterator[Figure]:
    with running_collector(sample.project.root) as collector:
        remote = open_store(collector.url)
        for path in ("/healthz", "/metrics"):
            yield timed(f"GET {path}", lambda path=path: collector.client.get(path).raise_for_status())
        name = remote.list_files(RUNS.name)[-1]
        ids = [(span.trace_id, span.span_id) for span in remote.spans(sample.trace_id)]
        calls = {
            "sql": partial(collector.sql, TOOL_COUNTS),
            "query": partial(remote.query, TOOL_COUNTS),
            "known": partial(remote.known, ids),
            "trajectories": partial(remote.trajectories, [sample.trace_id]),
            "spans": partial(remote.spans, sample.trace_id),
            "list_files": partial(remote.list_files, RUNS.name),
            "read_file": partial(remote.read_file, RUNS.name, name),
            "write_file": partial(remote.write_file, RUNS.name, name, remote.read_file(RUNS.name, name)),
            "require_writable": remote.require_writable,
            "tag": partial(remote.tag, sample.trace_id, ["reviewed"]),
        }
        for route, call in calls.items():
            yield timed(f"POST /api/{route}", call)


def calls(sample: Sample) -> Iterator[Figure]:
    with contextlib.chdir(sample.project.root):
        yield from python_calls(sample.project.store_location)
    yield from routes(sample)


def measure(full: bool) -> Iterator[Figure]:
    return at_each_size(calls, full)


if __name__ == "__main__":
    main(measure)
