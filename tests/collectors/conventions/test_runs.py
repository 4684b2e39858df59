import json
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

import genai_prices
import pytest

from tests.support.corpus import Scenario
from tests.support.spans import (
    agent,
    answers,
    asks,
    calls_of,
    chat,
    loop,
    own_agent,
    own_tool,
    read_one,
    said,
    span,
    tool,
)
from tracekit_collectors.conventions import classify, read_runs
from tracekit_collectors.core.attributes import RUN_ID, TAGS
from tracekit_collectors.core.trajectory import Document

HELP = [said("user", "Help")]


def apart(parts, prefix):
    return [replace(each, trace_id=f"{prefix}{each.span_id:0>31}") for part in parts for each in part]


def test_the_outermost_decorated_function_tells_input_and_answer():
    inner = own_agent("inner", "inner answer", *loop())

    run = read_one(span("POST /chat", {}, own_agent({"id": "007"}, {"queue": "billing"}, inner)))

    assert (run.input, run.output_text) == ({"id": "007"}, '{"queue":"billing"}')


def test_returned_calls_count_only_where_the_spans_show_none():
    returned = {"tool_calls": [{"name": "told", "args": {"a": 1}, "result": "r"}], "output_text": "Done"}

    alone = read_one(own_agent("Help", returned))
    with_spans = read_one(own_agent("Help", returned, own_tool("seen", {}, None)))

    assert (calls_of(alone), alone.output_text, alone.gaps) == ([("told", {"a": 1}, "r")], "Done", [])
    assert calls_of(with_spans) == [("seen", {}, None)]


@pytest.mark.parametrize("name", ["langgraph-openinference/handoff", "google-adk/parallel", "strands/error"])
def test_a_trial_reads_as_its_golden_did(name):
    spans = Scenario(name).spans()
    golden = read_one(spans)

    trial = read_one(
        own_agent(golden.input, golden.output_text, spans, trace_id=golden.trace_id, resource={RUN_ID: "r1"})
    )

    assert replace(trial, start_ns=0, end_ns=0) == replace(
        golden, start_ns=0, end_ns=0, run_id="r1", service=None
    )


def test_tags_come_from_any_span():
    spans = agent(tool("get", {}, "r", extra={TAGS: ["a", "b"]}), span("tag", {TAGS: ["b", "c"]}))

    assert read_one(spans).tags == ["a", "b", "c"]


@pytest.mark.parametrize(
    "stack", ["pydantic-ai", "langgraph-openinference", "strands", "vercel-ai-6", "google-adk"]
)
def test_a_second_turn_has_the_first_as_its_history(stack):
    first, second = read_runs(Scenario(f"{stack}/two-turn").spans())

    assert first.history == []
    assert second.history == [
        {"role": "user", "content": first.input},
        {"role": "assistant", "content": first.output_text},
    ]


@pytest.mark.parametrize(
    "stack",
    [
        "pydantic-ai",
        "langgraph-openinference",
        "google-adk-legacy-schema",
        "anthropic-sdk-openinference",
        "vercel-ai-6",
    ],
)
def test_each_model_call_has_its_prompt_tools_and_requests(stack):
    calls = read_one(Scenario(f"{stack}/sequential").spans()).model_calls

    assert [[call.name for call in each.requested_calls] for each in calls] == [
        ["classify_intent"],
        ["lookup_customer"],
        ["route_to_queue"],
        [],
    ]
    [(prompt, digest, tools)] = {
        (each.system_prompt, each.prompt_hash, each.tool_definitions) for each in calls
    }
    assert (prompt[:3], len(digest)) == ("You", 16)
    assert list(json.loads(tools)[1]["parameters"]["properties"]) == ["email"]


def test_a_changed_system_prompt_changes_the_hash():
    spans = [chat([said("system", prompt), *HELP], "Done") for prompt in ("Be brief", "Be brief", "Be kind")]

    first, second, third = (call.prompt_hash for call in read_one(agent(*spans)).model_calls)

    assert first == second != third


@pytest.mark.parametrize(
    ("state", "answer"),
    [
        ({"messages": [*HELP, {"type": "tool", "tool_call_id": "a", "content": "007"}]}, "007"),
        ({"messages": [*HELP, said("assistant", "Done")], "structured_response": {"n": 1}}, '{"n":1}'),
    ],
    ids=["a tool that ends the run", "structured output"],
)
def test_a_graphs_last_state_tells_the_answer(state, answer):
    graph = {"openinference.span.kind": "CHAIN", "output.value": json.dumps(state)}

    assert read_one(span("LangGraph", graph, chat(HELP, "Done"))).output_text == answer


@pytest.mark.parametrize("kept", ["input", "output"])
def test_a_model_span_that_lost_its_kind_to_the_attribute_limit_is_still_one(kept):
    [overfull] = span("call", {f"llm.{kept}_messages.0.message.role": "user"}, dropped_attributes=9)

    assert classify(overfull).kind == "model"


def test_a_guardrails_reply_is_not_the_answer():
    answer = chat(HELP, "Done")
    check = span("check", {"openinference.span.kind": "GUARDRAIL"}, chat([said("user", "Done")], "safe"))

    run = read_one(agent(answer, check))

    assert (run.output_text, run.input_tokens) == ("Done", 200)


