import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

import tracekit
from tests.support import run_tracekit
from tests.support.projects import (
    GET_PLAN,
    GOOD_AGENT,
    ROUTE,
    tools_run,
    write_agent,
    write_golden,
    write_project,
    write_settings,
)
from tracekit_replay.project import Project
from tracekit_replay.run.checkout import read_checkout

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--case", "nothing-like-it"], "nothing was checked"),
        (["--tag", "unused"], "nothing was checked"),
        (["--runs", "0"], "nothing was checked"),
        (["--suite", "other"], 'no suite "other"'),
        (["--compare", "latest"], "no runs yet"),
    ],
)
def test_wrong_use(cli, arguments, words):
    write_project()
    result = cli("replay", *arguments)
    assert result.code == 2
    assert words in result.stderr.lower()


def test_no_goldens_is_no_dataset(cli):
    result = cli("replay", "--agent", "app:agent", "--json")
    assert result.code == 2
    assert "no dataset" in result.json["error"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('read_onyl = ["x"]', 'unknown key "read_onyl". Did you mean "read_only"?'),
        ('[suite]\nread_only = ["x"]', 'It belongs at the top level, above "suite".'),
        ('[suite]\nverison = "v1"', 'unknown key "suite.verison". Did you mean "version"?'),
        ('tools = "mocked"', "tools: Input should be 'recorded' or 'live' (found 'mocked')."),
        ("runs = five", "line 3"),
        ('[suite]\nevaluators = ["reserch"]', 'Did you mean "research"?'),
        ('[suite]\nevaluators = ["groundedness"]', "Add [judge]"),
    ],
)
def test_bad_settings(cli, settings, words):
    write_project(settings=settings)
    result = cli("replay")
    assert result.code == 2
    assert "tracekit.toml" in result.stderr
    assert words in result.stderr


def test_runs_come_from_the_variable_and_a_call_budget_stops_the_run(cli, monkeypatch):
    write_project()
    monkeypatch.setenv("AGENT_REGRESSION_RUNS", "4")
    assert tracekit.replay().agent_calls == 4
    stopped = cli("replay", "--max-calls", 3, "--json")
    assert (stopped.code, stopped.json["agent_calls"], stopped.json["complete"]) == (3, 3, False)
    monkeypatch.setenv("AGENT_REGRESSION_RUNS", "0")
    assert 'AGENT_REGRESSION_RUNS is "0"' in cli("replay").stderr


def test_a_cost_budget_cannot_be_kept_if_the_cost_is_unknown():
    write_project()
    run = tracekit.replay(max_cost=5, concurrency=1)
    assert (run.verdict, run.agent_calls) == ("inconclusive", 1)


def test_the_baseline_holds_only_for_what_it_was_measured_with(cli):
    write_project(settings='knowledge = ["kb/**"]\nruns = 2')
    write_golden("second")
    Path("kb").mkdir()
    Path("kb/refunds.md").write_text("30 days")
    assert cli("baseline", "--runs", 3).code == 0
    pinned = Path("tracekit-baseline.json").read_text()

    write_golden("second", output_text="Sent to billing, as T-1.")
    write_golden(tags=["a tag changes no standard"])
    assert [case.baseline_rate for case in tracekit.replay().cases] == [1, None]

    Path("kb/refunds.md").write_text("14 days")
    run = tracekit.replay()
    assert run.verdict == "inconclusive"
    assert "kb/refunds.md" in run.reasons[0]
    assert Path("tracekit-baseline.json").read_text() == pinned


@pytest.mark.slow
def test_a_regression_names_the_changed_file_and_compares_with_an_earlier_run(cli):
    write_project()
    good = cli("replay", "--runs", 1, "--json").json
    write_agent(GOOD_AGENT.replace("route('billing')", "route('technical')"))
    bad = cli("replay", "--compare", good["run_id"], "--json")
    assert bad.code == 1
    assert "app.py" in bad.json["causes"][0]["summary"]
    assert bad.json["failure_groups"][0]["step"] == "route.queue billing → technical"
    assert bad.json["comparison"]
    assert len(bad.stderr.partition("Look further")[0].splitlines()) < 24


