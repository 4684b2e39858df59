import json
import sys

import pytest

from tests.support import AGENTS, run_tracekit

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _loop_agent(folder, monkeypatch, model_url):
    monkeypatch.setenv("PYTHONPATH", str(AGENTS))
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    (folder / "golden_trajectories").mkdir()
    calls = [{"name": name, "args": {}, "result": 1} for name in ("classify_intent", "route_to_queue")]
    (folder / "golden_trajectories/case.json").write_text(json.dumps({"input": "hi", "tool_calls": calls}))
    (folder / "tracekit.toml").write_text(
        'agent = "openai_loop_agent:agent"\nintercept = ["support_tools:classify_intent"]'
    )


def test_it_tells_what_is_recorded_and_which_tool_would_really_run(cli):
    finished = cli("doctor", "--json")
    found = {each["framework"]: each for each in finished.json["frameworks"]}
    assert all(each["recorded"] and each["played_back"] for each in found.values())
    assert [name for name, each in found.items() if each["used"]] == ["openai SDK"]
    assert finished.json["tools"] == ["classify_intent"]
    [problem] = finished.json["problems"]
    assert (finished.code, problem.partition(",")[0]) == (2, "The goldens call route_to_queue")


@pytest.mark.slow
def test_it_lists_no_tool_that_a_framework_made_for_itself(cli, folder):
    (folder / "app.py").write_text("import strands\n@strands.tool\ndef refund(): ...\ndef agent(text): ...")
    assert (
        "Tools played back: refund, those of its frameworks\n" in cli("doctor", "--agent", "app:agent").stdout
    )


def test_it_names_a_missing_extra(cli, folder):
    (folder / "smolagents").mkdir()
    (folder / "smolagents/__init__.py").touch()
    (folder / "smolagents/agents.py").touch()
    (folder / "app.py").write_text("import smolagents\nprint('loading')\nagent = lambda text: text")
    finished = cli("doctor", "--agent", "app:agent")
    assert finished.code == 2
    assert (
        "Problem: smolagents is not recorded until you run: pip install openinference-instrumentation-"
        in finished.stdout
    )


def test_with_no_agent_it_finds_the_tools_that_no_hook_stood_before(cli, folder):
    (folder / "tracekit.toml").unlink()
    finished = cli("doctor")
    assert (finished.code, "cannot be checked until an agent is named" in finished.stdout) == (0, True)

    program = (sys.executable, AGENTS / "openai_loop_agent.py", "a refund")
    assert run_tracekit("run", "--", *program).code == 0
    assert cli("promote", "--sample", 1).code == 0
    finished = cli("doctor")
    assert (finished.code, "route_to_queue, which cannot be played back" in finished.stdout) == (2, True)


def test_a_private_method_is_offered_for_the_tool_of_its_name(cli, folder):
    (folder / "desk.py").write_text("class Desk:\n  def _route_to_queue(self): ...\ndef agent(text): ...")
    finished = cli("doctor", "--agent", "desk:agent")
    assert "desk:Desk._route_to_queue as route_to_queue" in " ".join(
        (finished.stdout + finished.stderr).split()
    )


def test_the_provider_of_a_langchain_model_is_loaded_once_and_not_in_each_trial(cli, folder):
    (folder / "tracekit.toml").write_text('agent = "late:agent"')
    (folder / "late.py").write_text(
        "import sys\nfrom langchain.chat_models import init_chat_model\n"
        "def agent(text): return 'ready' if 'langchain_openai' in sys.modules else 'cold'"
    )
    assert cli("capture", "late", "--input", "hi").code == 0
    assert json.loads((folder / "golden_trajectories/late.json").read_text())["output_text"] == "ready"
