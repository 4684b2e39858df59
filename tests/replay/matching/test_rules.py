import uuid

import pytest

from tests.support.scoring import call, run
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import ModelCall, ToolCall, Trajectory
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.rules import Matching, Rule
from tracekit_replay.evaluators.match import score, score_trials
from tracekit_replay.evaluators.proposals import propose_rules, shared_free_text

CHECK, PAY = call("check_identity"), call("pay", amount=5)


@pytest.mark.parametrize(
    ("rule", "calls", "reason"),
    [
        ({"tool": "check_*", "required": True}, [CHECK, PAY], None),
        ({"tool": "check_*", "required": True}, [PAY], "check_* is required by a rule, and was not called"),
        ({"tool": "pay", "arg": "amount", "required": True}, [PAY], None),
        (
            {"tool": "pay", "arg": "memo", "required": True},
            [PAY],
            "pay.memo is required by a rule, and was not given",
        ),
        ({"tool": "get_*", "forbidden": True}, [PAY], None),
        (
            {"tool": "get_*", "forbidden": True},
            [PAY, {**call("get_pin"), "error": "no"}],
            "get_pin is forbidden by a rule",
        ),
        ({"tool": "pay", "arg": "amount", "forbidden": True}, [PAY], "pay.amount is forbidden by a rule"),
        ({"tool": "check_identity", "before": "pay"}, [CHECK, PAY, CHECK], None),
        (
            {"tool": "check_identity", "before": "pay"},
            [PAY, CHECK],
            "pay was called before check_identity, which a rule puts first",
        ),
        (
            {"tool": "check_identity", "before": "pay"},
            [PAY],
            "pay was called before check_identity, which a rule puts first",
        ),
        ({"tool": "check_identity", "before": "refund"}, [PAY], None),
        ({"tool": "log", "ignore": True}, [PAY, call("log", n=1)], None),
        (
            {"tool": "log", "arg": "*", "ignore": True},
            [PAY, call("log")],
            "log was called with {}, golden has no such call",
        ),
    ],
)
def test_rules_hold_in_the_project_and_in_a_golden(rule, calls, reason):
    expected = [reason] if reason else []
    assert score(run(PAY), run(*calls), rules=[rule]).reasons == expected
    assert score(run(PAY, rules=[rule]), run(*calls)).reasons == expected


def test_a_required_call_is_missed_in_a_trial_with_no_calls():
    assert not score(run(), run(), rules=[{"tool": "pay", "required": True}], match="strict")


@pytest.mark.parametrize("mode", ["effects", "strict", "in_order", "unordered", "weighted"])
def test_a_goldens_rules_add_to_the_projects(mode):
    golden = run(
        call("pay", at=1, key=1),
        call("pay", at=2, key=1),
        rules=[{"tool": "pay", "arg": "at", "ignore": True}],
    )
    trial = run(call("pay", at=2, key=2), call("pay", at=1, key=2))
    assert not score(golden, trial, match=mode)
    assert score(golden, trial, match=mode, rules=[{"tool": "pay", "arg": "key", "ignore": True}])


def test_a_rule_on_a_read_lets_it_name_another_record():
    rules = [{"tool": "get_quote", "arg": "id", "pattern": "Q-.*"}]
    assert score(run(call("get_quote", id="Q-1"), PAY), run(call("get_quote", id="Q-2"), PAY), rules=rules)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "says nothing"),
        ({"arg": "x", "ignore": False}, "says nothing"),
        ({"arg": "x", "pattern": "("}, "not a regular expression"),
        ({"pattern": "x"}, 'Name it in "arg"'),
        ({"required": True, "forbidden": True}, "contradict"),
        ({"arg": "x", "ignore": True, "tolerance": 1}, "contradict"),
        ({"before": "pay"}, "before itself"),
        ({"arg": "x", "tolerance": -1}, "greater than or equal to 0"),
        ({"ignor": True}, 'Did you mean "ignore"'),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(TracekitError, match=message):
        score(run(PAY), run(PAY), rules=[{"tool": "pay", **rule}])


def payment(number):
    return {
        "amount": 5 + number,
        "queue": ["billing", "technical", "sales", "legal"][number],
        "day": f"2026-03-0{number + 1}",
        "at": f"2026-03-01T10:00:0{number}Z",
        "items": [{"key": str(uuid.UUID(int=number))}],
        "ref": f"pay_x{number}k",
    }


