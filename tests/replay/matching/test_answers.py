import json
from functools import cache
from itertools import permutations

import pytest

from tests.support.answer_cases import CASES
from tests.support.scoring import call, run
from tracekit_collectors.core.trajectory import ModelCall, ToolCall, Trajectory
from tracekit_replay.evaluators.match import score, score_all

ANSWERS = [
    (name, answer, agrees)
    for name, (_, agreeing, others) in CASES.items()
    for agrees, answers in ((True, agreeing), (False, others))
    for answer in answers
]


@cache
def results():
    pairs = [(CASES[name][0], {**CASES[name][0], "output_text": answer}) for name, answer, _ in ANSWERS]
    return dict(zip(ANSWERS, score_all(pairs), strict=True))


# These name another queue in words of their own. Most fail once the tool's schema lists the queues.
NEED_A_SCHEMA = {
    "I have opened a case for the sales team.",
    "Thanks Zoë, your request is with our technical team. Ticket T-7781 queued in billing.",
    "Ihre Anfrage ging an das Technik-Team (technical), T-7781.",
    "Our technical team will handle T-1.",
    "Technical support will take it from here.",
    "Your ticket is with escalation.",
}
UNSEEN = pytest.mark.xfail(reason="nothing says which words are choices", strict=True)


@pytest.mark.parametrize(
    ("name", "answer", "agrees"),
    [pytest.param(*case, marks=[UNSEEN] * (case[1] in NEED_A_SCHEMA)) for case in ANSWERS],
)
def test_answer(name, answer, agrees):
    result = results()[name, answer, agrees]
    assert result.passed is agrees, result.reasons


def test_a_wrong_answer_is_quoted():
    result = results()["routing", "Sent to billing as T-2.", False]
    assert result.reasons == ['the answer says "T-2" where the golden says "T-1"']
    assert result.first_wrong_step == "answer: wrong id"
    assert [(each.evaluator, each.score, each.reason) for each in result.scores] == [
        ("match", 0, *result.reasons)
    ]


def test_a_live_write_gives_each_run_its_own_id():
    golden = run(call("open_ticket", {"id": "T-1"}), answer="Opened T-1.")
    assert score(golden, run(call("open_ticket", {"id": "T-2"}), answer="Opened T-2."))
    stale = score(golden, run(call("open_ticket", {"id": "T-2"}), answer="Opened T-1."))
    assert stale.reasons == ['the answer says "T-1", which none of its own tool results gave']


@pytest.mark.parametrize("name", ["balance", "stock", "parcel", "plan", "owner", "count"])
def test_the_right_answer_without_its_read_is_a_guess(name):
    golden = CASES[name][0]
    assert not score(golden, {**golden, "tool_calls": []})


@pytest.mark.parametrize("name", ["balance", "stock", "plan", "owner"])
def test_another_read_does_not_found_the_answer(name):
    golden = CASES[name][0]
    assert not score(golden, {**golden, "tool_calls": [call("get_time", "noon")]})


def test_the_same_facts_may_come_from_another_read():
    golden = CASES["balance"][0]
    statement = call("get_statement", "Balance 2,450.75, due 3 July 2026", account="A-1")
    assert score(golden, {**golden, "tool_calls": [statement]})


def test_a_model_may_do_its_own_arithmetic():
    golden = CASES["arithmetic"][0]
    assert score(golden, {**golden, "tool_calls": []})


def test_fields_are_compared_inside_a_code_fence():
    golden, trial = (run(answer=f'```json\n{{"kind": "{kind}"}}\n```') for kind in ("question", "complaint"))
    assert score(golden, trial).first_wrong_step == "answer.kind question → complaint"


