"""What tests share: paths, the command line, and servers."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
CORPUS = REPOSITORY / "tests/data/corpus"
AGENTS = REPOSITORY / "tests/data/agents"
PUBLIC = REPOSITORY.parent / "shared/public"

needs_public_data = pytest.mark.skipif(
    not PUBLIC.is_dir(), reason="the public data sets are not beside the checkout"
)


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def text(self):
        return self.stdout + self.stderr


def run_tracekit(*arguments, stdin=None, env=None, cwd=None, encoding="utf-8"):
    """The command in a process of its own, as a user runs it."""
    process = subprocess.run(
        [sys.executable, "-m", "tracekit", *map(str, arguments)],
        input=stdin or "",
        capture_output=True,
        encoding=encoding,
        cwd=cwd,
        env={**os.environ, **(env or {})},
    )
    return Finished(process.returncode, process.stdout, process.stderr)


def invoke_tracekit(*arguments, stdin=None):
    """The command in this process, which spares the imports."""
    from click.testing import CliRunner

    from tracekit.cli import main

    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    return Finished(result.exit_code, result.stdout, result.stderr)


@contextmanager
def model_server(*flags):
    """The scripted model on a free port. Gives its base URL."""
    command = [sys.executable, AGENTS / "model_server.py", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip().partition("=")[2]
        finally:
            process.terminate()


def needs_program(name):
    """CI installs each of them, so there a missing one fails the test."""
    missing = shutil.which(name) is None and os.environ.get("CI") != "true"
    return pytest.mark.skipif(missing, reason=f"{name} is not on PATH")
