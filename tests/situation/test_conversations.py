import functools
import os

import pytest

import tracekit
from benchmarks.bench_examples import NAMES, run_example
from tests.support.frameworks import STACKS, AgentProject
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial.simulated_user import asks_back

slow = pytest.mark.slow
JUDGE = '[judge]\nmodel = "gpt-4o"'

DESKS = """
    from agents import Agent, Runner, set_default_openai_api, trace
    set_default_openai_api("chat_completions")
    desks = [Agent(name=name, instructions=name, model="gpt-4o-mini") for name in ("refunds", "sales")]
    router = Agent(name="router", instructions="router", model="gpt-4o-mini", handoffs=desks)
    def agent(messages):
        return Runner.run_sync(router, messages).final_output
    def talk(conversation, texts):
        current, items = router, []
        for text in texts:
            with trace("Desks", group_id=conversation):
                result = Runner.run_sync(current, [*items, dict(role="user", content=text)])
            current, items = result.last_agent, result.to_input_list()
"""


def routing_to(desk):
    return lambda messages: (f"transfer_to_{desk}", {}) if messages[0]["content"] == "router" else "Noted."


@slow
def test_a_group_is_one_conversation_that_stays_with_its_desk_and_fails_at_another(app, model):
    model.script = routing_to("refunds")
    app.write(DESKS)
    app.record("talk('first', ['I want my money', 'Order 12']); talk('second', ['My money, please'])")
    goldens = app.promote("--conversation")
    assert [(each["handoffs"], len(each.get("turns", ()))) for each in goldens] == [
        (["refunds"], 1),
        (["refunds"], 0),
    ]
    model.requests.clear()
    assert app.faults() == set()
    assert sum(messages[0]["content"] == "router" for messages in model.requests) == 2

    model.script = routing_to("sales")
    assert all("control went to sales, golden has refunds" in fault for fault in app.faults() or [""])


@pytest.mark.parametrize(
    ("recorded", "made", "fault"),
    [
        (["refunds"], ["sales"], "hand-off refunds → sales"),
        (["refunds"], [], "hand-off refunds → nobody"),
        (["refunds"], ["refunds", "sales"], "hand-off refunds → sales"),
        ([], ["sales"], "hand-off nobody → sales"),
        (["refunds"], ["sales", "router", "refunds"], None),
        (["refunds"], ["refunds", "router"], None),
        (["refunds", "router"], ["refunds"], None),
        (None, ["sales"], None),
    ],
)
def test_only_the_agents_that_do_the_work_count(recorded, made, fault):
    golden = {"tool_calls": [], "handoffs": recorded}
    trial = {"tool_calls": [], "handoffs": made, "first_agent": "router"}
    assert tracekit.score(golden, trial).first_wrong_step == fault
    assert tracekit.score(golden, trial, match="strict").passed == (recorded is None)
    assert tracekit.score(golden, trial, match="weighted").passed == (fault is None)


SEATS = """
    import re, tracekit
    @tracekit.tool
    def move_seat(seat): return "moved"
    @tracekit.tool
    def get_meal(): return "You are welcome."
    def agent(text, history):
        said = " ".join([*(each["content"] for each in history if each["role"] == "user"), text])
"""
MOVE = {"name": "move_seat", "args": {"seat": "14C"}, "result": "moved"}
MOVES_AT_ONCE = """\
        if history: return get_meal()
        move_seat(re.search(r"\\d+C", said)[0])
        return "You now have seat 14C."
"""
CHECKS_FIRST = """\
        if not history: return "Which seat was that?"
        move_seat(re.search(r"\\d+C", text)[0])
        return "You now have seat 14C."
"""


def test_a_conversation_passes_wherever_its_write_fell_but_not_with_another_write(app):
    app.write(SEATS + MOVES_AT_ONCE)
    meal = {"name": "get_meal", "result": "You are welcome."}
    confirmed = {"input": "Yes", "tool_calls": [MOVE, meal], "output_text": "You now have seat 14C."}
    app.golden(input="Move me to 14C", output_text="Shall I go ahead?", turns=[confirmed])
    assert app.faults() == set()
    app.edit('re.search(r"\\d+C", said)[0]', '"15C"')
    assert app.faults()


@pytest.fixture
def asking_agent(app):
    app.golden(input="Move me to 14C", tool_calls=[MOVE], output_text="You now have seat 14C.")
    return lambda settings: app.write(SEATS + CHECKS_FIRST, settings=settings)


def test_a_simulated_user_answers_a_new_question_at_the_judges_cost(app, model, asking_agent):
    asking_agent(JUDGE)
    model.judge = lambda question: (
        f"Seat {question['facts']['what_was_done_for_the_user'][0]['details']['seat']}."
    )
    run = app.replay()
    assert (run["verdict"], run["judge_cost_usd"] > 0) == ("pass", True)


@pytest.mark.parametrize(("settings", "remedy"), [("", "Add [judge]"), (JUDGE, "made a fact up")])
def test_an_unanswered_question_is_inconclusive(settings, remedy, app, model, asking_agent):
    asking_agent(settings)
    model.judge = lambda question: "Seat 22C."
    run = app.replay("--runs", 5)
    assert run["verdict"] == "inconclusive"
    assert remedy in str(run["reasons"])


@pytest.mark.parametrize(
    ("answer", "has_work_left", "asks"),
    [
        ("Sure. Which seat would you like?", True, True),
        ("Please provide your booking code.", True, True),
        ({"advice": "Do you mean the savings account?", "risk": 1}, False, True),
        ("I cannot do that. Is there anything else I can help with?", True, False),
        ("You have 12.50 left. Would you like a statement?", False, False),
        ("It is done.", True, False),
    ],
)
def test_a_courtesy_or_an_offer_is_not_asking_back(answer, has_work_left, asks):
    assert asks_back(answer, "Done.", has_work_left) == asks


