import json
import re
from pathlib import Path

import pytest

from tests.support.corpus import Scenario
from tests.support.traffic import add_run
from tracekit_collectors.ingest.otlp import request_from_json
from tracekit_replay.goldens.files import load_goldens
from tracekit_replay.project import Project

ROUTE = ("route", {"queue": "billing"}, "T-1")
SEARCH = ("search", {"q": "hours"}, "9 to 5")


@pytest.fixture
def project(folder):
    return Project.load()


def test_traces_filters_and_leaves_trials_out(cli, project):
    old, new = add_run(project, "Refund 100%", [ROUTE]), add_run(project, "Hours?", [SEARCH])
    add_run(project, "Refund 100%", [ROUTE], run_id="night")

    def listed(*options):
        return [row["trace_id"] for row in cli("traces", "--json", *options).json]

    assert cli("tag", old[:10], "golden").code == 0
    assert listed("--where", "true OR true") == listed("--service", "shop") == [new, old]
    assert listed("--tag", "golden") == listed("--text", "REFUND 100%") == [old]
    assert listed("--limit", 1, "--since", "2020-01-01") == [new]
    assert listed("--until", "2020-01-01") == listed("--since", "2026-05-29") == []
    assert listed("--since", "2026-05-28", "--until", "2026-05-28") == [new, old]
    assert "Hours?" in cli("traces").stdout
    assert cli("traces", "--where", "nonsense").code == cli("traces", "--since", "soon").code == 2


def test_show(cli, project):
    scenario = Scenario("langgraph-openinference/error")
    project.store.add(scenario.payload)
    [expected] = scenario.expected["trajectories"]
    tree = cli("show", expected["trace_id"][:6].upper()).stdout
    assert "└─ tool lookup_customer" in tree
    assert "error: ConnectionError" in tree
    assert "result: Ticket T-7781 queued in billing" in tree
    shown = cli("show", expected["trace_id"], "--json").json
    assert expected.keys() <= shown.keys()
    assert shown["tool_calls"][2]["result"] == expected["tool_calls"][2]["result"]


def test_a_call_with_no_span_is_shown_after_the_reply_that_asked_for_it(cli, project):
    scenario = Scenario("openai-sdk-openinference/sequential")
    project.store.add(scenario.payload)
    [expected] = scenario.expected["trajectories"]
    steps = re.findall(r"(asks for:|tool) (\w+)", cli("show", expected["trace_id"]).stdout)
    assert steps == [
        (step, call["name"]) for call in expected["tool_calls"] for step in ("asks for:", "tool")
    ]


