import asyncio
import functools
import inspect
import json
import logging
import random
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest
from opentelemetry import trace

import tracekit
from tests.support import REPOSITORY
from tests.support.recorder import isolated, recorded_run, recorded_spans, stored_spans
from tracekit_collectors.conventions import read_runs


@isolated
def test_a_run_has_its_input_calls_answer_and_tags():
    class Desk:
        @tracekit.tool(read_only=True, name="lookup")
        def find(self, email, database, limit=5):
            tracekit.tag("vip")
            return {"name": "Зоя 佐藤 🎉"}

        @tracekit.agent
        def answer(self, text):
            tracekit.tag("golden")
            tracekit.tag("golden", "billing")
            return self.find("a@example.com", database=sqlite3.connect(":memory:"))["name"]

    assert Desk().answer("Привет") == "Зоя 佐藤 🎉"
    run = recorded_run()
    assert (run.input, run.output_text, sorted(run.tags)) == (
        "Привет",
        "Зоя 佐藤 🎉",
        ["billing", "golden", "vip"],
    )
    [call] = run.tool_calls
    assert (call.name, call.args, call.read_only) == ("lookup", {"email": "a@example.com"}, True)
    assert "Зоя 佐藤 🎉" in recorded_spans()[1].attributes["gen_ai.tool.call.result"]


@isolated
def test_a_tool_that_raises_stays_in_the_run_and_its_error_is_unchanged():
    error = KeyError("C-1")

    @tracekit.tool
    async def lookup(*ids, **options):
        raise error

    @tracekit.agent
    async def agent(text, user):
        with pytest.raises(KeyError) as raised:
            await lookup(1, 2, deep=True)
        return raised.value is error

    assert asyncio.run(agent("hi", user=7)) is True
    run = recorded_run()
    assert run.input == {"text": "hi", "user": 7}
    assert [(call.args, call.error) for call in run.tool_calls] == [
        ({"ids": [1, 2], "deep": True}, "KeyError: 'C-1'")
    ]


@isolated
def test_a_wrapper_keeps_the_kind_and_the_signature():
    def plain(a: int, b: str = "x") -> str:
        """Words."""

    async def coroutine(a): ...

    def generator(a):
        yield

    async def async_generator(a):
        yield

    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    for function in (plain, coroutine, generator, async_generator):
        for wrapper in (tracekit.tool(function), tracekit.agent(function)):
            assert inspect.signature(wrapper) == inspect.signature(function)
            assert (wrapper.__name__, wrapper.__doc__) == (function.__name__, function.__doc__)
            assert [is_kind(wrapper) for is_kind in kinds] == [is_kind(function) for is_kind in kinds]


@isolated
def test_a_stream_is_one_span_with_the_joined_output():
    @tracekit.agent
    def agent(text):
        sent = yield "Hel"
        try:
            yield sent
        except ValueError:
            yield "!"
        return 7

    stream = agent("hi")
    assert [next(stream), stream.send("lo"), stream.throw(ValueError())] == ["Hel", "lo", "!"]
    assert recorded_spans() == []
    with pytest.raises(StopIteration) as stop:
        next(stream)
    assert stop.value.value == 7
    assert recorded_run().output_text == "Hello!"


@isolated
def test_an_async_generator_is_the_parent_of_what_it_starts_and_of_nothing_else():
    @tracekit.tool
    async def words():
        await asyncio.sleep(0)
        yield "a"
        yield "b"

    @tracekit.agent
    async def agent(text):
        async for word in words():
            yield word

    async def consume():
        async for _ in agent("hi"):
            assert not trace.get_current_span().get_span_context().is_valid

    asyncio.run(consume())
    outer, inner = recorded_spans()
    assert inner.parent_span_id == outer.span_id
    assert outer.start_ns < inner.start_ns < inner.end_ns < outer.end_ns


