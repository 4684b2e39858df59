"""`tracekit serve` through HTTP, beside MLflow. CPU is the whole process tree's, until all can be queried."""

import socket
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
import psutil

from benchmarks.coding_runs import STEPS, coding_run
from benchmarks.measure import Figure, best_of, cpu_seconds, main
from benchmarks.otlp_load import SPANS_PER_TRACE, request_bodies, send
from benchmarks.peers import peer_environment, peer_python
from tests.support import CORPUS
from tests.support.collector import RunningCollector, running_collector
from tracekit_collectors.core.signals import read_request, record_lists
from tracekit_collectors.masking import Masker
from tracekit_collectors.store import Store

HOUR_NS = 3600 * 10**9
BATCHES = {512: ("512-span batches", "20 × MLflow"), SPANS_PER_TRACE: ("one trace a request", "10 × MLflow")}


@dataclass(frozen=True)
class Ingest:
    cpu_to_ready: float
    spans_per_cpu_second: float
    megabytes: Sequence[float]
    """Resident, added up over the process tree, ten times a second."""


def measure(full: bool) -> Iterable[Figure]:
    for batch in BATCHES:
        with tempfile.TemporaryDirectory() as folder:
            ours = ingest(f"{folder}/store", load(batch, full))
        yield rate_figure(ours, batch, "an empty store", full)
        if batch == 512:
            peer = _mlflow(batch) if full else None
            beside = "MLflow" if peer else ""
            yield Figure(
                "start to ready", ours.cpu_to_ready, "CPU-s", beside, peer and peer.cpu_to_ready, "1"
            )
            half = len(ours.megabytes) // 2
            for part, samples in (("first", ours.megabytes[:half]), ("second", ours.megabytes[half:])):
                peak = peer and max(peer.megabytes)
                yield Figure(f"peak memory, {part} half of the load", max(samples), "MB", beside, peak, "400")
    yield from real_figures(full)
    yield from long_run_figures()
    yield from _masking()