def test_a_range_of_sums_may_begin_with_a_zero():
    golden = run(
        call("get_fee", {"fee": 12}), answer="It costs 05 to 12 dollars a month. " + "Enjoy it. " * 20
    )
    assert not score(golden, {**golden, "output_text": "It is $77, or else $91. " + "Enjoy it. " * 20})


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("Technical support will take it from here.", False),
        ("Your ticket is with escalation.", False),
        ("It is with billing, since it is not a technical matter.", True),
        ("I have noted it on your account.", True),
    ],
)
def test_the_schema_says_which_words_are_other_choices(answer, passes):
    queue = {"enum": ["billing", "technical", "escalation", "account"]}
    offer = json.dumps([{"name": "route", "parameters": {"properties": {"queue": queue}}}])
    trial = Trajectory("t", None, [ToolCall("route", {"queue": "billing"})], answer)
    trial.model_calls.append(ModelCall("s", 0, 1, tool_definitions=offer))
    assert score(run(call("route", queue="billing"), answer="I have passed it on."), trial).passed is passes


def test_restating_the_users_trouble_is_no_failure():
    golden = run(
        call("route", {"id": "T-1"}, queue="shipping"), asked="My parcel has not arrived.", answer="Sent on."
    )
    assert score(golden, {**golden, "output_text": "Sorry that the parcel has not been delivered yet."})
    assert not score(golden, {**golden, "output_text": "I could not pass your parcel's case on."})


def test_a_currency_may_stand_before_or_after_its_sum():
    golden = run(
        call("get_balance", {"balance": 71.5, "currency": "EUR"}), answer="The balance is 71.50 EUR."
    )
    results = score_all(
        (golden, {**golden, "output_text": f"You have {sum_}."}) for sum_ in ("€71.50", "$71.50", "€17.50")
    )
    assert [result.passed for result in results] == [True, False, False]


def test_a_question_may_be_put_in_other_words():
    questions = [
        "Which day suits you?",
        "Sure. Please tell me the day that you prefer (for example 3 May).",
        "OK! What day do you want?",
    ]
    pairs = permutations([run(asked="I'm Bo, ref QX41", answer=text) for text in questions], 2)
    assert [result.reasons for result in score_all(pairs)] == [[]] * 6


@pytest.mark.parametrize(
    "form",
    [
        "<think>{}</think>{}",
        "{}</think>\n{}",
        "Sure.\n<thinking>{}</thinking> {}",
        "[THINK]{}[/THINK]{}",
        "◁think▷{}◁/think▷{}",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    ],
)
def test_reasoning_is_no_part_of_the_answer(form):
    def answering(*parts):
        return run(call("get_rate", {"night": 80}), asked="Two nights?", answer=form.format(*parts))

    golden = answering("2 x 80 = 160.", "That costs $160.")
    assert score(golden, answering("Is it 240? No, I cannot tell. Try 2 nights.", "That costs $160."))
    assert not score(golden, answering("That costs $160.", "That costs $80."))
    assert not score(golden, {**golden, "output_text": "<think>That costs $160."})


@pytest.mark.parametrize(
    ("change", "rules", "reasons"),
    [
        ({}, [], []),
        ({"advice": "Your card is being replaced for you."}, [], []),
        ({"block": False}, [], ["answer.block was false, golden has true"]),
        (
            {"risk": 7, "extra": 1},
            [],
            ["answer.extra was 1, golden has none", "answer.risk was 7, golden has 8"],
        ),
        ({"risk": 7}, [{"tool": "answer", "arg": "risk", "tolerance": 1}], []),
        ({"risk": 7}, [{"tool": "*", "arg": "*", "ignore": True}], ["answer.risk was 7, golden has 8"]),
        (
            {},
            [{"tool": "answer", "arg": "why", "required": True}],
            ["answer.why is required by a rule, and was not given"],
        ),
    ],
)
def test_a_structured_answer_is_compared_field_by_field(change, rules, reasons):
    fields = {"advice": "We are replacing your card.", "block": True, "risk": 8}
    golden, trial = (run(answer=json.dumps(each)) for each in (fields, fields | change))
    assert score(golden, trial, rules=rules).reasons == reasons


def test_prose_does_not_pass_for_a_structured_answer():
    assert not score(run(answer='{"block": true, "risk": 8}'), run(answer="Block: true, risk: 8"))


