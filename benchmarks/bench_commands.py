"""Each command that needs no agent, as a process of its own, on a small, a usual and a tenfold project."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.measure import Figure, best_of, cpu_seconds, main
from benchmarks.otlp_load import request_bodies
from benchmarks.peers import peer_environment
from tests.support.runs import make_run
from tracekit_replay.goldens.promotion import promote
from tracekit_replay.history.files import RUNS, RunFile, run_table
from tracekit_replay.project import Project

LIBRARIES = "import duckdb, deltalake, pyarrow, pydantic, click"


@dataclass(frozen=True)
class Size:
    name: str
    traces: int
    goldens: int
    nights: int


SIZES = (Size("small", 50, 5, 3), Size("usual", 5_000, 50, 36), Size("tenfold", 50_000, 500, 365))


def make_project(folder: Path, size: Size) -> str:
    """Gives the id of one of its traces."""
    project = Project.load(folder, store=str(folder / ".tracekit"))
    for body in request_bodies(size.traces):
        project.store.add(body)
    found = project.query(f"SELECT trace_id FROM traces ORDER BY trace_id LIMIT {size.goldens}")
    trace_ids = found["trace_id"].to_pylist()
    promote(project, project.store.trajectories(trace_ids))
    for night in range(size.nights):
        started = datetime.now(UTC) - timedelta(days=size.nights - night)
        run = make_run(night, cases=50, rate=0.93, started_at=started)
        project.store.write_file(RUNS.name, RunFile.of(run).name, run_table(run, []))
    return trace_ids[0]


def commands(trace_id: str) -> list[list[str]]:
    return [
        ["sql", "SELECT name, count(*) FROM tool_calls GROUP BY 1"],
        ["traces"],
        ["show", trace_id],
        ["promote", trace_id],
        ["coverage"],
        ["drift"],
        ["drift", "--production"],
        ["report", "--format", "html"],
        ["certify"],
        ["gate"],
        ["doctor"],
        ["tag", trace_id, "reviewed"],
        ["maintain"],
    ]


def seconds(folder: Path, *arguments: str) -> float:
    def run() -> None:
        ended = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=peer_environment(), capture_output=True
        )
        # A blocked gate or too few traces is an answer. Bad input or a crash is not.
        if ended.returncode == 2 or b"Traceback" in ended.stderr:
            raise RuntimeError(ended.stderr.decode())

    return best_of(run, 2, cpu_seconds)


def measure(full: bool) -> Iterator[Figure]:
    for size in SIZES if full else SIZES[:1]:
        folder = Path(tempfile.mkdtemp())
        try:
            trace_id = make_project(folder, size)
            floor = seconds(folder, "-c", LIBRARIES)
            for command in commands(trace_id):
                name = " ".join(word for word in command if word == command[0] or word == "--production")
                has_target = size.name == "small" and name in ("sql", "traces", "show")
                yield Figure(
                    f"`{name}`, {size.traces:,} traces, {size.goldens} goldens, {size.nights} nights",
                    seconds(folder, "-m", "tracekit", *command),
                    "CPU-s",
                    "importing the libraries",
                    floor,
                    "within 0.25 s of that" if has_target else "",
                )
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main(measure)
