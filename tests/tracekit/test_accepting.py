"""From a deliberate change to a passing replay, with no tool run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import AGENTS
from tests.support.projects import write_settings
from tracekit.demo.story import NEW_MODEL, OLD_MODEL, Demo

pytestmark = pytest.mark.slow
INTERCEPT = [f"support_tools:{name}" for name in ("classify_intent", "lookup_customer", "route_to_queue")]


@pytest.mark.parametrize("module", ["langgraph_agent", "openai_loop_agent"])
def test_a_changed_write_is_accepted(cli, monkeypatch, model_url, drifted_model_url, module):
    def replay(url, *options):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        return cli("replay", "--runs", 1, *options).code

    write_settings(f"intercept = {INTERCEPT}" if "loop" in module else "", f"{module}:agent")
    monkeypatch.setenv("PYTHONPATH", str(AGENTS))
    monkeypatch.setenv("TOOL_LOG", "tools.log")
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    command = [sys.executable, "-c", f"import {module}; {module}.agent('Charged twice. zoe@x.org')"]
    subprocess.run([sys.executable, "-m", "tracekit", "run", "--", *command], check=True)
    in_production = Path("tools.log").read_text()
    assert cli("promote", "--where", "true").code == 0

    assert replay(drifted_model_url) == 1
    [run] = cli("sql", "SELECT run_id FROM runs", "--json").json
    assert 'not observed, with "billing" → "technical"' in cli("accept", "latest", "charged").stdout
    assert (replay(drifted_model_url), replay(model_url)) == (0, 0)
    assert cli("accept", run["run_id"], "charged", "--replace").code == 0
    assert (replay(drifted_model_url), replay(model_url)) == (0, 1)
    assert replay(model_url, "--mode", "contract") == 0
    assert Path("tools.log").read_text() == in_production


def test_the_demos_new_model_is_accepted(cli, folder):
    def pass_rate(model):
        demo.serve_model(model)
        return cli("replay", "--case", case_id, "--runs", 10, "--json").json["pass_rate"]

    demo = Demo(folder / "demo")
    demo.record_traffic()
    demo.promote_tagged()
    in_production = demo.real_tool_calls()
    case_id = min(path.stem for path in folder.glob("demo/golden*/*.json") if "billing" in path.read_text())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(demo.folder)
        assert pass_rate(NEW_MODEL) <= 0.3
        run_id = cli("report", "--json").json["run_id"]
        assert "with our technical team" in cli("accept", "latest", case_id).stdout
        assert pass_rate(NEW_MODEL) == pass_rate(OLD_MODEL) == 1
        cli("accept", run_id, case_id, "--replace")
        assert pass_rate(OLD_MODEL) <= 0.3 < 0.7 <= pass_rate(NEW_MODEL)
    assert demo.real_tool_calls() == in_production


def test_the_rule_that_baseline_proposes_can_be_pasted(cli):
    Path("garden.py").write_text(
        "import random, tracekit\n"
        "@tracekit.tool\n"
        "def water(bed, note): return 'ok'\n"
        "def agent(bed):\n"
        "    wordings = ['Soil is below the minimum', 'Moisture was low today', 'Dry bed, needs a top up']\n"
        "    return water(bed, random.SystemRandom().choice(wordings))\n"
    )
    (settings := Path("tracekit.toml")).write_text('agent = "garden:agent"\n[suite]\nversion = "v1"\n')
    assert cli("capture", "dry", "--input", "A1").code == 0
    printed = cli("baseline", "--runs", "40").stdout
    settings.write_text(settings.read_text() + re.search(r"^\[\[rules]]\n(.+\n)+", printed, re.MULTILINE)[0])
    assert cli("baseline", "--runs", "10", "--json").json["pass_rate"] == 1