def real_figures(full: bool) -> Iterator[Figure]:
    """MLflow gets the start of the same load. Our figure includes merging all the files afterwards."""
    for name, (bodies, peers_share) in {
        "512-span batches": (load(512, full), 40),
        "real frameworks": (_corpus_load(full), 10),
        "long coding runs": (_coding_load(12 if full else 2), 12),
        "lone model calls": (_lone_calls(full), 0),
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            ours = ingest(f"{folder}/store", bodies, is_usual_load=False, merge=True)
        peer = _mlflow_on(bodies[: len(bodies) // peers_share]) if full and peers_share else None
        beside = ("MLflow", peer.spans_per_cpu_second, "20 × MLflow") if peer else ()
        yield Figure(f"ingest and merging, {name}", ours.spans_per_cpu_second, "spans/CPU-s", *beside)
        yield Figure(f"peak memory, {name}", max(ours.megabytes), "MB", target="500")


def long_run_figures() -> Iterator[Figure]:
    pieces, seconds = list(coding_run(0)), {}
    for name, bodies, pause_s in (("whole", [b"".join(pieces)], 0), ("in pieces", pieces, 0.1)):
        with tempfile.TemporaryDirectory() as folder:
            rate = ingest(
                f"{folder}/store", bodies, is_usual_load=False, pause_s=pause_s
            ).spans_per_cpu_second
        seconds[name] = (2 * STEPS + 1) / rate
    yield Figure(
        "a long run in 301 requests, ten a second",
        seconds["in pieces"],
        "CPU-s",
        "in one",
        seconds["whole"],
        "3 ×",
    )
    runs = [list(coding_run(number)) for number in range(10)]
    with tempfile.TemporaryDirectory() as folder:
        store = Store(f"{folder}/store")
        for step in range(STEPS):
            store.add(b"".join(run[step] for run in runs))
        store.drain()
        ours = ingest(store.place.location, [b"".join(run[-1] for run in runs)], is_usual_load=False)
    yield Figure("peak memory when ten long runs end at once", max(ours.megabytes), "MB", target="500")


def _coding_load(runs: int) -> list[bytes]:
    """An exporter sends every five seconds, which is about three steps."""
    bodies = []
    for pieces in (list(coding_run(number)) for number in range(runs)):
        bodies += [b"".join(pieces[start : start + 3]) for start in range(0, len(pieces), 3)]
    return bodies


@cache
def load(batch: int, full: bool) -> list[bytes]:
    traces = (60_000 if batch == 512 else 12_000) // (1 if full else 8)
    return list(request_bodies(traces, batch=batch, seed=2))


def _corpus_load(full: bool) -> list[bytes]:
    """Again and again, under new ids and hours later."""
    requests = [read_request(path.read_bytes(), "traces") for path in sorted(CORPUS.glob("*/*.otlp.pb"))]
    bodies = []
    for number in range(40 if full else 5):
        for span in (span for request in requests for spans in record_lists(request) for span in spans):
            span.trace_id = number.to_bytes(4) + span.trace_id[4:]
            span.start_time_unix_nano += 2 * HOUR_NS
            span.end_time_unix_nano += 2 * HOUR_NS
        payloads = [request.SerializeToString() for request in requests]
        bodies += [b"".join(payloads[start : start + 10]) for start in range(0, len(payloads), 10)]
    return bodies


def _lone_calls(full: bool) -> list[bytes]:
    """As a bare SDK loop sends them: each a trace of its own, to be joined into runs by what they say."""
    bodies = []
    for body in request_bodies(8000 if full else 1000, batch=1024):
        [spans] = record_lists(request := read_request(body, "traces"))
        calls = [span for span in spans if span.name.startswith("chat")]
        for span in calls:
            span.trace_id, span.parent_span_id = span.span_id * 2, b""
        del spans[:]
        spans.extend(calls)
        bodies.append(request.SerializeToString())
    return bodies


def rate_figure(ours: Ingest, batch: int, into: str, full: bool) -> Figure:
    name, target = BATCHES[batch]
    peer = ("MLflow", _mlflow(batch).spans_per_cpu_second) if full else ("", None)
    return Figure(f"ingest, {name}, into {into}", ours.spans_per_cpu_second, "spans/CPU-s", *peer, target)


def collector_on(store: str) -> AbstractContextManager[RunningCollector]:
    return running_collector(Path(store).parent, "--store", store)


def ingest(
    store: str,
    bodies: Sequence[bytes],
    *,
    is_usual_load: bool = True,
    merge: bool = False,
    pause_s: float = 0,
) -> Ingest:
    before = _count_traces(store) if is_usual_load else 0
    with collector_on(store) as collector:
        root = psutil.Process(collector.process.pid)
        collector.client.get("/healthz")
        ready = _cpu(root)
        with _memory_samples(root) as megabytes:
            acknowledged = 0
            for some in [[body] for body in bodies] if pause_s else [bodies]:
                acknowledged += send(collector.url, some)["spans_acknowledged"]
                time.sleep(pause_s)
            while _is_busy(root) or collector.metric("spans_waiting"):
                pass
        used = _cpu(root) - ready
    # What the collector has put off counts too.
    used += best_of(Store(store).finish_reading, 1, cpu_seconds)
    used += best_of(Store(store).compact, 1, cpu_seconds) if merge else 0
    added = _count_traces(store) - before
    assert added * SPANS_PER_TRACE == acknowledged if is_usual_load else added
    return Ingest(ready, acknowledged / used, megabytes)


def _count_traces(store: str) -> int:
    return Store(store).query("SELECT count(*) AS n FROM traces")["n"][0].as_py()


def _is_busy(root: psutil.Process) -> bool:
    """So that a compaction that follows the last drain counts too."""
    before = _cpu(root)
    time.sleep(1)
    return _cpu(root) - before > 0.05


@cache
def _mlflow(batch: int) -> Ingest:
    return _mlflow_on(list(request_bodies(1500 if batch == 512 else 400, batch=batch)))


def _mlflow_on(bodies: Sequence[bytes]) -> Ingest:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [peer_python("mlflow", "mlflow==3.19.*"), "-m", "mlflow", "server", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--workers", "1", "--backend-store-uri", "sqlite:///mlflow.db"]
    quiet = subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as folder:
        root = psutil.Popen(command, cwd=folder, env=peer_environment(), stdout=quiet, stderr=quiet)
        try:
            url = f"http://127.0.0.1:{port}"
            while root.poll() is None and not _answers(f"{url}/health"):
                time.sleep(0.2)
            ready = _cpu(root)
            with _memory_samples(root) as megabytes:
                sent = send(url, bodies, headers={"x-mlflow-experiment-id": "0"})
            with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as database:
                [(stored,)] = database.execute("SELECT count(*) FROM spans")
            assert stored == sent["spans_acknowledged"]
            return Ingest(ready, stored / (_cpu(root) - ready), megabytes)
        finally:
            for process in _tree(root):
                process.kill()
            root.wait()


def _masking() -> Iterator[Figure]:
    bodies = list(request_bodies(640))
    for name, masker in {
        "no credential found": Masker(),
        "a user's pattern that is not found": Masker(patterns=[r"\bACCT-\d{8}\b"]),
        "a user's key in most spans": Masker(keys=["customer_id"]),
    }.items():
        seconds = best_of(lambda masker=masker: list(map(masker.payload, bodies)), clock=time.process_time)
        yield Figure(f"masking, {name}", seconds / (640 * SPANS_PER_TRACE) * 1e6, "µs/span")


def _answers(url: str) -> bool:
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def _tree(root: psutil.Process) -> list[psutil.Process]:
    return [root, *root.children(recursive=True)]


def _cpu(root: psutil.Process) -> float:
    """Children that have ended count in their parent's figure."""
    return sum(sum(process.cpu_times()[:4]) for process in _tree(root))


@contextmanager
def _memory_samples(root: psutil.Process) -> Iterator[list[float]]:
    samples: list[float] = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                samples.append(sum(process.memory_info().rss for process in _tree(root)) / 1e6)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


if __name__ == "__main__":
    main(measure)
