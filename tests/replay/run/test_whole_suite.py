"""A pass means that the whole suite was checked, against a baseline that was worth pinning."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from tests.support.projects import write_agent, write_golden, write_settings
from tracekit_replay.core.records import Run, TrialResult
from tracekit_replay.gate import Tally
from tracekit_replay.gate.exact import exceedance_p
from tracekit_replay.history.usage import find_rises, usage_of
from tracekit_replay.tasks.caveats import thin_baseline

pytestmark = pytest.mark.usefixtures("folder")
BASELINE = Path("tracekit-baseline.json")
AGENT = """
import os, tracekit

@tracekit.tool
def refund(order):
    return "ok"

@tracekit.tool(read_only=True)
def get_order(order):
    return "paid"

def agent(text):
    order = int(text.split()[-1])
    for _ in range(int(os.environ.get("READS", 0))):
        try:
            get_order(order)
        except Exception:
            pass
    refund(-1 if str(order) in os.environ.get("BROKEN", "") else order)
    return "Done."
"""


def write_suite(settings="", cases=4):
    write_agent(AGENT, tools="")
    write_settings(settings)
    for order in range(cases):
        calls = [{"name": "refund", "args": {"order": order}, "result": "ok"}]
        write_golden(f"order-{order}", input=f"Refund order {order}", tool_calls=calls, output_text="Done.")


def test_goldens_that_went_missing_rule_out_a_pass_and_a_renamed_one_does_not(cli):
    write_suite()
    assert cli("baseline", "--runs", 1).code == 0
    Path("golden_trajectories/order-0.json").rename("golden_trajectories/first.json")
    assert cli("replay", "--runs", 1).code == 0
    Path("golden_trajectories/order-1.json").unlink()
    run = cli("replay", "--runs", 1, "--json").json
    assert run["verdict"] == "inconclusive"
    assert run["reasons"][0].startswith("The baseline has 1 golden that golden_trajectories lacks: order-1.")
    assert cli("replay", "--runs", 1, "--case", "order-2").code == 0


def test_a_case_that_never_passes_is_counted_and_left_out_of_the_rate(cli, monkeypatch):
    write_suite(cases=2)
    monkeypatch.setenv("BROKEN", "1")
    assert cli("baseline", "--runs", 5, "--json").json["pass_rate"] == 1
    result = cli("replay", "--runs", 2, "--json")
    run = result.json
    assert (run["verdict"], run["pass_rate"], run["baseline_rate"]) == ("pass", 1, 1)
    assert [(case["set_apart"], case["passes"]) for case in run["cases"]][1] == (True, 0)
    assert "1 case that never passed set apart" in " ".join(result.text.split())
    monkeypatch.delenv("BROKEN")
    assert "order-1 passed for the first time" in cli("replay", "--runs", 2).text


def test_a_broken_agent_is_pinned_only_when_told_to(cli, monkeypatch):
    write_suite()
    monkeypatch.setenv("BROKEN", "123")
    refused = cli("baseline", "--runs", 1)
    assert (refused.code, BASELINE.exists()) == (3, False)
    assert "3 of 4 cases never passed" in refused.text
    assert (cli("baseline", "--runs", 1, "--force").code, BASELINE.exists()) == (0, True)


def test_a_fall_is_pinned_only_when_told_to(cli, monkeypatch):
    write_suite()
    assert cli("baseline", "--runs", 3).code == 0
    before = BASELINE.read_text()
    monkeypatch.setenv("BROKEN", "12")
    refused = cli("baseline", "--runs", 3)
    assert (refused.code, BASELINE.read_text()) == (3, before)
    assert "fell from 100% in the old baseline to 50%" in " ".join(refused.text.split())
    assert cli("baseline", "--runs", 3, "--force").code == 0
    assert json.loads(BASELINE.read_text())["cases"]["order-1"]["passes"] == 0


def test_a_clock_that_ran_ahead_does_not_hold_the_release_gate_open(cli, monkeypatch):
    write_suite('[suite]\nversion = "v1"', cases=1)
    ahead = time.time() + 30 * 86400
    with time_machine.travel(ahead):
        assert [cli("replay", "--runs", 3).code, cli("certify").code, cli("gate").code] == [0, 0, 0]
    assert "dated in the future" in cli("gate").text
    monkeypatch.setenv("BROKEN", "0")
    assert cli("replay", "--runs", 3).code == 1
    assert cli("certify").code == 1
    with time_machine.travel(ahead + 3600):
        assert "regressed" in cli("gate").text


def test_a_rise_in_steps_is_reported_and_fails_only_past_the_setting(cli, monkeypatch):
    write_suite()
    assert cli("baseline", "--runs", 3).code == 0
    monkeypatch.setenv("READS", "4")
    result = cli("replay", "--runs", 1, "--json")
    assert (result.code, result.json["rises"]) == (0, [{"measure": "steps", "baseline": 1, "now": 5}])
    assert "A trial takes 5.0 times the baseline's steps" in result.text
    for form in ("markdown", "junit", "html"):
        assert "A trial takes 5.0 times" in cli("report", "--format", form).stdout
    write_settings("max_rise = 3")
    assert cli("replay", "--runs", 1).code == 1
    write_settings("max_rise = 6")
    assert cli("replay", "--runs", 1).code == 0


def costing(*costs):
    return [TrialResult(case_id="a", trial=1, trace_id="", passed=True, cost_usd=cost) for cost in costs]


def test_one_dear_trial_is_no_sure_rise():
    baseline = {case_id: (10, usage_of(costing(*[0.01] * 10))) for case_id in "abcde"}
    tonight = {case_id: costing(0.01, 0.01) for case_id in "abcde"} | {"a": costing(0.01, 5)}
    assert list(find_rises(baseline, tonight, 2)) == []
    [rise] = find_rises(baseline, {case_id: costing(0.48, 0.48) for case_id in "abcde"}, 2)
    assert (rise.measure, rise.factor) == ("cost", pytest.approx(48))


@given(st.integers(1, 12), st.integers(1, 12))
def test_the_largest_of_all_values_is_tonights_as_often_as_its_share_of_the_trials(before, tonight):
    assert exceedance_p([(before, tonight)], 1) == pytest.approx(tonight / (before + tonight))


def test_other_paths_to_the_same_effects_are_changed_and_not_worse(cli, monkeypatch):
    write_suite()
    assert cli("baseline", "--runs", 3).code == 0
    assert "Changed" not in cli("replay", "--runs", 2).text
    monkeypatch.setenv("READS", "1")
    result = cli("replay", "--runs", 2)
    assert result.code == 0
    assert "Changed, not worse: 100% of its passes took another path" in " ".join(result.text.split())
    assert cli("baseline", "--runs", 3).code == 0
    assert "Changed" not in cli("replay", "--runs", 2).text


def test_a_pass_far_below_a_thin_baseline_says_so():
    run = Run(run_id="r", started_at=datetime.now(UTC), verdict="pass", baseline_rate=1, interval=(0.5, 0.7))
    assert "only 9 trials" in thin_baseline(run, {"a": Tally(9, 9)})
    assert thin_baseline(run.model_copy(update={"interval": (0.5, 0.95)}), {"a": Tally(9, 9)}) is None