@pytest.mark.slow
def test_a_new_baseline_says_when_it_is_worse_than_the_old_one(cli):
    write_project()
    write_golden("second", input="other")
    assert cli("baseline", "--runs", 20, "--json").json["warnings"] == []
    write_agent(GOOD_AGENT.replace("route('billing')", "route('billing' if text == 'other' else 'sales')"))
    worse = cli("baseline", "--runs", 20)
    assert "This takes 40 agent calls" in worse.stderr
    assert "up to 300 short requests" in worse.stderr
    assert "fell from 100% in the old baseline to 50%" in worse.stdout


ASKS_ONCE = """
import os
from opentelemetry import trace

def agent(text):
    if not os.path.exists("cache"):
        model_call = {"gen_ai.operation.name": "chat", "gen_ai.response.model": "m-1"}
        trace.get_tracer("model").start_span("chat", attributes=model_call).end()
    get_plan("C-1")
    return f"Sent to billing as {route('billing')['ticket']}."
"""


def test_replies_from_a_cache_are_no_pass(cli):
    write_project(ASKS_ONCE, "runs = 1")
    assert cli("baseline", "--runs", 1).code == cli("replay").code == 0
    Path("cache").touch()
    run = tracekit.replay()
    assert run.verdict == "inconclusive"
    assert "No trial was seen to ask a model, where the baseline's asked m-1" in run.reasons[0]


@pytest.mark.slow
def test_a_meant_change_is_accepted_case_by_case(cli):
    write_project()
    write_golden("second", input="other")
    assert cli("replay", "--runs", 1).code == 0
    write_agent(GOOD_AGENT.replace("billing", "sales"))
    changed = cli("replay", "--runs", 1, "--json")
    assert f"If you meant the change: tracekit accept {changed.json['run_id']} --replace" in changed.stderr
    assert cli("accept", "latest", "--trial", 1).code == cli("accept", "latest").code == 2
    assert len(cli("accept", "latest", "--dry-run", "--json").json) == 2
    [accepted] = cli("accept", "latest", "--replace", "--json", stdin="n\ny\n").json
    rates = {case.case_id: case.pass_rate for case in tracekit.replay(runs=1).cases}
    assert (rates.pop(accepted["case_id"]), *rates.values()) == (1, 0)


@pytest.mark.slow
def test_accept_is_not_advised_where_it_would_have_to_invent_a_result(cli):
    write_project(tool_calls=[GET_PLAN, ROUTE | {"result": {"ticket": "T-1", "queue": "billing"}}])
    assert cli("replay", "--runs", 1).code == 0
    write_agent(GOOD_AGENT.replace("billing", "sales"))
    advice = cli("replay", "--runs", 5).text
    assert "run `tracekit replay --live route`" in advice and "tracekit accept" not in advice
    assert cli("accept", "latest", "charged").code == cli("accept", "latest", "--dry-run").code == 2
    cli("replay", "--runs", 1, "--live", "route")
    assert cli("accept", "latest", "charged", "--replace").code == 0


@pytest.mark.slow
def test_a_baseline_that_nothing_passed_is_not_pinned(cli):
    write_project(output_text="Sent to billing as T-2.")
    assert cli("baseline", "--runs", 2).code == 3
    assert not Path("tracekit-baseline.json").exists()


@pytest.mark.slow
def test_the_baseline_proposes_a_rule_for_a_value_that_is_always_new(cli):
    source = """
        import uuid

        @tracekit.tool
        def save(request_id):
            return "saved"

        def agent(text):
            return save(str(uuid.uuid4()))
    """
    write_project(source)
    Path("golden_trajectories/charged.json").unlink()
    assert cli("capture", "fresh", "--input", "save it").code == 0
    proposed = cli("baseline", "--runs", 5, "--json").json["proposed_rules"]["fresh"]
    assert tracekit.replay(rules=proposed, runs=1).verdict == "pass"


def test_each_suite_has_its_own_agent_and_goldens(cli):
    write_project()
    Path("golden_trajectories").rename("support")
    write_settings(
        '[suites.support]\nagent = "app:agent"\ngoldens = "support"\n[suites.empty]', agent="gone:agent"
    )
    assert cli("replay", "--suite", "support", "--runs", 1, "--json").json["suite"] == "support"
    assert "no dataset" in cli("replay", "--suite", "empty").stderr