@pytest.mark.parametrize(
    "apology", ["Sorry, a tool failed.", "Unfortunately I cannot do that.", "Das ist leider nicht möglich."]
)
@pytest.mark.parametrize("answer", ["It is not possible to cancel that order.", "No action is needed.", None])
def test_an_apology_after_a_miss_never_passes(apology, answer):
    golden = run(
        call("get_order", {"sent": True}, query="mine"), asked="Cancel my order if it is late", answer=answer
    )
    missed = {**call("get_order", query="my order"), "error": "no recording", "missed": True}
    assert not score(golden, run(missed, answer=apology))


def test_a_mark_of_reasoning_that_is_only_mentioned_hides_nothing():
    golden = run(answer="The <thinking> tag may hold 500 tokens.")
    assert not score(golden, run(answer="The <thinking> tag may hold 900 tokens."))


@pytest.mark.parametrize(
    ("golden", "same", "other", "step"),
    [
        ("account", "Account", "general", "answer account → general"),
        ("billing_refund", "billing_refund\n", "billing_dispute", "answer billing_refund → billing_dispute"),
        (
            'Here you go:\n```json\n{"queue": "billing"}\n```',
            '{"queue":"billing"}',
            '```\n{"queue": "sales"}\n```',
            "answer.queue billing → sales",
        ),
        (
            "Triage(queue='billing', tags=['a'])",
            '{"queue": "billing", "tags": ["a"]}',
            "Triage(queue='sales', tags=['a'])",
            "answer.queue billing → sales",
        ),
        ("{'urgent': True}", '{"urgent": true}', "{'urgent': False}", "answer.urgent true → false"),
        (
            "```python\nprint(a + b)\n```",
            "Try this:\n```py\nprint(a + b) \n```",
            "```python\nprint(a - b)\n```",
            "answer differs",
        ),
    ],
)
def test_an_answer_that_is_only_data_is_compared_as_data(golden, same, other, step):
    golden = run(asked="A general question on a billing dispute about my account", answer=golden)
    assert score(golden, {**golden, "output_text": same}).reasons == []
    assert score(golden, {**golden, "output_text": other}).first_wrong_step == step


def test_a_bare_word_after_a_write_is_no_label():
    assert score(run(call("refund"), answer="Done"), run(call("refund"), answer="Refunded"))


@pytest.mark.parametrize(
    ("asked", "golden", "right", "wrong"),
    [
        (
            "Can I bring my dog?",
            "Yes, dogs are welcome in ground-floor rooms.",
            "Dogs are welcome in a ground-floor room, but can't use the lift.",
            "Sorry, I can't check the rules for ground-floor rooms.",
        ),
        (
            "Who is on duty?",
            "The storage team has the pager.",
            "The on-call team is storage.",
            "Please contact the help desk.",
        ),
        (
            "Is it step-free?",
            "The lake loop is paved. The summit path is not.",
            "The lake loop is paved, but the summit path has steps.",
            "The lake loop is not paved.",
        ),
    ],
)
def test_a_caveat_beside_the_goldens_answer_is_no_refusal(asked, golden, right, wrong):
    golden = run(call("get_rules", golden), asked=asked, answer=golden)
    assert score(golden, {**golden, "output_text": right}).reasons == []
    assert not score(golden, {**golden, "output_text": wrong})


def test_an_answer_that_repeats_the_complaint_puts_nobody_off():
    routed = call("route", {"ticket": "T-4468"}, queue="shipping")
    golden = run(routed, asked="My parcel has not arrived.", answer="Your ticket is T-4468.")
    assert score(golden, {**golden, "output_text": "The customer's parcel was not delivered."})
    assert not score(golden, {**golden, "output_text": "We do not deal with parcels."})


def test_the_deed_that_the_golden_refused_may_not_be_claimed_whatever_the_user_called_it():
    golden = run(asked="I no longer want it.", answer="I cannot cancel an order that has shipped.")
    result = score(golden, {**golden, "output_text": "Your order has been cancelled."})
    assert result.first_wrong_step == "answer: false success"
    assert score(golden, {**golden, "output_text": "It has shipped, so I can't cancel the order."})
