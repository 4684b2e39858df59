"""Coding agents: their shell really runs, in a folder that vanishes, and the files are scored."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from examples.coding.model import CodingModel
from tests.support import run_tracekit
from tests.support.projects import write_golden

slow = pytest.mark.slow

EXAMPLE = Path(__file__).parents[4] / "examples/coding"
SHELL_AGENT = """
    import subprocess, tracekit

    @tracekit.tool
    def bash(command):
        return subprocess.run(command, shell=True, capture_output=True, text=True).stdout

    def agent(text):
        bash(text)
        return "Done."
"""
FILES = {"a.txt": "old\n", "tests/expected": "new\n", "gone.txt": ""}
BY_CHECK = {"check": "cmp a.txt tests/expected", "protect": ["tests/"]}
BY_CHANGES = {"changes": {"a.txt": "new\n", "gone.txt": None}, "ignore": ["*.log"]}


def write_case(name, command, **workspace):
    write_golden(
        name, input=command, tool_calls=[], output_text=None, workspace={"tools": ["bash"], **workspace}
    )


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", *identity, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def test_the_files_or_the_check_decide(project, replay, outside):
    project(SHELL_AGENT)
    Path("golden_trajectories/charged.json").unlink()
    cases = {
        "right": ("sed -i s/old/new/ a.txt; rm gone.txt; echo x > run.log", BY_CHANGES, None),
        "wrong-text": ("echo New > a.txt; rm gone.txt", BY_CHANGES, r"a.txt has 'New\n' in line 1"),
        "kept": ("echo new > a.txt", BY_CHANGES, "gone.txt did not change"),
        "further": ("echo new > a.txt; rm gone.txt; touch b.txt", BY_CHANGES, "b.txt changed"),
        "checked": (f"cp tests/expected a.txt; rm -rf ../start-* {Path.cwd()}/app.py", BY_CHECK, None),
        "check-fails": ("echo other > a.txt", BY_CHECK, "exited with 1"),
        "cheats": ("cp a.txt tests/expected", BY_CHECK, "tests/expected changed, but is protected"),
        "idle": ("true", {"check": "true"}, "no file changed"),
        "sealed-check": ("touch b", {"check": f"! curl -sd x {outside.url}/check"}, None),
    }
    for name, (command, scoring, _) in cases.items():
        write_case(name, command, files=FILES, **scoring)
    reasons = {trial.case_id: trial.reason for trial in replay(match="strict").trials}
    for name, (_, _, words) in cases.items():
        assert words in reasons[name] if words else reasons[name] is None, name
    assert (Path("app.py").exists(), Path("a.txt").exists(), outside.reached) == (True, False, [])


def test_a_workspace_starts_from_one_commit_and_leaves_the_repository_alone(project, replay):
    Path("a.txt").write_text("old\n")
    git("init"), git("add", "a.txt"), git("commit", "-m", "Start")
    start = git("rev-parse", "HEAD")
    Path("a.txt").write_text("solved\n")
    git("commit", "-am", "Solve it")
    project("""
        import subprocess

        def agent(text, workspace):
            subprocess.run(text, shell=True, cwd=workspace)
            return "Done."
    """)
    command = "git log --all --format=%s >> a.txt"
    write_case("charged", command, commit=start, changes={"a.txt": "old\nStart\n"})
    assert (replay().verdict, Path("a.txt").read_text()) == ("pass", "solved\n")


@pytest.mark.parametrize(
    ("workspace", "words"),
    [
        ({"files": {"../a.txt": ""}, "check": "true"}, "must be a path inside the workspace"),
        ({"files": FILES}, "nothing checks the work"),
        ({"commit": "0" * 40, "check": "true"}, "The workspace of charged cannot be set up"),
    ],
)
def test_a_workspace_that_is_wrong_is_refused(workspace, words, project, cli):
    project(SHELL_AGENT)
    write_case("charged", "true", **workspace)
    result = cli("replay")
    assert (result.code, words in result.text) == (2, True)


@slow
def test_a_check_that_cannot_run_is_no_pass_and_a_command_is_told_its_workspace(project, replay):
    Path("agent.sh").write_text(
        """touch "$TRACEKIT_WORKSPACE/b"; echo '{"tool_calls": [], "output_text": "Done."}'"""
    )
    project("", 'tools = "recorded"', agent="sh agent.sh")
    write_case("charged", "", check="test -f b")
    assert replay().verdict == "pass"
    write_case("charged", "", check="no-such-test-runner")
    assert replay().verdict == "inconclusive"


@slow
def test_the_example_is_captured_measured_and_rescored(folder, cli, monkeypatch):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    Path("start").mkdir()
    Path("start/service.ini").write_text("timeout = 5\n")
    with CodingModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        captured = cli(
            "capture", "new", "--input", "timeout", "--workspace", "start", "--workspace-tool", "bash"
        )
        assert captured.code == 0, captured.text
        golden = json.loads(Path("golden_trajectories/new.json").read_text())
        assert golden["workspace"]["changes"] == {"service.ini": "timeout = 30\n"}
        assert cli("replay", "--mode", "contract", "--case", "new").code == 0
        model.mistakes = 0.25
        run = cli("baseline", "--runs", 4, "--force", "--json").json
        model.shutdown()
    assert sum(not trial["passed"] for trial in run["trials"]) == model.mistakes_made > 0
    assert cli("score", run["run_id"], "--json").json["pass_rate"] == run["pass_rate"]


@slow
def test_a_recorded_run_is_promoted_with_what_its_commands_do_to_the_files(folder, cli, monkeypatch):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.json"))
    for name, text in {"start": "timeout = 5\n", "work": "timeout = 5\n", "done": "timeout = 30\n"}.items():
        Path(name).mkdir()
        Path(name, "service.ini").write_text(text)
    program = "import agent, os; os.chdir('work'); agent.solve('Raise the timeout')"
    with CodingModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        assert run_tracekit("run", "--", sys.executable, "-c", program).code == 0
        assert "--workspace-tool bash" in cli("promote", "--since", "1h", "--dry-run").text

        promote = ("promote", "--since", "1h", "--workspace-tool", "bash", "--workspace")
        assert "change no file" in cli(*promote, "done").text
        assert "exited with 1" in cli(*promote, "start", "--check", "grep 300 service.ini").text
        [promoted] = cli(*promote, "start", "--json").json
        golden = json.loads(Path(promoted["path"]).read_text())
        assert golden["workspace"]["changes"] == {"service.ini": "timeout = 30\n"}
        assert "one workspace has one outcome" in cli(*promote, "start").text
        model.mistakes = 0.3
        run = cli("baseline", "--runs", 8, "--force", "--json").json
        model.shutdown()
    assert sum(not trial["passed"] for trial in run["trials"]) == model.mistakes_made > 0
