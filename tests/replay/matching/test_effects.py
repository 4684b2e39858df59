"""The default mode: what was changed, and what was read."""

import pytest

from tests.support.scoring import call, run
from tracekit_replay.evaluators.match import score, score_all
from tracekit_replay.matching.calls import may_be_refusal

LOOKUP = call("lookup_customer", {"id": "C-1", "orders": ["O-1", "O-2"]}, email="ana@example.com")
ROUTE = call("route_to_queue", {"ticket": "T-1"}, queue="billing", priority=1)
WRONG_ROUTE = call("route_to_queue", queue="technical", priority=1)
GOLDEN = run(LOOKUP, ROUTE, asked="I am ana@example.com and was charged twice")


def missed(made):
    return {**made, "result": None, "error": "no recording", "missed": True}


def test_a_wrong_choice_is_named():
    result = score(GOLDEN, run(LOOKUP, WRONG_ROUTE))
    assert result.reasons == ['route_to_queue.queue was "technical", golden has "billing"']
    assert result.first_wrong_step == "route_to_queue.queue billing → technical"
    assert (result.passed, result.score, result.path_drift) == (False, 0, False)


def test_like_failures_have_equal_steps():
    pairs = [(run(call("refund", order=f"O-{n}")), run(call("refund", order=f"O-{n}9"))) for n in range(3)]
    assert {result.first_wrong_step for result in score_all(pairs)} == {"refund.order differs"}


@pytest.mark.parametrize(
    ("calls", "step"),
    [
        ([LOOKUP], "route_to_queue missing"),
        ([LOOKUP, ROUTE, ROUTE], "route_to_queue added"),
        ([LOOKUP, ROUTE, call("close_account")], "close_account added"),
        ([LOOKUP, {**ROUTE, "error": "queue is full"}], "route_to_queue missing"),
        ([LOOKUP, missed(WRONG_ROUTE)], "route_to_queue.queue billing → technical"),
        ([LOOKUP, missed(WRONG_ROUTE), ROUTE], "route_to_queue.queue billing → technical"),
        ([LOOKUP, missed(ROUTE)], "route_to_queue missed"),
    ],
)
def test_other_effects_fail(calls, step):
    result = score(GOLDEN, run(*calls))
    assert (result.passed, result.first_wrong_step) == (False, step)


@pytest.mark.parametrize(
    "calls",
    [
        [ROUTE],
        [ROUTE, LOOKUP],
        [LOOKUP, LOOKUP, ROUTE],
        [LOOKUP, call("search_kb", [], query="double charge"), ROUTE],
        [LOOKUP, missed(call("get_invoice", invoice_id="I-9")), ROUTE],
        [LOOKUP, call("get_order", {}, order_id="O-2"), ROUTE],
        [call("lookup_customer", "Customer not found.", email="anna@example.com"), LOOKUP, ROUTE],
        [LOOKUP, {**WRONG_ROUTE, "error": "ValueError: no such queue"}, ROUTE],
    ],
)
def test_another_path_to_the_same_effects_passes_and_shows_as_drift(calls):
    result = score(GOLDEN, run(*calls))
    assert (result.reasons, result.path_drift) == ([], True)


FLAGGED = [
    '{"error": "no such queue"}',
    {"error": "no such queue"},
    {"error": {"code": 404}},
    {"success": False, "message": "no such queue"},
    {"ok": False},
    {"isError": True, "content": []},
]
UNCERTAIN = [
    "Error: no such queue",
    "Queue not found.",
    "Error report filed as T-9",
    {"status": "open", "error_code": "DB_TIMEOUT"},
    {"status": "error", "message": "no such queue"},
    {"statusCode": 422},
    {"errors": [{"message": "no such queue"}]},
    {"success": True, "error": "the e-mail bounced"},
    {"ticket": "T-9", "status": "failed"},
    False,
]
PLAIN = ["Routed", {"error": None, "ticket": "T-9"}, {"errors": [], "failed": 0}, {"status": 201}]


@pytest.mark.parametrize("result", FLAGGED + UNCERTAIN + PLAIN, ids=str)
def test_a_write_counts_on_either_side_unless_the_tool_flagged_an_error(result):
    with_it, without_it = run({**WRONG_ROUTE, "result": result}, ROUTE), run(ROUTE)
    results = score_all([(with_it, without_it), (without_it, with_it)])
    assert [each.passed for each in results] == [result in FLAGGED] * 2
    assert result in FLAGGED or may_be_refusal(result) is (result in UNCERTAIN)


def test_a_rule_marks_a_result_as_a_refusal():
    rules = [{"tool": "route_*", "refusal": "Error: "}]
    refused, filed = ({**WRONG_ROUTE, "result": text} for text in ("Error: no such queue", "Filed Error: 5"))
    assert score(run(refused, ROUTE), run(ROUTE), rules=rules)
    assert score(run(ROUTE, rules=rules), run(refused, ROUTE))
    assert not score(run(filed, ROUTE), run(ROUTE), rules=rules)


@pytest.mark.parametrize("given", [{"error": "disk full"}, {"ok": False}])
def test_a_result_that_hands_back_an_argument_is_no_refusal(given):
    assert not score(run(call("record_check", given, **given)), run())


