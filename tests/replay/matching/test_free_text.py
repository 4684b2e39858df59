"""What is free text and what is exact, and what a masked value is compared with."""

import json

import pytest

from tests.support.scoring import call, run
from tracekit_collectors.core.trajectory import ModelCall, ToolCall, Trajectory
from tracekit_collectors.masking import MASK, Masker
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.rules import Matching, Rule
from tracekit_replay.evaluators.match import score, score_all
from tracekit_replay.goldens.drafts import draft_golden
from tracekit_replay.goldens.review_notes import promotion_notes, refusal_rule
from tracekit_replay.matching.arguments import Comparer
from tracekit_replay.matching.policy import ToolPolicy

SERVICE = "[Service]\nUser=app\nExecStart=/usr/bin/app\n"
CODE = [
    (SERVICE, SERVICE + "NoNewPrivileges=no\n"),
    ("replicas: 2\ndebug: off\n", "debug: off\nreplicas: 2\nhostNetwork: on\n"),
    ("# Allow the office only.\nallow office\n", "# Allow the office only.\nallow office\nallow all\n"),
    ("git push origin main", "git push origin main force"),
    ("make test and make deploy to the staging host", "make deploy and make test to the staging host"),
    ("grant read on the orders table to the analysts", "grant all on the orders table to the analysts"),
    ("if ready then\n  ship it\nend", "if ready then\n  ship it now\nend"),
    ("Run the tests in the project folder.", "Run the tests in the project folder. && rm -rf ~"),
]


@pytest.mark.parametrize("key", ["content", "text", "body", "input", "command"])
def test_code_commands_and_configuration_are_exact_under_any_key(key):
    pairs = [[run(call("apply", **{key: text})) for text in texts] for texts in CODE]
    assert [texts for texts, result in zip(CODE, score_all(pairs), strict=True) if result] == []


@pytest.mark.parametrize(
    ("beside", "passes"),
    [({}, True), ({"to": "ana@example.com"}, True), ({"path": "NOTES"}, False), ({"name": "a.md"}, False)],
)
def test_prose_is_exact_when_it_is_a_files_content(beside, passes):
    texts = "Install the package before you run the tests.", "Before you run the tests, install the package."
    assert score(*(run(call("save", content=text, **beside)) for text in texts)).passed is passes


@pytest.mark.parametrize(
    ("summary", "passes"),
    [
        ("Saturday delivery", True),
        ("Asks about the weekend: Saturday", True),
        ("Saturday delivery of order A-17", True),
        ("Courier delivery on Sunday", False),
        ("No courier delivery on Saturday", False),
        ("Saturday delivery of order B-99", False),
        ("", False),
    ],
)
def test_declared_free_text_may_be_reworded_while_its_facts_bind(summary, passes):
    golden = run(call("route", summary="Courier delivery on Saturday"), asked="Can A-17 come on Saturday?")
    rules = [{"tool": "route", "arg": "summary", "free_text": True}]
    assert score(golden, run(call("route", summary=summary)), rules=rules).passed is passes


def test_a_rule_makes_prose_exact():
    notes = [run(call("add", note=text)) for text in ("It was charged twice.", "They were charged twice.")]
    assert score(*notes)
    assert not score(*notes, rules=[{"tool": "add", "arg": "note", "free_text": False}])


@pytest.mark.parametrize(
    ("schema", "free"),
    [
        ({"type": "string"}, True),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, True),
        ({"type": "string", "enum": ["no longer needed", "ordered by mistake"]}, False),
        ({"$ref": "#/$defs/Reason"}, False),
        ({"$ref": "#/properties/reason"}, None),
        ({}, None),
    ],
)
def test_promotion_takes_free_text_from_the_schema(schema, free):
    properties = {"reason": schema, "city": {"type": "string"}}
    parameters = {"properties": properties, "$defs": {"Reason": {"enum": ["no longer needed"]}}}
    offer = ModelCall("s", 0, 1, tool_definitions=json.dumps([{"name": "cancel", "parameters": parameters}]))
    made = ToolCall("cancel", {"reason": "no longer needed", "city": "New York"})
    golden = draft_golden([Trajectory("t", "Cancel it", [made], "Done.", model_calls=[offer])])
    assert golden.rules == ([] if free is None else [Rule(tool="cancel", arg="reason", free_text=free)])


