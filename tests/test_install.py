"""The ways in which users get tracekit, each with the base dependencies alone."""

import subprocess
import sys

import pytest

from tests.support import REPOSITORY

UV = [sys.executable, "-m", "uv", "--quiet"]


def wheel(folder):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder / "dist", REPOSITORY], check=True)
    return [*folder.glob("dist/*.whl")]


def git_url(folder):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return [f"git+{REPOSITORY.as_uri()}"]


def oldest_dependencies(folder):
    """An agent's pins may hold any of them down to the bound that pyproject.toml gives."""
    return ["--resolution", "lowest-direct", REPOSITORY]


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url, oldest_dependencies])
def test_an_install_runs_the_demo_outside_the_checkout(source, folder):
    subprocess.run([*UV, "venv", "--python", sys.executable, "venv"], check=True)
    subprocess.run([*UV, "pip", "install", "--python", "venv", *source(folder)], check=True)
    story = subprocess.check_output(["venv/bin/tracekit", "demo"], text=True)
    assert "REGRESSED" in story
    assert "route_to_queue.queue billing → technical" in story
    subprocess.run(
        [folder / "venv/bin/tracekit", "report", "--output", "run.html"], cwd="tracekit-demo", check=True
    )
    assert "support-model-2026-12" in (folder / "tracekit-demo/run.html").read_text()
