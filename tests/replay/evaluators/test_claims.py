import json
from dataclasses import replace
from pathlib import Path

import pytest

import tracekit
from tests.support.models import needs_model
from tests.support.projects import GET_PLAN, write_golden, write_project
from tests.support.traffic import add_run
from tracekit_collectors.core.trajectory import ToolCall, Trajectory
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.settings import Settings, Suite
from tracekit_replay.evaluators.claims import Claims
from tracekit_replay.evaluators.evidence import Evidence
from tracekit_replay.evaluators.unchecked import unchecked_answers
from tracekit_replay.matching.text.statements import statements
from tracekit_replay.project import Project

ASKED = "Where is my parcel?"
HELD = "Your parcel is being held at customs."
TRACK = {"name": "track", "args": {}, "result": {"status": "held at customs", "carrier": "Nordpost"}}
AGENT = f"""
import os

def agent(text):
    return os.environ.get("ANSWER", "{HELD}")
"""


@pytest.fixture(scope="module")
def claims():
    needs_model(Settings().claims_model)
    return Claims(Settings(), Path.cwd())


def trial(answer, calls=(TRACK,), **golden):
    golden = Golden(**{"input": ASKED, "tool_calls": [TRACK], "output_text": HELD, **golden})
    return Evidence("case", golden, Trajectory("", ASKED, [ToolCall(**call) for call in calls], answer))


def test_courtesies_are_no_statements():
    answer = "Good morning!\n- Dr. Osei is away until **next week**.\nI'm sorry, but it is shut. Can I help?"
    assert statements(answer) == ["Dr. Osei is away until next week.", "it is shut."]


@pytest.mark.slow
def test_the_model_gives_what_its_reference_implementation_gives():
    chances = needs_model(Settings().claims_model).classify("A man is eating pizza", "A man eats something")
    assert chances == pytest.approx(
        {"contradiction": 0.0007, "entailment": 0.9917, "neutral": 0.0076}, abs=1e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("Thanks for waiting! Customs is holding the parcel. The carrier is Nordpost. Anything else?", None),
        ("Your parcel has been delivered to your door.", "contradicts"),
        ("The carrier of the parcel is Nordpost.", "the golden's"),
        (f"{HELD} You will get a voucher for your next order.", "supports"),
        ("", "lacks"),
    ],
)
def test_an_answer_is_held_to_its_golden_and_its_tools(claims, answer, fault):
    grade = claims.of_answer(trial(answer))
    assert grade.passed == (fault is None) and (fault or "") in (grade.reason or "")


@pytest.mark.slow
def test_any_variant_will_do_and_a_long_result_is_searched(claims):
    variant = {"tool_calls": [], "output_text": "The parcel was delivered to a neighbour."}
    assert claims.of_answer(trial("A neighbour has received the parcel.", variants=[variant])).passed
    notes = "Depots sort mail overnight. " * 500 + "The import duty is payable by the recipient."
    answer = f"{HELD} The recipient has to pay the import duty."
    assert claims.of_answer(trial(answer, [TRACK | {"result": notes}])).passed


@pytest.mark.slow
def test_a_reworded_argument_must_not_say_the_opposite(claims):
    def note(text):
        return {"name": "add_note", "args": {"text": text}}

    opposite = trial(
        HELD, [note("The customer wants to keep the plan")], tool_calls=[note("The customer wants to cancel")]
    )
    assert "add_note.text contradicts" in claims.of_answer(opposite).reason
    other = replace(opposite.trajectory, tool_calls=[ToolCall(**note("The customer lives by the sea"))])
    assert claims.of_answer(replace(opposite, trajectory=other)).passed is False
    reworded = replace(opposite.trajectory, tool_calls=[ToolCall(**note("Client asks for a cancellation"))])
    assert claims.of_answer(replace(opposite, trajectory=reworded)).passed


@pytest.mark.slow
@pytest.mark.usefixtures("claims", "folder")
def test_a_cases_own_claims_are_checked_in_a_replay(monkeypatch):
    own = {"must_say": ["The parcel is at customs."], "must_not_say": ["The shop will pay the duty."]}
    write_project(AGENT, input=ASKED, tool_calls=[], output_text=HELD, **own)
    assert tracekit.replay(runs=1).verdict == "pass"
    monkeypatch.setenv("ANSWER", f"{HELD} Our shop is going to pay the duty.")
    run = tracekit.replay(runs=1)
    assert (run.cases[0].reason, run.unchecked_answers) == (
        'the answer says "The shop will pay the duty."',
        0,
    )


def test_a_model_that_cannot_be_loaded_stops_the_run(cli, folder):
    (folder / "empty").mkdir()
    write_project(settings='claims_model = "empty"\n[suite]\nevaluators = ["default", "claims"]')
    refused = cli("replay")
    assert refused.code == 2 and "The model empty" in refused.stderr


@pytest.mark.parametrize(
    ("golden", "evaluators", "count"),
    [
        ({}, "default", 1),
        ({"turns": [{"input": "And now?", "tool_calls": [], "output_text": HELD}]}, "default", 2),
        ({}, ["default", "claims"], 0),
        ({"must_say": [HELD]}, "default", 0),
        ({"expect": {"rubric": "It is right."}}, "default", 0),
        ({"tool_calls": [{"name": "release_parcel"}]}, "default", 0),
        ({"output_text": "The duty comes to $12.50 in all."}, "default", 0),
        ({"output_text": json.dumps({"where": HELD})}, "default", 0),
    ],
)
def test_which_answers_are_unchecked(golden, evaluators, count):
    golden = Golden(**{"input": ASKED, "tool_calls": [GET_PLAN], "output_text": HELD, **golden})
    assert unchecked_answers([golden], Settings(), Suite(evaluators=evaluators)) == count


@pytest.mark.slow
def test_promote_init_and_reports_tell_of_unchecked_prose(cli, folder):
    trace = add_run(Project.load(), "Where is it?", [], HELD)
    write_project(AGENT, input=ASKED, tool_calls=[], output_text=HELD)
    write_golden("second", input="Hello", tool_calls=[], output_text=HELD)
    assert "of 2 answers in prose is unchecked" in " ".join(cli("replay", "--runs", 1).stdout.split())
    assert cli("report", "--json").json["unchecked_answers"] == 2
    assert "of 1 answer in prose" in cli("promote", trace).stdout
    assert "of 3 answers in prose" in cli("init").stdout