def test_what_the_golden_was_refused_must_not_be_done():
    assert not score(run({**ROUTE, "error": "denied"}), run(ROUTE))
    assert score(run({**ROUTE, "error": "denied"}), run())


def test_another_customers_record_fails():
    other = call("lookup_customer", {"id": "C-2"}, email="bob@example.com")
    instead, as_well = score_all([(GOLDEN, run(other, ROUTE)), (GOLDEN, run(LOOKUP, other, ROUTE))])
    assert instead.reasons == as_well.reasons
    assert instead.reasons == [
        'lookup_customer.email was "bob@example.com", golden has "ana@example.com": it read another record'
    ]


@pytest.mark.parametrize(
    ("recorded", "given", "passes"),
    [
        ({"customer_id": 17}, {"customer_id": 18}, False),
        ({"customer_id": 17}, {"customer_id": 17.0}, True),
        ({"id": "ab12"}, {"id": "AB12"}, False),
        ({"filter": {"key": "O-1"}}, {"filter": {"key": "O-7"}}, False),
        ({"name": "Ana Silva"}, {"name": "Bob Stone"}, False),
        ({"email": "ana@example.com"}, {"email": "Ana@Example.com"}, True),
        ({"id": "C-1", "limit": 5}, {"id": "C-1", "limit": 20, "page_number": 2}, True),
        ({"query": "charged twice"}, {"query": "duplicate payment"}, True),
    ],
)
def test_which_arguments_name_a_record(recorded, given, passes):
    golden, trial = (run(call("get_customer", **args), ROUTE) for args in (recorded, given))
    assert score(golden, trial).passed is passes


@pytest.mark.parametrize(("city", "passes"), [("London", False), ("Paris, France", True), ("paris", True)])
def test_a_place_that_the_input_names_is_a_record(city, passes):
    golden = run(call("get_weather", city="Paris"), ROUTE, asked="Is it raining in Paris?")
    assert score(golden, run(call("get_weather", city=city), ROUTE)).passed is passes


def test_a_record_that_an_earlier_result_led_to_may_be_read_too():
    first, second = (call("get_order", {"total": 5}, order_id=order) for order in ("O-1", "O-2"))
    assert score(run(LOOKUP, first, ROUTE), run(LOOKUP, second, first, ROUTE))
    assert not score(run(LOOKUP, first, ROUTE, asked="About O-1"), run(LOOKUP, second, ROUTE))


def test_writes_may_come_in_any_order_unless_the_last_one_wins():
    opened, closed = (call("set_status", id="T-1", status=status) for status in ("open", "closed"))
    other = call("set_status", id="T-2", status="open")
    assert score(run(closed, other), run(other, closed))
    assert (
        score(run(opened, closed), run(closed, opened)).first_wrong_step == "set_status.status closed → open"
    )


def test_a_tool_is_read_only_by_list_by_declaration_or_by_name():
    extra = call("classify_intent", text="hello")
    assert not score(GOLDEN, run(extra, ROUTE))
    assert score(GOLDEN, run(extra, ROUTE), read_only=["classify_*"])
    assert score(GOLDEN, run({**extra, "read_only": True}, ROUTE))
    assert score(run(extra, ROUTE), run({**call("classify_intent", text="bye"), "read_only": True}, ROUTE))
    assert not score(GOLDEN, run({**call("get_coupon"), "read_only": False}, ROUTE))


def test_a_trial_passes_if_it_matches_any_variant():
    golden = {**GOLDEN, "variants": [{"tool_calls": [WRONG_ROUTE], "output_text": "Sent as T-4."}]}
    trials = [GOLDEN, run(WRONG_ROUTE, answer="Sent as T-4."), run(WRONG_ROUTE, answer="Sent as T-5.")]
    results = score_all([(golden, trial) for trial in trials])
    assert [(result.passed, result.variant) for result in results] == [(True, 0), (True, 1), (False, 1)]
    assert not results[1].path_drift


def test_a_run_that_ended_with_an_error_fails():
    assert score(GOLDEN, {**GOLDEN, "error": "KeyError"}).reasons == ["the run ended with an error: KeyError"]


@pytest.mark.parametrize(
    ("first", "second", "commute"),
    [
        (call("stop_service", name="web"), call("start_service", name="web"), False),
        (call("delete_file", path="a"), call("create_file", path="a", content="1"), False),
        (call("shell", command="cd build"), call("shell", command="rm -r ."), False),
        (call("stop_service", name="web"), call("start_service", name="db"), True),
        (call("tag_ticket", id="T-1", tag="vip"), call("route_ticket", id="T-1", queue="billing"), True),
        (call("cancel_order", id="O-1"), call("notify_customer", id="O-1"), True),
        (call("apply_coupon", code="SPRING"), call("apply_coupon", code="VIP"), True),
    ],
)
def test_commands_and_writes_to_one_record_keep_their_order(first, second, commute):
    step = None if commute else f"{second['name']} before {first['name']}"
    assert score(run(first, second), run(second, first)).first_wrong_step == step


def test_a_denied_call_with_other_arguments_names_the_one_that_differs():
    def denied(day):
        return run(approvals=[{"name": "book", "args": {"day": day}, "approved": False}])

    assert score(denied("Monday"), denied("Monday"))
    [reason] = score(denied("Monday"), denied("Friday")).reasons
    assert reason == 'in the request for approval, book.day was "Friday", golden has "Monday"'
