import json
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit_replay.core.golden import Golden
from tracekit_replay.goldens.prompt_stand_ins import PromptStandIns, mark_places
from tracekit_replay.trial.situation import with_new_conversation

slow = pytest.mark.slow

BOOKING = """
    import datetime, time, tracekit
    @tracekit.tool
    def book(day): return "booked"
    @tracekit.agent
    def agent(text):
        book(str(datetime.date.today() + datetime.timedelta(days=1)))
        return "It is booked."
"""
ON_THE_SECOND = {"name": "book", "args": {"day": "2024-03-02"}, "result": "booked"}
EARLY_IN_AUCKLAND = "2024-03-01T00:30:00+13:00"


def test_a_trial_starts_at_the_recorded_time_in_its_zone_but_its_spans_do_not(app, cli):
    app.write(BOOKING)
    app.golden(
        input="Tomorrow", time=EARLY_IN_AUCKLAND, tool_calls=[ON_THE_SECOND], output_text="It is booked."
    )
    began = time.time()
    assert app.faults() == set()
    [row] = cli("sql", "--json", "SELECT min(epoch(start_time)) AS first FROM spans").json
    assert row["first"] > began - 60
    app.edit("days=1", "days=2")
    assert app.faults()


@slow
def test_the_same_words_on_two_days_are_two_cases_that_both_pass_later(app):
    app.write(BOOKING)
    app.record(
        """
        import time_machine
        for days in (3, 2):
            with time_machine.travel(time.time() - days * 86400):
                agent("Book it for tomorrow")
        """,
        TZ="Asia/Kolkata",
    )
    goldens = app.promote()
    assert [golden["time"][-6:] for golden in goldens] == ["+05:30", "+05:30"]
    assert app.faults() == set()


@pytest.mark.parametrize(
    "more",
    ["", pytest.param("threading.Thread(target=time.sleep, args=[60], daemon=True).start()", marks=slow)],
)
def test_a_date_that_is_read_at_import_is_each_goldens_own(app, more):
    """A thread keeps the worker from forking, so that one process serves both cases."""
    Path("prompt.py").write_text("import datetime\nTOMORROW = datetime.date.today() + datetime.timedelta(1)")
    app.write(
        f"""
        import threading, time
        from prompt import TOMORROW
        {more}
        def book(day): return "booked"
        def agent(text): return book(str(TOMORROW))
        """,
        settings='intercept = ["app:book"]\nconcurrency = 1',
    )
    later = {**ON_THE_SECOND, "args": {"day": "2025-01-01"}}
    app.golden(input="Tomorrow", time="2024-12-31T12:00:00Z", tool_calls=[later], output_text="booked")
    Path("golden_trajectories/case.json").rename("golden_trajectories/later.json")
    app.golden(input="Tomorrow", time=EARLY_IN_AUCKLAND, tool_calls=[ON_THE_SECOND], output_text="booked")
    assert app.faults() == set()


def test_an_agent_that_cannot_be_imported_twice_still_replays(app):
    app.write("""
        import datetime, sys
        STARTED = datetime.datetime.now()
        assert not hasattr(sys, "registered")
        sys.registered = True
        def agent(text): return "Hello."
    """)
    app.golden(input="Hi", time=EARLY_IN_AUCKLAND, output_text="Hello.")
    assert app.faults() == set()


def test_the_programs_own_signing_keeps_the_real_clock(app):
    app.write("""
        import datetime, hmac, time
        def year(stamp): return time.gmtime(float(stamp)).tm_year > 2024
        def now(): return time.time()
        def signed(stamp): return hmac.new(b"key", str(stamp).encode(), "sha256") and year(stamp)
        def by_itself(): return hmac and year(time.time())
        def by_a_helper(): return hmac and year(now())
        def passed_on(): return signed(datetime.datetime.now().timestamp())
        def agent(text): return f"{datetime.date.today()} {by_itself()} {by_a_helper()} {passed_on()}"
    """)
    app.golden(input="Sign", time=EARLY_IN_AUCKLAND, output_text="Signed.")
    assert app.answer(app.replay()["trials"][0]) == "2024-03-01 True True True"