@isolated
def test_an_abandoned_generator_ends_its_span_quietly():
    logging.getLogger().addHandler(log := BufferingHandler(100))
    cleaned, kept = [], []

    @tracekit.agent
    async def agent(text):
        try:
            yield "first"
            yield "second"
        finally:
            await asyncio.sleep(0)
            cleaned.append(text)

    @tracekit.agent
    def sync_agent(text):
        yield from "ab"

    async def main():
        with trace.get_tracer("program").start_as_current_span("request") as request:
            stream = agent("closed elsewhere")
            await anext(stream)
            await asyncio.create_task(stream.aclose())
            kept.append(agent("left open"))
            await anext(kept[0])
            next(sync_agent("dropped"))
            assert trace.get_current_span() is request

    asyncio.run(main())
    outputs = [span.attributes["tracekit.output"] for span in recorded_spans() if span.scope == "tracekit"]
    assert outputs == ['"first"', '"first"', '"a"']
    assert cleaned == ["closed elsewhere", "left open"]
    assert log.buffer == []


@isolated
def test_an_async_function_behind_a_plain_decorator_is_awaited_inside_its_span():
    def retrying(function):
        return functools.wraps(function)(lambda *args: function(*args))

    @tracekit.agent
    @retrying
    async def agent(text):
        return text.upper()

    assert asyncio.run(agent("hi")) == "HI"
    assert recorded_run().output_text == "HI"


@isolated
def test_tools_in_threads_stay_in_their_run():
    lookup = tracekit.tool(lambda key: key, name="lookup")
    pool = ThreadPoolExecutor(1)

    @tracekit.agent
    def agent(text):
        pool.submit(lookup, text).result()
        thread = threading.Thread(target=lookup, args=(text,))
        thread.start()
        thread.join()

    agent("first")
    agent("second")
    calls = {run.input: [call.args["key"] for call in run.tool_calls] for run in read_runs(recorded_spans())}
    assert calls == {"first": ["first"] * 2, "second": ["second"] * 2}


@isolated
def test_a_seeded_program_draws_the_same_numbers_and_gets_new_ids():
    agent = tracekit.agent(lambda text: random.random())
    random.seed(1)
    expected = random.random()
    for _ in range(2):
        random.seed(1)
        assert agent("hi") == expected
    assert len({span.trace_id for span in recorded_spans()}) == 2


@isolated
def test_odd_text_and_a_large_result_are_stored_whole():
    half_emoji = "broken \ud83d"
    tracekit.tool(lambda: "x" * 5_000_000, name="large")()
    with (
        pytest.raises(ValueError, match="broken"),
        trace.get_tracer("t").start_as_current_span(half_emoji) as span,
    ):
        span.set_attribute("huge", 1 << 70)
        tracekit.tool(lambda text: text, name="echo")(half_emoji)
        raise ValueError(half_emoji)
    large, odd, echo = recorded_spans()
    assert len(json.loads(large.attributes["gen_ai.tool.call.result"])) == 5_000_000
    assert (odd.name, odd.attributes["huge"]) == ("broken \\ud83d", str(1 << 70))
    assert json.loads(echo.attributes["gen_ai.tool.call.result"]) == half_emoji


@isolated
def test_masked_values_reach_no_file():
    Path("tracekit.toml").write_text('store = "kept"\n[masking]\npatterns = ["ACME-\\\\d+"]\nkeys = ["pin"]')
    tracekit.tool(lambda pin, password: "ACME-4711", name="unlock")("p-9911", "hunter2-hunter2")
    trace.get_tracer_provider().force_flush()
    written = b"".join(path.read_bytes() for path in Path().rglob("*.otlp"))
    assert len(stored_spans("kept")) == 1
    assert [secret for secret in (b"ACME-4711", b"p-9911", b"hunter2") if secret in written] == []


@pytest.mark.parametrize(
    "fault", ["not toml [", 'store = "tracekit.toml/below a file"', "[masking]\npatterns = ['(']"]
)
@isolated
def test_a_fault_in_recording_is_a_warning(fault):
    logging.getLogger().addHandler(log := BufferingHandler(100))
    Path("tracekit.toml").write_text(fault)
    assert tracekit.agent(str.upper)("hi") == "HI"
    assert recorded_spans() == []
    assert {record.levelname for record in log.buffer} == {"WARNING"}


@isolated
def test_the_example_in_the_docs():
    exec(
        "\n".join(re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/recording.md").read_text())), {}
    )
    run = recorded_run()
    assert (run.output_text, run.tags, len(run.tool_calls)) == ("Sent to the enterprise desk.", ["golden"], 1)