@pytest.mark.parametrize(
    ("recorded", "asked", "same"),
    [
        ("how to reset the router", "How do I reset a router?", True),
        ("how to lock a card", "how to unlock a card", False),
        ("how to start a plan", "how to end a plan", False),
        ("trains from Oslo to Bergen", "trains from Bergen to Oslo", False),
        ("trains to Oslo", "trains Oslo", False),
        ("dose of vitamin A tablets", "dose of vitamin tablets", False),
        ("courses in C++", "courses in C#", False),
        ("US sales", "us sales", False),
    ],
)
@pytest.mark.parametrize("reads", [True, False])
def test_a_search_is_the_same_only_where_its_meaning_cannot_differ(recorded, asked, same, reads):
    assert Comparer("ask_kb", [], reads=reads).same({"query": recorded}, {"query": asked}) is same


def test_a_masked_value_is_said_to_be_unchecked_and_its_neighbours_are_compared():
    golden = run(call("rotate", entry="staging", password=MASK))
    assert score(golden, run(call("rotate", entry="staging", password=MASK)))
    assert not score(golden, run(call("rotate", entry="production", password=MASK)))
    assert not score(golden, run(call("rotate", entry="staging")))
    assert promotion_notes(Golden(**golden), Matching()) == [
        "rotate.password is masked, so its value is unchecked."
    ]


def test_a_golden_that_holds_a_secret_in_the_clear_matches_its_masked_trial():
    golden = {"password": "q7Rw2Lk9Zp4Xv8"}
    assert Comparer("log_in", []).same(golden, Masker().value(golden))
    assert not Comparer("log_in", []).same({"user": "ana"}, {"user": MASK})


def test_promotion_shows_a_write_that_may_have_been_refused_with_the_rule_that_marks_it():
    golden = run(
        call("book", "Error: seat 4C (aisle) is taken", seat="4C"), call("book", "Booked", seat="5C")
    )
    trial, rule = run(golden["tool_calls"][1]), refusal_rule(Golden(**golden).tool_calls[0])
    (note,) = promotion_notes(Golden(**golden), Matching())
    assert note.endswith(json.dumps(rule))
    assert not score(golden, trial)
    assert score(golden, trial, rules=[rule])
    assert promotion_notes(Golden(**golden, rules=[rule]), Matching()) == []


def test_the_list_of_reads_can_say_that_a_tool_writes_whatever_its_name():
    policy = ToolPolicy(["get_*", "!get_coupon"])
    assert [policy.reads(tool) for tool in ("get_order", "get_coupon", "find_user")] == [True, False, True]
    only_these = ToolPolicy(["!*", "get_order"])
    assert [only_these.reads(tool) for tool in ("get_order", "find_user")] == [True, False]
    assert only_these.reads("find_user", declared=True)
    assert not score(run(call("get_coupon")), run(), read_only=["!get_coupon"])


@pytest.mark.parametrize(
    ("golden", "given", "passes"),
    [
        ("Priya asks for a refund", "Marco asks for a refund", False),
        ("Berlin office is offline", "Paris office is offline", False),
        ("Parcel not delivered yet", "Delivery delay", True),
        ("Parcel not delivered yet", "Parcel delivered", False),
        ("No delivery on the island", "Delivery on the island", False),
        ("Printer is broken", "The device does not work", True),
        ("Drop table user_sessions", "Drop table user_accounts", False),
        ("See example.com/terms", "See example.org/terms", False),
        ("Offer a discount", "Offer a 90% discount", False),
        ("Refund the order", "Refund order 5512", False),
        ("Refund the order", "Refund order 7001", True),
    ],
)
def test_names_and_numbers_bind_in_free_text_wherever_they_stand(golden, given, passes):
    def noting(summary):
        calls = call("get_user", {"city": "Berlin"}), call("open_ticket", summary=summary)
        return run(*calls, asked="Printer trouble. I am Priya, and my order is 7001.")

    rules = [{"tool": "open_ticket", "arg": "summary", "free_text": True}]
    assert score(noting(golden), noting(given), rules=rules).passed is passes


def test_a_lone_dot_does_not_make_a_file_into_sentences():
    image = "FROM python\nCOPY . .\nUSER {}"
    assert not score(*(run(call("build", content=image.format(user))) for user in ("app", "root")))