@slow
def test_signatures_keep_the_real_clock(app):
    app.write("""
        import datetime
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials
        def agent(text):
            request = AWSRequest("POST", "http://127.0.0.1/")
            SigV4Auth(Credentials("a", "b"), "bedrock", "us-east-1").add_auth(request)
            signed_in = int(request.headers["X-Amz-Date"][:4])
            return f"Signed after {datetime.date.today().year}: {signed_in > 2024}"
    """)
    app.golden(input="Sign", time=EARLY_IN_AUCKLAND, output_text="Signed after 2024: True")
    [trial] = app.replay()["trials"]
    assert app.answer(trial) == "Signed after 2024: True"


def test_a_command_is_told_the_time_and_the_context(app):
    Path("agent.sh").write_text('echo "It is $TRACEKIT_TIME for $(cat "$TRACEKIT_CONTEXT_FILE")"')
    Path("tracekit.toml").write_text('agent = "sh agent.sh"\ntools = "recorded"')
    app.golden(input="When?", time=EARLY_IN_AUCKLAND, context={"tier": "gold"}, output_text="It is now.")
    trial = app.replay()["trials"][0]
    assert app.answer(trial) == f'It is {EARLY_IN_AUCKLAND} for {{"tier": "gold"}}'


def test_a_function_gets_the_context_by_name_and_never_a_masked_value(app):
    app.write(
        'def agent(text, tier="basic", key="own", context=None): return f"{tier} {key} {sorted(context)}"'
    )
    app.golden(input="Who?", context={"tier": "gold", "key": "[masked]"}, output_text="gold own ['tier']")
    assert app.answer(app.replay()["trials"][0]) == "gold own ['tier']"


def test_no_trial_gets_the_customers_thread_and_its_calls_still_match(app):
    app.write("""
        import tracekit
        @tracekit.tool
        def save_note(thread): return "saved"
        def agent(text, thread_id):
            save_note(thread_id)
            return "Noted."
    """)
    note = {"name": "save_note", "args": {"thread": "customer-thread-42"}, "result": "saved"}
    app.golden(
        input={"text": "Note it", "thread_id": "customer-thread-42"}, tool_calls=[note], output_text="Noted."
    )
    run = app.replay("--runs", 2)
    threads = {app.shown(trial)["tool_calls"][0]["args"]["thread"] for trial in run["trials"]}
    assert (run["verdict"], len(threads - {"customer-thread-42"})) == ("pass", 2)


def test_a_short_conversation_id_is_replaced_only_where_it_is_named():
    call = {"name": "post", "args": {"chatId": 7, "seats": 7}}
    golden = Golden(input={"request": {"chat_id": 7}}, tool_calls=[call])
    fresh = with_new_conversation(golden, "1b4e28ba-2fa1-11d2-883f-0016d3cca427")
    new_id = fresh.input["request"]["chat_id"]
    assert (new_id != 7, fresh.tool_calls[0].args) == (True, {"chatId": new_id, "seats": 7})


PYDANTIC_BANK = """
    from dataclasses import dataclass
    from pydantic_ai import Agent, RunContext
    NAMES = {1: "Nobody Atall", 7: "Zoë Delaney"}
    @dataclass
    class Deps:
        customer: int
        api_key: str
        client: object
    support = Agent("openai-chat:gpt-4o-mini", deps_type=Deps)
    @support.instructions
    def name(run: RunContext[Deps]):
        assert run.deps.api_key in ("live-one", "test-one") and run.deps.client
        return f"The customer's name is {NAMES[run.deps.customer]!r}"
    @support.tool_plain
    def order_card(holder: str): return f"A card for {holder} is on its way."
    def agent(text, customer=1, key="test-one"):
        return support.run_sync(text, deps=Deps(customer, key, object())).output
"""


@slow
def test_deps_are_given_again_and_a_name_in_the_prompt_is_in_no_golden_or_report(app, model):
    def script(messages):
        name = messages[0]["content"].split("'")[-2]
        return (
            f"It is ordered, {name}." if messages[-1]["role"] == "tool" else ("order_card", {"holder": name})
        )

    model.script = script
    app.write(PYDANTIC_BANK)
    app.record("agent('I need a new card', 7, 'live-one')")
    [golden] = app.promote()
    assert golden["context"] == {"deps": {"customer": 7}}
    run = app.replay()
    assert run["verdict"] == "pass"
    assert "Zoë Delaney" in model.requests[-1][0]["content"]
    assert "Delaney" not in json.dumps([golden, run, app.shown(run["trials"][0])])

    app.edit("The customer's name is", "You are speaking with")
    run = app.replay()
    assert (run["verdict"], "Delaney" in json.dumps(run)) == ("pass", False)