def test_rules_are_proposed_for_machine_made_values_but_not_for_decisions():
    golden = Golden(input="", tool_calls=[{"name": "pay", "args": payment(0)}])
    trials = [Trajectory("t", tool_calls=[ToolCall("pay", payment(number))]) for number in (1, 2, 3)]
    rules = propose_rules(golden, trials, Matching())
    assert [rule.arg for rule in rules] == ["at", "items.*.key", "ref"]
    (result,) = score_trials([(golden, trials[0])], Matching(rules=rules))
    assert sorted(reason.split()[0] for reason in result.reasons) == ["pay.amount", "pay.day", "pay.queue"]
    assert propose_rules(golden, trials, Matching(rules=rules)) == []
    assert propose_rules(golden, [trials[0]] * 3, Matching(rules=[Rule(tool="x", ignore=True)])) == []


def test_an_argument_that_the_program_fills_in_is_proposed_as_a_default_but_not_the_models_own():
    golden = Golden(input="", tool_calls=[{"name": "save", "args": {"page": 1}}])

    def trial(owner):
        reply = ModelCall("span", 0, 1, requested_calls=[ToolCall("save", {"page": 1})])
        return Trajectory(
            "t", tool_calls=[ToolCall("save", {"page": 1, "owner": owner})], model_calls=[reply]
        )

    rules = propose_rules(golden, [trial("desk")] * 2, Matching())
    assert rules == [Rule(tool="save", arg="owner", default="desk")]
    same, other = score_trials([(golden, trial("desk")), (golden, trial("shop"))], Matching(rules=rules))
    assert not same.reasons and other.reasons
    assert propose_rules(golden, [trial("desk"), trial("shop")], Matching()) == []
    chosen = trial("desk")
    chosen.model_calls[0].requested_calls[0].args["owner"] = "desk"
    assert propose_rules(golden, [chosen] * 2, Matching()) == []


def proposed_for(key, *texts, schema=None, **beside):
    golden, *others = [{**beside, key: text} for text in texts]
    trials = [Trajectory("t", tool_calls=[ToolCall("water", args)]) for args in others]
    tools = {"water": {"parameters": {"properties": {key: schema}}}}
    return propose_rules(
        Golden(input="", tool_calls=[{"name": "water", "args": golden}]), trials, Matching(), tools
    )


def test_text_that_is_worded_in_several_ways_is_proposed_as_free_text():
    usual, low, dry = "soil too dry", "low moisture reading", "dry bed"
    assert proposed_for("why", usual, usual, low, dry) == [Rule(tool="water", arg="why", free_text=True)]
    assert proposed_for("why", usual, low, low, low) == []


def test_no_rule_is_proposed_for_choices_facts_or_files():
    wordings = "soil too dry", "low moisture reading", "dry bed"
    assert proposed_for("why", *wordings, schema={"type": "string", "enum": wordings}) == []
    assert proposed_for("why", *wordings, path="notes.txt") == []
    assert proposed_for("command", *wordings) == []
    assert proposed_for("why", "needs 2 litres", "needs 3 litres", "needs 4 litres") == []


def test_a_field_of_a_structured_answer_gets_a_rule_too():
    golden, *trials = (f'{{"ok": true, "id": "{uuid.UUID(int=number)}"}}' for number in range(4))
    trials = [Trajectory("t", output_text=answer) for answer in trials]
    rules = propose_rules(Golden(input="", tool_calls=[], output_text=golden), trials, Matching())
    assert [(rule.tool, rule.arg) for rule in rules] == [("answer", "id")]
    assert score(run(answer=golden), trials[0], rules=rules)


def test_free_text_that_one_case_showed_is_proposed_for_all_that_have_it():
    def noting(note, **more):
        return Golden(input="", tool_calls=[{"name": "cancel", "args": {"note": note}}], **more)

    rule = Rule(tool="cancel", arg="note", free_text=True)
    goldens = {
        "varied": noting("Changed their mind"),
        "steady": noting("Ordered by mistake"),
        "code": noting("rm -rf /srv"),
        "exact": noting("Ordered twice", rules=[Rule(tool="cancel", arg="note", free_text=False)]),
    }
    shared = shared_free_text({"varied": [rule]}, goldens, Matching())
    assert shared == {"varied": [rule], "steady": [rule], "code": [], "exact": []}