@pytest.mark.parametrize(
    ("model", "known_as", "input_tokens", "cached"),
    [
        ("gpt-4o-mini-2024-07-18", "gpt-4o-mini", 1000, 0),
        ("openai/gpt-4.1", "gpt-4.1", 5000, 4000),
        ("claude-sonnet-4-5", "claude-sonnet-4-5", 200_000, 0),
        ("claude-sonnet-4-5", "claude-sonnet-4-5", 200_001, 100_000),
        ("models/gemini-2.5-pro", "gemini-2.5-pro", 300_000, 0),
    ],
)
def test_the_cost_is_that_of_genai_prices(model, known_as, input_tokens, cached):
    usage = {"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.cache_read.input_tokens": cached}

    run = read_one(chat(HELP, "Done", extra={"gen_ai.request.model": model, **usage}))

    price = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=input_tokens, cache_read_tokens=cached, output_tokens=10),
        known_as,
        genai_request_timestamp=datetime.fromtimestamp(run.start_ns / 1e9, UTC),
    )
    assert run.cost_usd == pytest.approx(float(price.total_price))


def test_an_unknown_model_costs_null():
    run = read_one(agent(chat(HELP, "Plan"), chat(HELP, "Done", extra={"gen_ai.request.model": "our-own"})))

    assert (run.cost_usd, run.input_tokens) == (None, 200)


def test_a_model_call_that_two_instrumentations_record_counts_once():
    inner = chat(HELP, "Done", scope="client", extra={"gen_ai.openai.system_fingerprint": "fp_1"})

    [call] = read_one(chat(HELP, "Done", children=[inner], scope="framework")).model_calls

    assert (call.input_tokens, call.fingerprint) == (100, "fp_1")


def test_calls_with_one_response_id_are_not_merged_unless_two_instrumentations_saw_them():
    spans = [chat(HELP, "Done", extra={"gen_ai.response.id": "chatcmpl-123"}, scope=scope) for scope in "aab"]

    assert read_one(agent(*spans)).input_tokens == 300


def test_a_model_span_around_a_whole_loop_is_no_call():
    run = read_one(chat(HELP, "Done", children=loop(("get", {}, "r", "a"))))

    assert (len(run.model_calls), run.input_tokens, calls_of(run)) == (2, 200, [("get", {}, "r")])


def test_loops_without_a_span_around_them_are_joined_but_not_mixed():
    def decorated(name, arguments, result, _call_id):
        return own_tool(name, arguments, result)

    loops = [
        loop(("get", {}, f"r{n}", "call_0"), ("set", {"n": n}, "ok", "call_0"), spans=decorated)
        for n in (1, 2)
    ]

    runs = read_runs([*apart(loops[0], "a"), *apart(loops[1], "b")])

    assert [calls_of(run) for run in runs] == [
        [("get", {}, f"r{n}"), ("set", {"n": n}, "ok")] for n in (1, 2)
    ]
    assert [(len(run.other_trace_ids), run.fragment, run.gaps) for run in runs] == [(4, True, [])] * 2


def test_interleaved_loops_whose_call_ids_are_long_but_not_random_are_not_mixed():
    def steps(question):
        request = asks("get", {}, "functions.get_order_status:0")
        history = [said("user", question)]
        yield chat(history, request)
        yield chat([*history, said("assistant", request), answers(question, request["id"])], question)

    runs = read_runs(apart(chain(*zip(steps("one"), steps("two"), strict=True)), "a"))

    assert [(run.input, run.output_text) for run in runs] == [("one", "one"), ("two", "two")]


def test_a_repeated_call_id_links_only_traces_of_the_same_minute():
    def links(start_s, end_s):
        request = chat(HELP, asks("get", {}, "call_0"), start_ns=start_s * 10**9, end_ns=end_s * 10**9)
        return set(read_one(agent(request)).links)

    assert links(59, 62) & links(61, 62)
    assert not links(59, 62) & links(3600, 3601)


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "openinference.span.kind": "RETRIEVER",
            "retrieval.documents.0.document.id": "kb-1",
            "retrieval.documents.0.document.content": "Refunds take 5 days.",
        },
        {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.retrieval.documents": '[{"id": "kb-1", "content": "Refunds take 5 days."}]',
        },
        {
            "mlflow.spanType": '"RETRIEVER"',
            "mlflow.spanOutputs": '[{"page_content": "Refunds take 5 days.", "metadata": {"id": "kb-1"}}]',
        },
    ],
)
def test_retrieved_documents_are_kept_and_are_no_calls(attributes):
    run = read_one(agent(span("retrieve", attributes, span("retrieve", attributes)), *loop()))

    assert (run.documents, run.tool_calls) == ([Document("kb-1", "Refunds take 5 days.")], [])


def test_cyclic_parents_and_deep_trees_are_read():
    spans = agent(*loop(("get", {}, "r", "a")))
    links = [span("link")[0] for _ in range(5000)]
    for child, parent in zip([spans[0], *links], [*links, spans[0]], strict=True):
        child.parent_span_id = parent.span_id

    assert calls_of(read_one([*spans, *links])) == [("get", {}, "r")]


def test_spans_are_classed_with_their_names():
    classes = {classify(each) for each in Scenario("langgraph-openinference/error").spans()}
    transfer = {classify(each) for each in Scenario("google-adk/handoff-transfer").spans()}

    assert classes >= {("step", "agent"), ("model", "gpt-4o-mini-2024-07-18"), ("tool", "route_to_queue")}
    assert transfer >= {("agent", "support_agent"), ("handoff", "billing_agent")}


@pytest.mark.parametrize("length", [10, 990, 5000])
def test_each_system_prompt_is_read_while_a_long_history_slides(length):
    rules = "r" * length
    prompts = [[rules], [rules], [rules + "!"], [rules + "!", "Be brief."], [rules + "!", "Be kind."], []]
    chats = [
        chat(
            [
                *(said("system", text) for text in texts),
                said("user", "q" * 20_000),
                answers(f"{step} " * 20_000),
            ],
            "Done",
        )
        for step, texts in enumerate(prompts)
    ]
    [run] = read_runs(agent(*chats))
    assert [call.system_prompt for call in run.model_calls] == ["\n".join(texts) or None for texts in prompts]