@slow
def test_a_prompt_that_comes_to_name_someone_else_than_the_context_is_no_pass(app, model, cli):
    def script(messages):
        name = messages[0]["content"].split("'")[-2]
        return "It is ordered." if messages[-1]["role"] == "tool" else ("order_card", {"holder": name})

    model.script = script
    given = PYDANTIC_BANK.replace("customer: int", "customer_name: str")
    app.write(given.replace("NAMES[run.deps.customer]", "run.deps.customer_name"))
    app.record("agent('I need a new card', 'Zoë Delaney', 'live-one')")
    app.promote()
    assert cli("baseline", "--runs", 1).code == 0
    assert app.replay()["verdict"] == "pass"
    app.edit("run.deps.customer_name", "NAMES[1]")
    run = app.replay()
    assert (run["verdict"], "may act for someone else" in run["reasons"][0]) == ("inconclusive", True)


@given(st.text("abc ,.:'\n", max_size=30), st.text("abc ,.:'\n", max_size=30))
def test_the_real_values_are_found_again_between_any_words(before, after):
    prompt = f"{before} name: Ida O'Neill <ida@shop.test> {after}"
    stand_ins = {"Ida": "Arovan", "O'Neill": "Exampleton", "ida@shop.test": "person1@example.com"}
    places = mark_places(prompt, stand_ins)
    assert not any(real in str(places) for real in stand_ins)
    found = PromptStandIns(places)
    found.learn(prompt)
    assert found.hide(list(stand_ins)) == list(stand_ins.values())


@slow
def test_a_later_turn_of_a_graph_starts_from_the_threads_state_and_config(app, model):
    model.script = lambda messages: " | ".join(message["content"] for message in messages)
    app.write("""
        import operator
        from typing import Annotated
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph
        class State(MessagesState):
            visits: Annotated[int, lambda old, new: old + 1]
            tier: str
        def reply(state, config):
            prompt = f"shop {config['configurable']['shop']} visit {state['visits']} tier {state['tier']}"
            users = [message for message in state["messages"] if message.type == "human"]
            answer = ChatOpenAI(model="gpt-4o-mini").invoke([("system", prompt), *users])
            return {"messages": answer, "visits": 1}
        builder = StateGraph(State).add_node(reply).add_edge(START, "reply")
        graph = builder.compile(checkpointer=InMemorySaver())
        def agent(text, thread_id, shop=0, tier="none"):
            config = {"configurable": {"thread_id": thread_id, "shop": shop}}
            return graph.invoke({"messages": [("user", text)], "tier": tier}, config)["messages"][-1].content
    """)
    app.record("agent('one', 'thread', 12, 'gold'); agent('two', 'thread', 12, 'gold')")
    recorded = {golden["output_text"] for golden in app.promote()}
    assert "shop 12 visit 1 tier gold | one | two" in recorded
    assert {app.answer(trial) for trial in app.replay()["trials"]} == recorded


STORED_THREADS = {
    "openai agents": """
        from agents import Agent, Runner, SQLiteSession, set_default_openai_api
        set_default_openai_api("chat_completions")
        def agent(text):
            desk, session = Agent(name="desk", model="gpt-4o-mini"), SQLiteSession("user-7", "threads/all.db")
            return Runner.run_sync(desk, text, session=session).final_output
    """,
    "graph": """
        import sqlite3
        from langchain.agents import create_agent
        from langgraph.checkpoint.sqlite import SqliteSaver
        def agent(text):
            saver = SqliteSaver(sqlite3.connect("threads/all.db", check_same_thread=False))
            graph, thread = create_agent("openai:gpt-4o-mini", checkpointer=saver), {"thread_id": "user-7"}
            graph.invoke({"messages": text}, {"configurable": thread})
            return graph.get_state({"configurable": thread}).values["messages"][-1].text
    """,
}


@slow
@pytest.mark.parametrize("name", STORED_THREADS)
def test_a_thread_that_the_program_picks_is_neither_read_nor_written(name, app, model):
    model.script = lambda messages: f"That makes {len(messages)} messages."
    Path("threads").mkdir()
    app.write(STORED_THREADS[name], settings='allow = ["threads/"]')
    app.record("agent('Hello'); agent('Hello again')")
    assert len(app.promote("--conversation")[0]["turns"]) == 1
    assert app.faults("--runs", 2) == set()
    app.record("assert agent('Goodbye') == 'That makes 5 messages.'")