@pytest.mark.slow
def test_trials_on_a_cluster_equal_those_on_one_machine_though_a_worker_dies():
    from distributed import LocalCluster

    source = f"""{GOOD_AGENT}
import os, time
good = agent

def agent(text):
    if text == "kill" and os.path.exists("armed"):
        os.rename("armed", "waiting")
        time.sleep(600)
    return good(text)
"""
    write_project(source, "runs = 2\nconcurrency = 2")
    write_golden("kill", input="kill")
    write_golden("wrong", output_text="Sent to billing as T-2.")
    here = tracekit.replay()
    Path("armed").touch()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:

        def kill_the_workers():
            while not Path("waiting").exists():
                time.sleep(0.05)
            for nanny in list(cluster.workers.values()):
                os.kill(nanny.pid, signal.SIGKILL)

        threading.Thread(target=kill_the_workers, daemon=True).start()
        spread = tracekit.replay(scheduler=cluster.scheduler_address)
    assert Path("waiting").exists()
    assert (spread.verdict, spread.cases) == (here.verdict, here.cases)


def test_only_the_default_branch_counts_as_history(folder, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True)

    assert read_checkout(folder).on_default_branch
    git("init", "-qb", "main")
    git("commit", "-qm", "first", "--allow-empty")
    assert (read_checkout(folder).branch, read_checkout(folder).on_default_branch) == ("main", True)
    git("checkout", "-q", "--detach")
    assert read_checkout(folder).on_default_branch
    git("checkout", "-qb", "idea")
    assert not read_checkout(folder).on_default_branch
    monkeypatch.setenv("GITHUB_HEAD_REF", "main")
    assert not read_checkout(folder).on_default_branch


def test_choices_are_read_in_any_letter_case():
    write_settings('tools = "Live"\nmatch = "STRICT "')
    settings = Project.load().settings
    assert (settings.tools, settings.match) == ("live", "strict")


@pytest.mark.slow
def test_a_terminal_that_lacks_a_character_still_gets_the_verdict():
    write_project(GOOD_AGENT.replace("'billing'", "'technical'"))
    result = run_tracekit("replay", "--runs", 1, env={"PYTHONIOENCODING": "cp437"}, encoding="cp437")
    assert (result.code, "route.queue billing" in result.stdout) == (1, True)


def test_a_misspelt_tool_in_a_rule_is_an_error():
    write_project()
    with pytest.raises(tracekit.TracekitError, match='Did you mean "get_plan"'):
        tracekit.replay(rules=[{"tool": "get_pln", "forbidden": True}])


def test_wrong_use_is_one_json_value_too(cli):
    result = cli("replay", "--no-such-flag", "--json")
    assert (result.code, "--no-such-flag" in result.json["error"]) == (2, True)


def test_no_daemon_thread_outlives_a_run():
    write_project()
    before = set(threading.enumerate())
    tracekit.replay(runs=1, max_calls=1)
    assert [thread for thread in set(threading.enumerate()) - before if thread.daemon] == []


def test_a_new_read_is_accepted_from_a_run_in_which_it_was_live(cli):
    write_project(tool_calls=[ROUTE | {"args": {"queue": "sales"}}], output_text="Sent to sales as T-1.")
    cli("replay", "--runs", 1)
    assert "replay --live get_plan" in cli("accept", "latest", "charged", "--replace").stderr
    cli("replay", "--runs", 1, "--live", "get_plan")
    assert cli("accept", "latest", "charged", "--replace").code == 0
    really_run = tools_run()
    assert cli("replay", "--runs", 1).code == 0
    assert tools_run() == really_run and "route" not in really_run


def test_a_review_does_not_offer_a_rare_slip_in_the_goldens_place(cli):
    write_project("""
        import os

        def agent(text):
            get_plan("C-1")
            is_first = not os.path.exists("tried") and not open("tried", "w").close()
            return f"Sent to billing as {route('sales' if is_first else 'billing')['ticket']}."
    """)
    cli("replay", "--runs", 5, "--concurrency", 1)
    assert "this golden stays" in cli("accept", "latest", "--replace").stdout
