"""The shipped example on PostgreSQL and Chromium, broken in each of three ways."""

import json
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support import REPOSITORY, needs_program
from tests.support.databases import PASSWORD
from tests.support.servers import free_ports
from tests.support.tickets import edit

pytestmark = [pytest.mark.slow, needs_program("chromium")]


@pytest.fixture
def shipped(folder, monkeypatch, model_url):
    [port] = free_ports(1)
    leftovers = shutil.ignore_patterns(".tracekit", "*.db", "*_drafts", "*_retired")
    shutil.copytree(REPOSITORY / "examples/helpdesk", folder, dirs_exist_ok=True, ignore=leftovers)
    edit("tracekit.toml", "8750", str(port))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("HELPDESK_PORT", str(port))
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")


@pytest.fixture
def helpdesk(shipped, postgres, monkeypatch):
    url = postgres.url.replace("${PGPASSWORD}", quote(PASSWORD, safe=""))
    monkeypatch.setenv("HELPDESK_DATABASE", url.replace("postgresql:", "postgresql+psycopg:"))
    edit("tracekit.toml", "sqlite:///helpdesk.db", "${HELPDESK_DATABASE}")


def first_trial(cli, case="double-charge"):
    run = cli("replay", "--tools", "live", "--case", case, "--max-calls", 1, "--json").json
    trial = run["trials"][0]
    failed = {score["evaluator"]: score["reason"] for score in trial["scores"] if not score["passed"]}
    return trial["failure_class"], failed


def test_it_passes_as_shipped(cli, shipped):
    done = cli("replay", "--tools", "live", "--runs", 1, "--json")
    assert (done.code, done.json["pass_rate"]) == (0, 1)


def test_a_captured_case_passes_and_its_checks_are_the_shipped_ones(cli, helpdesk):
    shipped = json.loads(Path("golden_trajectories/double-charge.json").read_text())
    Path("setup.json").write_text(json.dumps(shipped["state"]["setup"]))
    cli("capture", "again", "--state", "--setup", "setup.json", "--input-json", json.dumps(shipped["input"]))
    captured = json.loads(Path("golden_trajectories/again.json").read_text())
    assert captured["state"]["changes"] == shipped["state"]["changes"]
    assert cli("replay", "--tools", "live", "--runs", 1).code == 0
    browser = cli("sql", "SELECT passed FROM scores WHERE evaluator = 'state.browser'", "--json")
    assert browser.json == [{"passed": True}]
    stored = b"".join(path.read_bytes() for path in Path(".tracekit").rglob("*") if path.is_file())
    assert b"w0rd" not in stored


def test_a_broken_endpoint_is_an_application_bug(cli, helpdesk):
    edit("app.py", "SET queue = :queue, ", "SET ")
    kind, failed = first_trial(cli)
    assert kind == "application bug"
    assert failed.keys() == {"state.sql", "state.http", "state.changes", "state.browser"}
    assert 'queue is "inbox", golden has "billing"' in failed["state.changes"]
    assert Path(failed["state.browser"].partition("screenshot: ")[2].rstrip(")")).is_file()


def test_a_stale_row_is_a_regression(cli, helpdesk):
    edit("app.py", '"DELETE FROM triage WHERE ticket_id = :id",', "")
    edit("tracekit.toml", "wait = 1", "wait = 0")
    done = cli("replay", "--tools", "live", "--case", "app-crash")
    assert done.code == 1
    assert "application bug" in done.stdout and "triage: a row was not removed" in done.stdout


def test_an_endpoint_that_crashes_is_an_application_bug_and_no_outage(cli, helpdesk):
    edit("app.py", "order | event", "1 / 0")
    assert first_trial(cli, "app-crash")[0] == "application bug"


def test_a_swapped_model_is_an_agent_error(cli, helpdesk, drifted_model_url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", drifted_model_url)
    kind, failed = first_trial(cli)
    assert kind == "agent error"
    assert "route_to_queue.queue" in failed["match"]


def test_a_renamed_column_is_a_stale_case(cli, helpdesk):
    edit("schema.sql", "description", "summary")
    edit("app.py", "ticket_id, description)", "ticket_id, summary)")
    assert first_trial(cli) == ("stale case", {"state.setup": "the column events.description is gone"})
    outdated = cli("coverage", "--json").json["outdated"]
    assert [case["reasons"] for case in outdated] == [["the column events.description is gone"]] * 2


def test_coverage_names_what_no_case_reaches(cli, helpdesk):
    edit("schema.sql", "('normal', 'high')", "('normal', 'high', 'urgent')")
    assert cli("coverage", "--json").json["untouched"] == [
        {"kind": "value", "name": "route_to_queue.queue", "value": "general"},
        {"kind": "value", "name": "tickets.priority", "value": "normal"},
        {"kind": "value", "name": "tickets.priority", "value": "urgent"},
    ]
