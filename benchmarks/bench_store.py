"""The store: from the inbox to queryable spans and trajectories, size on disk, and queries.

The large store (10 million spans with --full) holds copies of one drained load under new ids and dates,
because making and draining that many spans would take a quarter of an hour.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.bench_collector import collector_on, ingest, load, rate_figure
from benchmarks.measure import Figure, best_of, cpu_seconds, main
from benchmarks.otlp_load import SPANS_PER_TRACE, request_bodies
from tests.support import CORPUS
from tests.support.collector import RunningCollector
from tracekit_collectors.core.lean import without_pandas
from tracekit_collectors.store import Store
from tracekit_collectors.store.columns import arrays
from tracekit_collectors.store.maintenance import MaintenancePlan, maintain
from tracekit_collectors.store.span_table import SPANS, timestamps
from tracekit_collectors.store.table import Table
from tracekit_collectors.store.trace_table import TRAJECTORIES, keys

LOAD_TRACES = 8000
LOAD_SPANS = LOAD_TRACES * SPANS_PER_TRACE
TOOLS_BY_DAY = "SELECT start_time::DATE AS day, name, count(*) FROM tool_calls GROUP BY ALL"
LATEST = "FROM traces ORDER BY start_time DESC, trace_id LIMIT 20"


def measure(full: bool) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Store(f"{scratch}/small"), Store(f"{scratch}/large")
        yield from drain_figures(small, "an empty store", seed=0)
        yield from small_store_figures(small)
        yield corpus_figure(Store(f"{scratch}/corpus"))
        copies = 157 if full else 8
        fill_with_copies(large, small, copies)
        size = f"{copies * LOAD_SPANS / 1e6:.1f} million spans"
        yield from drain_figures(large, size, seed=1)
        yield from query_figures(large, size)
        yield from loaded_query_figures(large, size, full)
        yield merging_figure(large)
        ours = ingest(large.place.location, load(512, full))
        yield rate_figure(ours, 512, size, full)
        yield Figure(f"peak memory of that collector, on {size}", max(ours.megabytes), "MB", target="400")


def drain_figures(store: Store, into: str, seed: int) -> Iterator[Figure]:
    # 500 spans a request split a trace at every other request's end, as real exporters do.
    for body in request_bodies(LOAD_TRACES, batch=500, seed=seed):
        store.add(body)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        seconds, peak = process.submit(drain, store.place.location).result()
    yield Figure(f"drain and upkeep, into {into}", LOAD_SPANS / seconds, "spans/CPU-s")
    yield Figure(f"peak memory of that process, {into}", peak / 2**20, "MB", target="400")


@without_pandas()
def drain(location: str) -> tuple[float, int]:
    """In a process that is warm, as a collector's is."""
    store = Store(location)
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = Store(scratch)
        warm_up.add(next(request_bodies(8)))
        warm_up.drain()
    start = cpu_seconds()
    store.drain()
    store.compact(16)
    seconds = cpu_seconds() - start
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) * 1024


def small_store_figures(store: Store) -> Iterator[Figure]:
    store.compact()
    yield Figure("disk after compaction", disk_bytes(store) / LOAD_SPANS, "B/span", target="375")
    rebuilding = best_of(lambda: maintain(store, MaintenancePlan(rebuild=True)), 1, cpu_seconds)
    yield Figure("rebuilding trajectories", LOAD_SPANS / rebuilding, "spans/CPU-s")
    command = python("-m", "tracekit", "sql", "FROM traces LIMIT 5", "--store", store.place.location)
    floor = python("-c", "import click, deltalake, duckdb, pyarrow, pydantic")
    yield Figure(
        "`tracekit sql` on a small store",
        best_of(command, 5, cpu_seconds),
        "CPU-s",
        "importing its libraries",
        best_of(floor, 5, cpu_seconds),
        "within 0.25 s",
    )


def corpus_figure(store: Store) -> Figure:
    for path in sorted(CORPUS.glob("*/*.pb")):
        store.add(path.read_bytes(), "logs" if path.name.endswith(".logs.pb") else "traces")
    maintain(store, MaintenancePlan())
    spans = len(store.query("SELECT 1 FROM spans"))
    return Figure("disk for the corpus of real frameworks", disk_bytes(store) / spans, "B/span")


