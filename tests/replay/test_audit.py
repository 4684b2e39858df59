import pytest

from tests.support.projects import write_golden, write_settings

pytestmark = pytest.mark.usefixtures("folder")
REFUND = {"name": "refund", "args": {"order": "A-17", "amount": 40}, "result": "ok"}
LOOKUP = {"name": "get_order", "args": {"order": "A-17"}, "result": {"total": 40}}


def audited(cli, settings="", **golden):
    write_settings(settings)
    write_golden(
        "refund", **{"input": "Refund A-17", "tool_calls": [LOOKUP, REFUND], "output_text": None} | golden
    )
    [case] = cli("audit", "--json").json["cases"]
    return case["tried"], {each["fault"]: each["remedy"] for each in case["survived"]}


def test_a_tight_case_lets_nothing_through(cli):
    assert audited(cli) == (4, {})


def test_a_loose_rule_is_named_with_the_fault_that_it_hides(cli):
    _, survived = audited(cli, '[[rules]]\ntool = "refund"\narg = "amount"\nignore = true')
    rule = '{ tool = "refund", arg = "amount", ignore = true }'
    assert survived == {"refund.amount 40 → 407": f"narrow or remove the rule {rule}"}


def test_a_loose_mode_and_a_variant_are_named(cli):
    assert audited(cli, match="superset")[1] == {"refund is called twice": 'use match = "effects"'}
    survived = audited(cli, variants=[{"tool_calls": [LOOKUP]}])[1]
    assert survived == {"refund is not called": "remove the variant that accepts this"}


def test_a_suite_without_match_catches_nothing(cli):
    tried, survived = audited(cli, '[suite]\nevaluators = ["bounded_loop_termination"]')
    assert len(survived) == tried
    assert set(survived.values()) == {'add the evaluator "match" to the suite'}


def test_approvals_and_hand_offs_are_spoiled_too(cli):
    approval = {"name": "refund", "args": REFUND["args"]}
    assert audited(cli, approvals=[approval], handoffs=["refunds"]) == (6, {})


def test_each_field_of_a_structured_answer_is_changed(cli):
    rules = [{"tool": "answer", "arg": "risk", "ignore": True}]
    tried, survived = audited(cli, tool_calls=[], output_text='{"block": true, "risk": 2}', rules=rules)
    assert (tried, list(survived)) == (2, ["answer.risk 2 → 27"])


def test_prose_that_nothing_checks_is_sent_to_the_claims_evaluator(cli):
    write_golden("tides", input="Why are there tides?", tool_calls=[], output_text="The moon pulls the sea.")
    write_golden("sky", input="Why is the sky blue?", tool_calls=[], output_text="The air scatters light.")
    write_settings()
    result = cli("audit")
    assert result.code == 0
    assert 'add the evaluator "claims"' in result.stdout
    assert "sky: the answer" in result.stdout


def test_free_text_is_sent_to_the_claims_evaluator_and_not_demanded_word_for_word(cli):
    note = {"name": "add_note", "args": {"text": "allergic to peanuts"}, "result": "ok"}
    _, survived = audited(
        cli, tool_calls=[note], rules=[{"tool": "add_note", "arg": "text", "free_text": True}]
    )
    assert set(survived.values()) == {'add the evaluator "claims" to the suite'}


def test_an_empty_suite_is_refused(cli):
    assert cli("audit").code == 2


def test_a_case_has_the_same_faults_alone_as_in_its_suite(cli):
    write_golden("open", input="When do you open?", tool_calls=[], output_text="We open early.")
    write_golden("refund", input="Refund A-17", tool_calls=[REFUND], output_text="It is on its way.")
    assert (
        cli("audit", "--case", "refund", "--json").json["cases"] == cli("audit", "--json").json["cases"][1:]
    )
