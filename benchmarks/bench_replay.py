"""What replay adds to the model's own time, and how long the command takes to start."""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path

from benchmarks.measure import Figure, best_of, cpu_seconds, main
from benchmarks.peers import peer_environment, peer_python
from tests.data.agents import model_server
from tests.support import AGENTS

CASES, AT_ONCE, MODEL_SECONDS = 50, 25, 1.0
MODEL_CALLS_A_TRIAL = 3
PLAIN_AGENT = f"""
import time
import tracekit

@tracekit.tool
def route(queue):
    return "T-1"

def agent(text):
    time.sleep({MODEL_SECONDS})
    return route("billing")
"""


class SlowModel(model_server.Handler):
    def decide(self, body: dict) -> model_server.Reply:
        time.sleep(MODEL_SECONDS / MODEL_CALLS_A_TRIAL)
        return super().decide(body)


class BusyServer(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def slow_model() -> Iterator[str]:
    with BusyServer(("127.0.0.1", 0), SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def run(*command: object, cwd: Path | None = None, **variables: str) -> None:
    environment = peer_environment() | variables
    subprocess.run(list(map(str, command)), cwd=cwd, env=environment, check=True, stdout=subprocess.DEVNULL)


def replay_overhead(title: str, module: str, settings: str, model_url: str) -> Figure:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "plain_agent.py").write_text(PLAIN_AGENT)
        (folder / "tracekit.toml").write_text(f'agent = "{module}:agent"\n{settings}')

        def python(*arguments: object) -> None:
            run(sys.executable, *arguments, cwd=folder, OPENAI_BASE_URL=model_url, PYTHONPATH=str(AGENTS))

        python("-m", "tracekit", "capture", "case-0", "--input", "I was charged twice")
        for number in range(1, CASES):
            shutil.copy(
                folder / "golden_trajectories/case-0.json", folder / f"golden_trajectories/case-{number}.json"
            )
        floor = CASES / AT_ONCE * MODEL_SECONDS + best_of(lambda: python("-c", f"import {module}"), 2)
        seconds = best_of(
            lambda: python("-m", "tracekit", "replay", "--runs", 1, "--concurrency", AT_ONCE), 2
        )
    name = f"replay of {CASES} cases, {AT_ONCE} at a time, 1 s of model each: {title}"
    return Figure(name, seconds, "s", "the model's time and one import", floor, "within 2 s of that")


def own_time(cases: int, calls: int) -> Figure:
    """With no model to wait for, all of the time is ours."""
    agent = "import tracekit\n@tracekit.tool\ndef step(n): return n\n"
    agent += f"def agent(text): return str(sum(map(step, range({calls}))))"
    golden = {
        "input": "count",
        "tool_calls": [{"name": "step", "args": {"n": n}, "result": n} for n in range(calls)],
        "output_text": str(sum(range(calls))),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "counter.py").write_text(agent)
        (folder / "golden_trajectories").mkdir()
        for number in range(cases):
            (folder / f"golden_trajectories/case-{number}.json").write_text(json.dumps(golden))
        command = (sys.executable, "-m", "tracekit", "replay", "--agent", "counter:agent", "--runs", 1)
        seconds = best_of(lambda: run(*command, cwd=folder), 1)
    return Figure(f"replay of an agent that takes no time: {cases:,} × {calls:,} calls", seconds, "s")


def start_up(full: bool) -> Figure:
    def help_seconds(program: Path) -> float:
        return best_of(lambda: run(program, "--help"), 5, cpu_seconds)

    ours = help_seconds(Path(sys.executable).with_name("tracekit"))
    theirs = (
        help_seconds(peer_python("agentevals", "agentevals-cli").with_name("agentevals")) if full else None
    )
    return Figure("`tracekit --help`", ours, "CPU-s", "agentevals-cli" if full else "", theirs, "ratio 0.25")


def demo() -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        seconds = best_of(lambda: run(sys.executable, "-m", "tracekit", "demo", cwd=Path(folder)), 1)
    return Figure("`tracekit demo`", seconds, "s", target="under 30 s")


def measure(full: bool) -> Iterator[Figure]:
    yield start_up(full)
    loop_tools = [
        f"support_tools:{name}" for name in ("classify_intent", "lookup_customer", "route_to_queue")
    ]
    with slow_model() as url:
        yield replay_overhead("@tool functions", "plain_agent", "", url)
        yield replay_overhead("openai SDK", "openai_loop_agent", f"intercept = {loop_tools}", url)
        yield replay_overhead("LangGraph", "langgraph_agent", "", url)
    for cases, calls in ((5, 3), (50, 3), (500, 3), (1, 100), (1, 1000), *([(5000, 3)] if full else [])):
        yield own_time(cases, calls)
    if full:
        yield demo()


if __name__ == "__main__":
    main(measure)
