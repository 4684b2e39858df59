"""Stored trials are scored again after a change of rules, or of the scorer."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.projects import write_project, write_settings

pytestmark = pytest.mark.usefixtures("folder")
BASELINE = Path("tracekit-baseline.json")
AGENT = """
import os

def agent(text):
    get_plan("C-1")
    try:
        route(os.environ.get("QUEUE", "billing"))
    except Exception:
        pass
    return "Sent to billing as T-1."
"""
FORBID_LOOKUP = '[[rules]]\ntool = "get_plan"\nforbidden = true'
ANY_QUEUE = '[[rules]]\ntool = "route"\narg = "queue"\nignore = true'


def as_an_older_scorer_measured(passes):
    baseline = json.loads(BASELINE.read_text())
    entry = baseline["cases"]["charged"]
    baseline["cases"]["charged"] = {"fingerprint": entry["fingerprint"], "passes": passes, "trials": 6}
    BASELINE.write_text(json.dumps(baseline | {"format": 1}))


def test_a_run_is_scored_by_todays_rules_and_stays_in_the_history_as_it_was(cli, monkeypatch):
    monkeypatch.setenv("QUEUE", "sales")
    write_project(AGENT, ANY_QUEUE)
    run = cli("replay", "--runs", 4, "--json").json
    Path("app.py").unlink()
    same = cli("score", run["run_id"], "--json").json
    assert (same["verdict"], same["trials"]) == ("pass", run["trials"])

    write_settings()
    result = cli("score", "--json")
    assert (result.code, result.json["pass_rate"]) == (1, 0)
    assert result.json["failure_groups"][0]["step"] == "route.queue billing → sales"
    assert (
        "Of 4 stored trials, 0 passed that had failed, and 4 failed that had passed."
        in result.json["reasons"]
    )
    assert cli("sql", "SELECT verdict FROM runs", "--json").json == [{"verdict": "pass"}]


def test_a_baseline_is_pinned_again_under_new_rules_with_no_agent_call(cli):
    write_project(AGENT)
    run_id = cli("baseline", "--runs", 3, "--json").json["run_id"]
    write_settings(ANY_QUEUE)
    assert cli("replay", "--runs", 1, "--json").json["baseline_rate"] is None
    assert cli("score", "latest", "--pin").code == 2
    assert cli("score", run_id, "--pin").code == 0
    assert cli("replay", "--runs", 1, "--json").json["baseline_rate"] == 1

    before = BASELINE.read_text()
    write_settings(FORBID_LOOKUP)
    assert (cli("score", run_id, "--pin").code, BASELINE.read_text()) == (3, before)


def test_an_older_scorers_baseline_is_scored_again_or_else_cannot_raise_an_alarm(cli, monkeypatch):
    write_project(AGENT)
    cli("baseline", "--runs", 6)
    as_an_older_scorer_measured(passes=3)
    run = cli("replay", "--runs", 1, "--json").json
    assert (run["baseline_rate"], "scored again" in run["warnings"][0]) == (1, True)
    monkeypatch.setenv("QUEUE", "sales")
    assert cli("replay", "--runs", 6).code == 1

    as_an_older_scorer_measured(passes=6)
    shutil.rmtree(".tracekit")
    run = cli("replay", "--runs", 6, "--json").json
    assert run["verdict"] == "inconclusive"
    assert "Run `tracekit baseline` again" in run["warnings"][0]


@pytest.mark.parametrize(("on_a_miss", "verdict"), [("pass", "pass"), ("raise", "inconclusive")])
def test_a_write_that_missed_is_no_fault_once_the_rules_allow_it(cli, monkeypatch, on_a_miss, verdict):
    monkeypatch.setenv("QUEUE", "sales")
    write_project(AGENT.replace("pass", on_a_miss))
    assert cli("replay", "--runs", 5).code == 1
    assert cli("score").code == 1
    write_settings(ANY_QUEUE)
    assert cli("score", "--json").json["verdict"] == verdict
