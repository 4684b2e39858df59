import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import AGENTS, needs_program
from tests.tracekit.nightly.actions import run_workflow
from tests.tracekit.nightly.repositories import git, publish

pytestmark = [pytest.mark.slow, needs_program("git")]


@pytest.fixture
def programs(tmp_path):
    """A Python for the runners. It borrows our packages, so that pip only has to build tracekit."""
    home = tmp_path / "python"
    subprocess.run(
        [sys.executable, "-m", "uv", "venv", "-q", "--seed", "--python", sys.executable, home], check=True
    )
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin"


def test_the_workflow_of_init_runs_night_after_night(
    cli, folder, programs, webhook, model_url, drifted_model_url, monkeypatch
):
    (folder / "bot").mkdir()
    monkeypatch.chdir("bot")
    for name in ("openai_loop_agent.py", "support_tools.py"):
        shutil.copy(AGENTS / name, name)
    Path("requirements.txt").write_text("openai")
    cli("init")
    Path("tracekit.toml").write_text("runs = 5\n" + Path("tracekit.toml").read_text())
    with monkeypatch.context() as recording:
        recording.setenv("OPENAI_BASE_URL", model_url)
        assert cli("capture", "charged", "--input", "I was charged twice, zoe@example.com").code == 0
    remote = publish(folder / "bot")
    monkeypatch.setenv("TOOL_LOG", str(folder / "tools.log"))

    def run(name, model, **github):
        context = {
            f"github.{key}": value
            for key, value in {"event_name": "schedule", "repository": "a/b", **github}.items()
        }
        secrets = {
            "secrets.OPENAI_BASE_URL": model,
            "secrets.OPENAI_API_KEY": "k",
            "secrets.REGRESSION_WEBHOOK_URL": webhook.url,
        }
        return run_workflow(remote, folder / name, programs, context | secrets)

    first = run("first", model_url)
    assert [job.code for job in first.values()] == [0, 0], [job.log for job in first.values()]
    assert "no drift history" in first["replay"].summary and not webhook.take()
    assert (folder / "first/artifact/report.html").is_file()

    second = run("second", drifted_model_url)
    assert [job.code for job in second.values()] == [1, 0]
    assert "History: 1 run" in second["replay"].log and "no drift history" not in second["replay"].summary
    # Without the first night's run, the cause would be told against the goldens.
    assert "the response model changed: " in second["replay"].summary
    [alert] = webhook.take()
    assert alert.startswith("REGRESSED") and "route_to_queue.queue" in alert
    assert len(git(remote, "show", "tracekit-history:runs.txt").split()) == 2

    fork = {
        "event_name": "pull_request",
        "head_ref": "main",
        "event.pull_request.head.repo.full_name": "fork/b",
    }
    [contract] = run("fork", drifted_model_url, **fork).values()
    assert contract.code == 0 and "contract regression" in contract.summary and not webhook.take()

    Path("tracekit.toml").write_text("agnet = 1")
    git(".", "commit", "-am", "Misspell a key")
    git(".", "push", remote, "main")
    [broken] = run("broken", model_url).values()
    assert broken.code == 2 and "Nothing was checked" in broken.summary
    assert [text.partition(":")[0] for text in webhook.take()] == ["NOT CHECKED"]
    assert not (folder / "tools.log").exists()