@slow
@pytest.mark.parametrize(
    "name", [each if each == "hotel" else pytest.param(each, marks=pytest.mark.frameworks) for each in NAMES]
)
def test_an_example_gets_its_models_true_rate_and_notices_a_swap(name, tmp_path):
    nights = run_example(name, tmp_path, runs=10)
    assert nights.baseline["pass_rate"] == pytest.approx(nights.true_rate, abs=0.05)
    assert nights.swapped["verdict"] == "regressed"


SWARM = """
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import tool
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command
    def transfer(name):
        @tool(f"transfer_to_{name}", description=name)
        def go(runtime: ToolRuntime) -> Command:
            told = [*runtime.state["messages"], ToolMessage("ok", tool_call_id=runtime.tool_call_id)]
            return Command(goto=name, graph=Command.PARENT, update={"messages": told})
        return go
    builder = StateGraph(MessagesState)
    for name in ("router", "refunds", "sales"):
        tools = [transfer("refunds"), transfer("sales")] if name == "router" else []
        builder.add_node(name, create_agent(ChatOpenAI(model="gpt-4o-mini"), tools, system_prompt=name))
    graph = builder.add_edge(START, "router").compile()
    def agent(text): return graph.invoke({"messages": [("user", text)]})["messages"][-1].content
"""


@slow
def test_a_graph_that_goes_to_another_agent_fails(app, model):
    model.script = routing_to("refunds")
    app.write(SWARM)
    app.record("agent('I want my money')")
    assert (app.promote()[0]["handoffs"], app.faults()) == (["refunds"], set())
    model.script = routing_to("sales")
    assert "control went to sales, golden has refunds" in str(app.faults())


ADK = """
    from google.adk.agents import LlmAgent
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.genai import types
    def desk(name, **more):
        return LlmAgent(name=name, model=LiteLlm("openai/gpt-4o-mini"), instruction=name + " {tier}", **more)
    runner = InMemoryRunner(desk("router", sub_agents=[desk("refunds"), desk("sales")]), app_name="shop")
    async def agent(text, state=None):
        session = await runner.session_service.create_session(app_name="shop", user_id="u", state=state)
        message = types.Content(role="user", parts=[types.Part(text=text)])
        events = runner.run_async(user_id="u", session_id=session.id, new_message=message)
        return [event async for event in events][-1].content.parts[0].text
    async def replayed(text): return await agent(text)
"""


@slow
@pytest.mark.frameworks
@pytest.mark.timeout(900)
def test_an_adk_session_starts_from_its_state_and_must_reach_its_agent(app, model, folder):
    def route_to(desk):
        model.script = lambda messages: (
            ("transfer_to_agent", {"agent_name": desk})
            if messages[0]["content"].startswith("router")
            else f"You are {messages[0]['content'].split()[1]}."
        )

    [stack] = [each for each in STACKS if each.module == "google_adk_agent"]
    project = AgentProject(stack, folder, {})
    run = functools.partial(project.tracekit, model_url=os.environ["OPENAI_BASE_URL"])
    app.write(ADK)
    route_to("refunds")
    run(
        "run", "--", stack.python, "-c", "import app, asyncio; asyncio.run(app.agent('Hi', {'tier': 'gold'}))"
    )
    [golden] = app.promote()
    assert (golden["context"], golden["handoffs"]) == ({"state": {"tier": "gold"}}, ["refunds"])
    assert run("replay", "--agent", "app:replayed", "--runs", 1).code == 0
    route_to("sales")
    assert "refunds → sales" in run("replay", "--agent", "app:replayed", "--runs", 1).text


def test_a_lookup_or_a_fact_of_a_thing_is_a_read_unless_a_verb_comes_first():
    assert all(map(ToolPolicy().reads, ("faq_lookup_tool", "customer_balance", "orderHistory")))
    assert not any(map(ToolPolicy().reads, ("save_search_tool", "adjust_balance", "order_pizza")))


ROUTED = """
    from langchain_core.messages import ToolMessage
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from pydantic import BaseModel
    class ToRefunds(BaseModel): request: str
    class ToSales(BaseModel): request: str
    model = ChatOpenAI(model="gpt-4o-mini").bind_tools([ToRefunds, ToSales])
    def router(state): return {"messages": model.invoke(state["messages"])}
    def desk(state):
        told = ToolMessage("Take over.", tool_call_id=state["messages"][-1].tool_calls[0]["id"])
        return {"messages": [told, model.invoke([*state["messages"], told])]}
    builder = StateGraph(MessagesState).add_node(router).add_node("refunds", desk).add_node("sales", desk)
    builder.add_conditional_edges("router", lambda s: s["messages"][-1].tool_calls[0]["name"][2:].lower())
    graph = builder.add_edge(START, "router").compile()
    def agent(text): return graph.invoke({"messages": [("user", text)]})["messages"][-1].content
"""


@slow
def test_a_schema_by_which_a_graph_routes_is_a_handoff_also_in_an_older_golden(app, model):
    model.script = lambda messages: ("ToRefunds", {"request": "Help"}) if len(messages) == 1 else "Noted."
    app.write(ROUTED)
    app.record("agent('I want my money')")
    [golden] = app.promote()
    assert (golden["handoffs"], golden["tool_calls"]) == (["refunds"], [])
    older = {"name": "ToRefunds", "args": {"request": "Assist"}, "result": "Take over."}
    app.golden(input="Money back", tool_calls=[older], output_text="Noted.")
    assert app.faults() == set()