def query_figures(store: Store, size: str) -> Iterator[Figure]:
    trace_id = an_old_trace(store)
    readings: list[tuple[str, Callable[[], object], str]] = [
        (
            "one trace's spans by id, in SQL",
            lambda: store.query(f"FROM spans WHERE trace_id = '{trace_id}'"),
            "100",
        ),
        ("one trace by id, in SQL", lambda: store.query(f"FROM traces WHERE trace_id = '{trace_id}'"), "100"),
        ("one trajectory by id", lambda: store.trajectories([trace_id]), "100"),
        ("one trace's spans by id", lambda: store.spans(trace_id), "100"),
        ("the first such call of a process", lambda: Store(store.place.location).spans(trace_id), ""),
        ("tool counts by day", lambda: store.query(TOOLS_BY_DAY), "500"),
        ("the latest 20 traces", lambda: store.query(LATEST), ""),
    ]
    for name, work, target in readings:
        yield Figure(f"{name}, on {size}", best_of(work, 7) * 1000, "ms", target=target)


def merging_figure(store: Store) -> Figure:
    """Each span is merged into a large file once, a million or so at a time, long after it can be queried.

    A short load would hold either none of that work or many times its share, so it is measured apart.
    """
    before = Table(store.place, SPANS).files
    seconds = best_of(store.compact, 1, cpu_seconds)
    after = Table(store.place, SPANS).files
    merged = sum(file.rows for file in before if file not in after)
    return Figure("merging into large files, later", seconds / merged * 1e6, "µs/span")


def loaded_query_figures(store: Store, size: str, full: bool) -> Iterator[Figure]:
    trace_id, unsent = an_old_trace(store), request_bodies(10**5, seed=3)
    by_id = f"FROM traces WHERE trace_id = '{trace_id}'"
    with collector_on(store.place.location) as collector:
        readings: list[tuple[str, Callable[[], object], str]] = [
            ("one trajectory by id", lambda: store.trajectories([trace_id]), "100"),
            ("one trace by id, in SQL", lambda: store.query(by_id), "100"),
            ("tool counts by day", lambda: store.query(TOOLS_BY_DAY), "500"),
            ("tool counts by day, through /api/sql", lambda: collector.sql(TOOLS_BY_DAY), "500"),
        ]
        for rate in (1000, 5000):
            for name, work, target in readings:
                work()
                requests = list(islice(unsent, int(rate * (12 if full else 1.3) / 512) + 1))
                median = median_while_sending(work, collector, requests, 512 / rate)
                yield Figure(
                    f"{name}, on {size}, while {rate:,} spans/s arrive", median * 1000, "ms", target=target
                )


def median_while_sending(
    work: Callable[[], object], collector: RunningCollector, bodies: Sequence[bytes], every_s: float
) -> float:
    """With a pause before each query, because a query also drains what has arrived since the last drain."""

    def send_steadily() -> None:
        start = time.monotonic()
        for sent, body in enumerate(bodies, 1):
            collector.send(body).raise_for_status()
            time.sleep(max(0, start + sent * every_s - time.monotonic()))

    times = []
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send_steadily)
        while not wait([sending], timeout=0.7).done:
            times.append(best_of(work, 1))
        sending.result()
    return statistics.median(times)


def an_old_trace(store: Store) -> str:
    return store.query("SELECT trace_id FROM traces LIMIT 1 OFFSET 30000")["trace_id"][0].as_py()


def fill_with_copies(store: Store, source: Store, copies: int) -> None:
    """A file for each copy, merged as a collector would. The copies are five hours apart."""
    for layout in (SPANS, TRAJECTORIES):
        original = Table(source.place, layout)
        groups, batches = list(original.scan(original.files)), original.last_batch
        for copy in range(copies):
            parts = (copied(rows, copy * batches, (copy - copies) * 5 * 3600 * 10**9) for rows in groups)
            Table.for_writing(store.place, layout).append(parts, (copy + 1) * batches)
    while store.compact(at_least=16):
        pass


def copied(rows: pa.Table, batch_shift: int, shift_ns: int) -> pa.Table:
    columns = arrays(rows)
    for name in {"trace_id", "run_trace_id"} & columns.keys():
        columns[name] = pc.utf8_replace_slice(columns[name], 28, 32, f"{batch_shift:04x}")
    for name, shift in (("batch", batch_shift), ("start_ns", shift_ns), ("end_ns", shift_ns)):
        columns[name] = pc.add(columns[name], shift)
    columns["start_time"] = timestamps(columns["start_ns"])
    if lists := columns.get("span_batches"):
        columns["span_batches"] = pa.ListArray.from_arrays(lists.offsets, pc.add(lists.values, batch_shift))
        columns["key"] = keys(columns["trace_id"].to_pylist())
    return pa.table(columns, rows.schema)


def disk_bytes(store: Store) -> int:
    """Leaves out the reserve for a full disk, whose size is fixed."""
    files = (path for path in store.place.home.rglob("*") if path.is_file() and path.name != "reserve")
    return sum(path.stat().st_size for path in files)


def python(*arguments: str) -> Callable[[], object]:
    """With bytecode, as an installed package has it."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    return lambda: subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, env=environment
    )


if __name__ == "__main__":
    main(measure)
