"""A damaged trace reads as what happened, or else says that it does not."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.corpus import SCENARIOS, Scenario
from tests.support.spans import agent, asks, chat, loop, own_agent, read_one, said, span, tool
from tracekit_collectors.conventions import read_runs

WITH_CONTENT = [
    each for each in SCENARIOS if not each.name.endswith(("no-content", "long", "no-parent-span"))
]
ONE_OF_EACH_STACK = [each for each in WITH_CONTENT if each.name.endswith("/sequential")]
# A call that a model writes as code leaves no other mark than its span.
WITH_CALLS_IN_MESSAGES = [each for each in ONE_OF_EACH_STACK if "-code-" not in each.name]


def behaviour(run):
    return run.input, [(call.name, call.args, call.result) for call in run.tool_calls], run.output_text


def wrong_without_a_gap(scenario, spans):
    truth = {run.trace_id: behaviour(run) for run in read_runs(scenario.spans(), scenario.logs())}
    runs = read_runs(spans, scenario.logs())
    return [behaviour(run) for run in runs if not run.gaps and behaviour(run) not in truth.values()]


def cut(attributes, limit):
    return {key: value[:limit] if isinstance(value, str) else value for key, value in attributes.items()}


def kinds(spans):
    return [gap.kind for gap in read_one(spans).gaps]


@pytest.mark.parametrize("scenario", ONE_OF_EACH_STACK, ids=lambda scenario: scenario.name)
def test_a_run_that_is_still_arriving_is_right_or_has_a_gap(scenario):
    spans = sorted(scenario.spans(), key=lambda span: span.end_ns)

    for arrived in range(1, len(spans)):
        assert wrong_without_a_gap(scenario, spans[:arrived]) == [], arrived


@pytest.mark.parametrize("scenario", WITH_CALLS_IN_MESSAGES, ids=lambda scenario: scenario.name)
def test_a_run_that_lost_a_span_is_right_or_has_a_gap(scenario):
    spans = scenario.spans()

    for lost in spans:
        assert wrong_without_a_gap(scenario, [each for each in spans if each is not lost]) == [], lost.name


@pytest.mark.parametrize("scenario", ONE_OF_EACH_STACK, ids=lambda scenario: scenario.name)
def test_a_run_with_values_cut_off_is_right_or_has_a_gap(scenario):
    for limit in (64, 100, 128, 256, 512, 1024):
        spans = [
            replace(
                each,
                attributes=cut(each.attributes, limit),
                events=[replace(event, attributes=cut(event.attributes, limit)) for event in each.events],
            )
            for each in scenario.spans()
        ]

        assert wrong_without_a_gap(scenario, spans) == [], limit


def test_a_length_limit_is_named_with_its_setting():
    spans = Scenario("pydantic-ai/sequential").spans()

    [gap, *_] = read_one([replace(each, attributes=cut(each.attributes, 64)) for each in spans]).gaps

    assert (gap.kind, gap.reason) == ("truncated", "Attribute values were cut off at 64 characters.")
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in gap.mend


def test_half_a_json_text_that_a_tool_returned_is_no_truncation():
    assert kinds(agent(*loop(("fetch", {}, '{"items": [1, 2', "a")))) == []


def test_lost_attributes_are_named_with_their_setting():
    spans = Scenario("openai-sdk-openinference/long").spans()
    for each in spans:
        if each.dropped_attributes:
            del each.attributes["output.value"], each.attributes["input.value"]

    [gap, *_] = read_one(spans).gaps

    assert gap.kind == "truncated"
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in gap.mend


def test_a_trace_without_its_logs_has_no_content():
    [gap] = read_one(Scenario("openai-sdk-otel-v2/sequential").spans()).gaps

    assert gap.kind == "no_content"
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in gap.mend


def test_an_agent_span_with_content_does_not_hide_that_the_calls_have_none():
    silent = Scenario("openai-sdk-otel-genai/no-content").spans()

    assert kinds(own_agent("Help", "Done", silent, trace_id=silent[0].trace_id)) == ["no_content"]


def test_a_missing_root_is_a_gap():
    assert kinds(agent(*loop(("search", {}, "found", "a")))[1:]) == ["incomplete"]


def test_a_remote_caller_is_no_gap():
    work = loop(("search", {}, "found", "a"))
    called_directly = [
        replace(each, parent_span_id="f" * 16, has_remote_parent=True) for part in work for each in part
    ]

    assert kinds(called_directly) == []
    assert kinds(span("POST /chat", {}, agent(*work), parent_span_id="f" * 16)) == []


def test_a_call_without_a_result_stays_in_the_trajectory_with_a_gap():
    run = read_one(own_agent("Help", "Done", chat([said("user", "Help")], asks("refund", {"id": 1}, "a"))))

    assert [call.name for call in run.tool_calls] == ["refund"]
    assert [gap.reason for gap in run.gaps] == ["The model asked for refund, but the trace has no result."]


def test_a_run_that_raised_has_the_error_and_a_gap():
    run = read_one(agent(*loop(), status="error", status_message="out of turns"))

    assert (run.error, run.output_text, [gap.kind for gap in run.gaps]) == (
        "out of turns",
        None,
        ["incomplete"],
    )


def test_an_agent_that_returns_nothing_is_whole():
    assert kinds(own_agent("Help", None, tool("send", {}, "sent"))) == []


def test_a_question_with_an_image_is_a_gap():
    assert kinds(chat([said("user", "What is this?", {"type": "uri", "uri": "a.png"})], "A cat")) == [
        "incomplete"
    ]


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["", "user", "tool", "text", "tool_call", "[", "{}"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["role", "type", "parts", "content", "name", "id", "messages", "kwargs"]), inner
        )
    ),
    max_leaves=8,
)


@given(st.sampled_from(ONE_OF_EACH_STACK), st.lists(JSON, min_size=5, max_size=10), st.integers())
def test_no_attribute_value_makes_the_reading_fail(scenario, values, seed):
    spans, chance = scenario.spans(), random.Random(seed)
    for each in spans:
        for key in each.attributes:
            if chance.random() < 0.2:
                each.attributes[key] = chance.choice(values)

    assert {run.trace_id for run in read_runs(spans)} <= {each.trace_id for each in spans}
