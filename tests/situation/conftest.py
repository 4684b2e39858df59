import json
import os
import shutil
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from examples.frameworks.scripted_model import Handler
from tests.support import invoke_tracekit, run_tracekit
from tests.support.frameworks import STACKS, AgentProject

_APART = {
    stack.module.removesuffix("_agent").replace("google_", "google."): stack
    for stack in STACKS
    if stack.requirements
}
"""The frameworks that have an environment of their own, by the name that a program imports."""


class Model(ThreadingHTTPServer):
    """Answers with `script(messages)`, or as the judge with `judge(question)`: a text, or a call."""

    release = "1"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = self.judge = None
        self.requests = []

    def reply(self, model, messages, tools):
        if model == "gpt-4o":
            return self.judge(json.loads(messages[-1]["content"]))
        self.requests.append(messages)
        return self.script(messages)


@pytest.fixture
def model(monkeypatch):
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        yield server
        server.shutdown()


class Shop(ThreadingHTTPServer):
    """Stands for the world outside. `source` gives an agent `reach()`, which posts to it."""

    visits = 0

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.visits += 1
            self.send_response(204)
            self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.source = f"""
            from urllib.request import urlopen
            def reach(): urlopen("http://{self.address}/", b"")
        """


@pytest.fixture
def shop():
    with Shop() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class App:
    """An agent's project in the working folder, driven through the commands."""

    _stack = None

    def write(self, *sources, settings=""):
        shutil.rmtree("__pycache__", ignore_errors=True)
        imports = "".join(sources)
        self._stack = next((stack for name, stack in _APART.items() if f"from {name}" in imports), None)
        Path("app.py").write_text("".join(map(textwrap.dedent, sources)))
        Path("tracekit.toml").write_text(f'agent = "app:agent"\n{settings}')

    def edit(self, old, new):
        source = Path("app.py").read_text()
        assert old in source
        Path("app.py").write_text(source.replace(old, new))
        shutil.rmtree("__pycache__", ignore_errors=True)

    def record(self, statements, **variables):
        program = f"from app import *\n{textwrap.dedent(statements)}"
        python = self._stack.python if self._stack else sys.executable
        done = self._run("run", "--", python, "-c", program, **variables)
        assert done.code == 0, done.text

    def _run(self, *arguments, **variables):
        if not self._stack:
            return run_tracekit(*arguments, env=variables)
        project = AgentProject(self._stack, Path.cwd(), variables)
        return project.tracekit(*arguments, model_url=os.environ.get("OPENAI_BASE_URL", ""))

    def promote(self, *flags):
        done = invoke_tracekit("promote", "--since", "30d", *flags)
        assert done.code == 0, done.text
        goldens = (json.loads(path.read_text()) for path in Path("golden_trajectories").glob("*.json"))
        return sorted(goldens, key=lambda golden: str(golden["input"]))

    def golden(self, **fields):
        Path("golden_trajectories").mkdir(exist_ok=True)
        Path("golden_trajectories/case.json").write_text(json.dumps({"tool_calls": [], **fields}))

    def replay(self, *flags):
        done = (self._run if self._stack else invoke_tracekit)("replay", "--runs", 1, "--json", *flags)
        assert done.code != 2, done.text
        return done.json

    def shown(self, trial):
        return invoke_tracekit("show", trial["trace_id"], "--json").json

    def answer(self, trial):
        return self.shown(trial)["output_text"]

    def faults(self, *flags):
        """Gives why a replay's trials failed. It is empty only if the run passed."""
        run = self.replay(*flags)
        scores = (score for trial in run["trials"] for score in trial["scores"])
        reasons = {score["reason"] for score in scores if not score["passed"]}
        assert bool(reasons) == (run["verdict"] != "pass"), run["reasons"]
        return reasons


@pytest.fixture
def app(folder):
    return App()