def test_show_explains_a_trace_that_is_no_agent_run(cli, project):
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "GET /health"}
    request = request_from_json({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    project.store.add(request.SerializeToString())
    shown = cli("show", "abab")
    assert "GET /health" in shown.stdout
    assert "To add a convention" in shown.stderr
    assert cli("promote", "abab").code == 2


def test_an_id_must_name_one_trace(cli, project):
    add_run(project, "One"), add_run(project, "Other")
    assert "Give more of the id" in cli("show", "0").stderr
    assert "has no trace" in cli("show", "f").stderr
    assert cli("tag", "zz", "golden").code == 2


def test_refused_traces_do_not_stop_the_others(cli, project):
    project.store.add(Scenario("openai-sdk-otel-genai/no-content").payload)
    add_run(project, "Crash", error="boom")
    add_run(project, "Crash again", error="boom")
    add_run(project, "Refund a@x.org", [ROUTE])
    add_run(project, "A trial", [ROUTE], run_id="night")
    done = cli("promote", "--where", "true")
    assert done.code == 2
    assert done.stdout.count("boom") == 1
    assert "CAPTURE_MESSAGE_CONTENT" in done.stdout
    assert "a@x.org → person1@example.com" in done.stdout
    assert len(load_goldens(project.goldens_folder)) == 1
    assert cli("promote", "--tag", "none").code == cli("promote").code == 2


def test_a_sample_spans_the_paths_and_coverage_follows(cli, project):
    for number in range(4):
        add_run(project, f"Refund my order {number}", [ROUTE])
    add_run(project, "The app crashes", [ROUTE])
    hours = add_run(project, "Hours?", [SEARCH])
    add_run(project, "Crash", [ROUTE, SEARCH], error="boom")
    add_run(project, "Down", [SEARCH, ("page", {}, OSError("down"))])

    cli("promote", "--sample", 1)
    coverage = cli("coverage", "--json").json
    assert (coverage["share"], len(coverage["uncovered"])) == (5 / 8, 3)
    assert hours in cli("coverage").stdout
    assert [each["action"] for each in cli("promote", "--sample", 1, "--json").json] == ["unchanged"]
    inputs = [each["golden"]["input"] for each in cli("promote", "--sample", 9, "--json").json]
    assert inputs == ["The app crashes", "Hours?", "Refund my order 3"]


def test_a_short_sample_says_why(cli, project):
    add_run(project, "Refund order 1", [ROUTE]), add_run(project, "Refund order 2", [ROUTE])
    assert "Sampled 1 of 2 traces" in cli("promote", "--sample", 20).stdout
    assert "--since, --until, --text" in cli("promote").stderr


def test_the_newest_trace_replaces_a_cases_behaviours_and_nothing_else(cli, project):
    def routed(queue):
        return add_run(project, "Refund a@x.org", [("route", {"queue": queue, "by": "a@x.org"}, "T-1")])

    [path] = [Path(each["path"]) for each in cli("promote", routed("billing"), "--json").json]
    own = {"tags": ["vip"], "rules": [{"tool": "log", "ignore": True}], "expect": {"rubric": "Polite"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | own))
    assert "--replace" in cli("promote", routed("sales")).stdout
    routed("technical")
    for actions in (["replaced", "unchanged", "unchanged"], ["unchanged"] * 3):
        done = cli("promote", "--text", "Refund", "--replace", "--json")
        assert [each["action"] for each in done.json] == actions
    golden = json.loads(path.read_text())
    assert golden["tool_calls"][0]["args"] == {"queue": "technical", "by": "person1@example.com"}
    assert "variants" not in golden and own.items() <= golden.items()


@pytest.mark.parametrize("command", [["traces"], ["report"], ["promote", "ab"], ["accept", "latest", "a"]])
def test_a_named_store_that_does_not_exist_is_pointed_out(cli, command):
    done = cli(*command, "--store", "misspelt")
    assert (done.code, "There is no store" in done.stderr) == (0 if command == ["traces"] else 2, True)
    assert "There is no store" not in cli("traces").stderr


@pytest.mark.parametrize(
    "command",
    [["import", "nope.json"], pytest.param(["doctor", "--agent", "nope:x"], marks=pytest.mark.slow)],
)
def test_bad_input_is_an_error_in_json_too(cli, command):
    done = cli(*command, "--json")
    assert (done.code, "nope" in done.json["error"]) == (2, True)


def test_review(cli, project):
    add_run(project, "One"), add_run(project, "Other")
    done = cli("promote", "--where", "true", "--review", "--json", stdin="n\ny\n")
    assert [each["golden"]["input"] for each in done.json] == ["Other"]
    assert [golden.input for golden in load_goldens(project.goldens_folder).values()] == ["Other"]
    changed = cli("promote", add_run(project, "Other", [ROUTE]), "--replace", "--review", stdin="y\n")
    assert '-  "tool_calls": [],' in changed.stdout


AGENT = """
import tracekit

@tracekit.tool
def route(queue):
    return "T-2"

def agent(text):
    try:
        return f"Sent to technical as {route('technical')}."
    except Exception:
        return "Sorry, that failed."
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--replace"]])
def test_a_conversation_is_accepted_and_a_live_run_gives_it_real_results(cli, project, folder, flags):
    (folder / "app.py").write_text(AGENT)
    call = {"name": "route", "args": {"queue": "billing"}, "result": "T-1"}
    turn = {"input": "Help", "tool_calls": [call], "output_text": "Sent to billing as T-1."}
    project.goldens_folder.mkdir()
    (project.goldens_folder / "help.json").write_text(json.dumps({**turn, "turns": [turn]}))
    replay = ("replay", "--agent", "app:agent", "--runs", 5)

    assert cli(*replay).code == 1
    assert "Name it with --agent" in cli("accept", "latest", "help", *flags).stderr
    assert "carried over" in cli("accept", "latest", "help", "--agent", "app:agent", *flags).stdout
    assert cli(*replay, "--json").json["pass_rate"] == 1

    cli(*replay, "--tools", "live")
    assert '"result": "T-2"' in cli("accept", "latest", "help", *flags).stdout
    assert cli("accept", "latest", "help", *flags, "--json").json["diff"] == ""
    assert cli(*replay, "--json").json["pass_rate"] == 1
    assert len(load_goldens(project.goldens_folder)["help"].turns[0].variants) == (0 if flags else 1)
