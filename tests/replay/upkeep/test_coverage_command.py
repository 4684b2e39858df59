import json
import shutil
import threading
from http.server import HTTPServer
from pathlib import Path

import pytest

from tests.data.agents import model_server
from tests.support import AGENTS
from tests.support.projects import write_golden, write_settings
from tests.support.tickets import SCHEMA, edit, write_ticket_project

ROUTE = {"name": "route", "args": {"queue": "billing"}}
QUERY = {"sql": [{"query": "SELECT queue FROM tickets", "rows": [{"queue": "billing"}]}]}


def suite():
    return {path.name: path.read_text() for path in Path("golden_trajectories").iterdir()}


def test_outdated_goldens_are_listed_and_retired_only_when_asked(cli):
    database = write_ticket_project()
    write_golden("good", tool_calls=[ROUTE], state=QUERY)
    write_golden("old-tool", tool_calls=[{"name": "forward"}])
    write_golden(
        "old-query", tool_calls=[ROUTE], state={"sql": [{"query": "SELECT lane FROM tickets", "rows": []}]}
    )
    write_golden(
        "old-variant", tool_calls=[ROUTE | {"args": {"queue": "misc"}}], variants=[{"tool_calls": [ROUTE]}]
    )
    database.seed(SCHEMA + "INSERT INTO tickets (id) VALUES (1)")
    before = suite()

    found = cli("coverage", "--json").json
    assert {case["case_id"]: case["reasons"] for case in found["outdated"]} == {
        "old-query": ["a query no longer runs: no such column: lane"],
        "old-tool": ["the tool forward is gone"],
        "old-variant": ['route.queue no longer takes "misc"'],
    }
    gaps = [(gap["name"], gap["value"]) for gap in found["untouched"]]
    assert gaps == [("refund", None), ("route.queue", "sales"), ("tickets.queue", "sales"), ("refunds", None)]
    assert suite() == before
    assert database.rows("SELECT queue FROM tickets") == [(None,)]

    Path("golden_trajectories_retired").mkdir()
    Path("golden_trajectories_retired/old-tool.json").write_text("earlier")
    assert "moved to golden_trajectories_retired/old-tool-2.json" in cli("coverage", "--retire").stdout
    assert Path("golden_trajectories_retired/old-tool-2.json").read_text() == before["old-tool.json"]
    assert suite().keys() == {"good.json", "old-variant.json"}
    assert json.loads(suite()["old-variant.json"])["tool_calls"] == [ROUTE]


@pytest.mark.parametrize(
    "source", ["raise ImportError('no such package')", "def agent(text): open('ran', 'w')"]
)
def test_tools_that_cannot_be_seen_are_not_called_gone(cli, source):
    Path("app.py").write_text(source)
    write_settings()
    write_golden()
    found = cli("coverage", "--retire", "--json").json
    assert (found["tools_from"], found["outdated"]) == (None, [])
    assert "Not all tools are known" in found["notes"][0]
    assert not Path("ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["langgraph_agent", "pydantic_ai_agent", "openai_loop_agent"])
def test_a_framework_s_tools_are_read_without_running_one(cli, monkeypatch, model_url, name):
    for module in (name, "support_tools"):
        shutil.copy(AGENTS / f"{module}.py", ".")
    write_settings(agent=f"{name}:agent")
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    assert cli("capture", "charged", "--input", "I was charged twice").code == 0
    monkeypatch.setenv("TOOL_LOG", "tools.log")
    is_plain = name == "openai_loop_agent"
    if not is_plain:
        edit("support_tools.py", "priority", "urgency")
    found = cli("coverage", "--json").json
    assert found["tools_from"] == ("the newest traces" if is_plain else "the agent")
    assert [gap["name"] for gap in found["untouched"]] == ["lookup_customer"]
    assert ("the argument route_to_queue.priority is gone" in str(found["outdated"])) != is_plain
    assert not Path("tools.log").exists()


class Planner(model_server.Handler):
    """The scripted model server, with a script for planning."""

    def decide(self, body):
        question = json.loads(body["messages"][-1]["content"])
        self.server.questions.append(question)
        setup = {"tickets": [{"id": 1, "sender": "ada@lovelace.org"}]}
        replies = {
            "route.queue": f"Here:\n```json\n{json.dumps({'input': 'I want to buy', 'setup': setup})}\n```",
            "refund": json.dumps({"input": "Money back"}),
            "tickets.queue": json.dumps({"input": "x", "setup": {"tickets; DROP TABLE refunds": [{}]}}),
        }
        return model_server.Reply(replies.get(question["gap"]["name"], "I cannot."))


@pytest.fixture
def planner():
    with HTTPServer(("127.0.0.1", 0), Planner) as server:
        server.questions = []
        server.settings = (
            f'[planner]\nmodel = "scripted"\nbase_url = "http://127.0.0.1:{server.server_port}/v1"'
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_drafts_are_run_and_wait_for_review(cli, planner):
    write_ticket_project(f'watch = ["app.py", ".env"]\n{planner.settings}')
    write_golden(tool_calls=[ROUTE], state=QUERY)
    edit("app.py", "import sqlite3", 'import sqlite3\nAPI_KEY = "sk-proj-abcdefghijklmnopqrstuvwxyz012345"')
    Path(".env").write_text("HIDDEN=1")
    before = suite()

    drafts = {each["gap"]["name"]: each for each in cli("coverage", "--draft", "--json").json["drafts"]}
    assert {name: draft["status"] for name, draft in drafts.items()} == {
        "refund": "misses the gap",
        "route.queue": "closes the gap",
        "tickets.queue": "failed",
        "refunds": "failed",
    }
    assert suite() == before
    question = json.dumps(planner.questions[0])
    assert all(part in question for part in ("def agent", "Pay money back.", "cents INTEGER"))
    assert "abcdefghij" not in question and "HIDDEN" not in question

    assert "a draft is waiting for review" in cli("coverage", "--draft").stdout
    assert len(planner.questions) == 6
    draft = Path(shutil.move(drafts["route.queue"]["path"], "golden_trajectories"))
    assert "lovelace" not in draft.read_text() and '"queue": "sales"' in draft.read_text()
    assert cli("replay", "--tools", "live", "--case", draft.stem, "--runs", 1).code == 0


def test_drafting_needs_a_model_and_leave_to_run_tools(cli, planner):
    write_settings()
    assert "[planner]" in cli("coverage", "--draft").stderr
    write_settings(planner.settings)
    done = cli("coverage", "--draft")
    assert (done.code, planner.questions) == (2, [])
    assert "--tools live" in done.stderr
