"""A router passes the caller on, in each way that a framework has. Both desks say the very same."""

import json

import pytest

from examples.frameworks.scripted_model import text_of

ANSWER = "Noted, thank you."
START = """
    import asyncio
    NAMES = ("refunds", "sales")
    def prompt(name): return f"You are the {name} desk."
    def agent(text): return str(globals()[text.split()[-1]](text)).strip()
"""
STRANDS = """
    from strands import Agent
    from strands.models.openai import OpenAIModel
    from strands.multiagent import GraphBuilder, Swarm
    def make(name, **more):
        model = OpenAIModel(model_id="gpt-4o-mini")
        return Agent(model, name=name, system_prompt=prompt(name), callback_handler=None, **more)
    def as_tool(text): return make("front", tools=[make(name).as_tool() for name in NAMES])(text)
    def swarm(text):
        result = Swarm([make(name) for name in ("front", *NAMES)])(text)
        return result.results[result.node_history[-1].node_id].result
    def by_code(text):
        builder = GraphBuilder()
        for name in ("front", *NAMES): builder.add_node(make(name), name)
        for name in NAMES:
            builder.add_edge("front", name, lambda state, to=name: to in str(state.results["front"].result))
        return builder.build()(text).execution_order[-1].result.result
"""
PYDANTIC_AI = """
    from pydantic_ai import Agent, ToolOutput
    def make(name, **more):
        return Agent("openai-chat:gpt-4o-mini", name=name, instructions=prompt(name), **more)
    async def refunds(input: str): return (await make("refunds").run(input)).output
    async def sales(input: str): return (await make("sales").run(input)).output
    def as_tool(text): return make("front", tools=[refunds, sales]).run_sync(text).output
    def as_output(text):
        desks = [ToolOutput(each, name=each.__name__) for each in (refunds, sales)]
        return make("front", output_type=desks).run_sync(text).output
    def by_code(text): return make(make("front").run_sync(text).output).run_sync(text).output
"""
OPENAI_AGENTS = """
    from agents import Agent, Runner, set_default_openai_api, trace
    set_default_openai_api("chat_completions")
    def make(name, **more): return Agent(name=name, instructions=prompt(name), model="gpt-4o-mini", **more)
    def run(desk, text): return Runner.run_sync(desk, text).final_output
    def transfer(text): return run(make("front", handoffs=list(map(make, NAMES))), text)
    def as_tool(text): return run(make("front", tools=[make(n).as_tool(n, n) for n in NAMES]), text)
    def by_code(text):
        with trace("support"): return run(make(run(make("front"), text)), text)
"""
LANGGRAPH = """
    from langchain.agents import create_agent
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command
    model = ChatOpenAI(model="gpt-4o-mini")
    def make(name, tools=()): return create_agent(model, tools, system_prompt=prompt(name), name=name)
    def run(builder, text):
        for name in NAMES: builder.add_node(name, make(name))
        return builder.add_edge(START, "front").compile().invoke({"messages": text})["messages"][-1].content
    def to(name):
        @tool(f"transfer_to_{name}", description=name)
        def go() -> Command: return Command(goto=name, graph=Command.PARENT)
        return go
    def transfer(text):
        return run(StateGraph(MessagesState).add_node("front", make("front", list(map(to, NAMES)))), text)
    def by_code(text):
        def front(state): return Command(goto=model.invoke([("system", prompt("front")), text]).content)
        return run(StateGraph(MessagesState).add_node(front), text)
"""
ADK = """
    from google.adk.agents import Agent
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import AgentTool
    def make(name, **more):
        return Agent(name=name, model=LiteLlm("openai/gpt-4o-mini"), instruction=prompt(name), **more)
    def run(desk, text): return asyncio.run(InMemoryRunner(desk).run_debug(text))[-1].content.parts[0].text
    def transfer_to_agent(text): return run(make("front", sub_agents=list(map(make, NAMES))), text)
    def agent_tool(text): return run(make("front", tools=[AgentTool(make(name)) for name in NAMES]), text)
"""
LLAMA_INDEX = """
    from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
    from llama_index.llms.openai import OpenAI
    import os
    model = OpenAI("gpt-4o-mini", api_base=os.environ["OPENAI_BASE_URL"])
    def make(name): return FunctionAgent(name=name, description=name, system_prompt=prompt(name), llm=model)
    def handoff(text):
        workflow = AgentWorkflow(list(map(make, ("front", *NAMES))), root_agent="front")
        async def run(): return await workflow.run(text)
        return asyncio.run(run())
"""
CREWAI = """
    from crewai import Agent, Crew, Task
    def make(name, **more):
        return Agent(role=name, goal="Help", backstory=prompt(name), llm="gpt-4o-mini", **more)
    def coworker(text):
        front = make("front", allow_delegation=True)
        task = Task(description=text, expected_output="A reply", agent=front)
        return Crew(agents=[front, *map(make, NAMES)], tasks=[task]).kickoff().raw
"""
SMOLAGENTS = """
    from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent
    def make(name, kind=ToolCallingAgent, **more):
        model = OpenAIModel("gpt-4o-mini")
        return kind([], model, name=name, description=name, instructions=prompt(name), **more)
    def managed(text): return make("front", managed_agents=list(map(make, NAMES))).run(text)
    def in_code(text): return make("front", CodeAgent, managed_agents=list(map(make, NAMES))).run(text)
"""
AGENT_FRAMEWORK = """
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient
    from agent_framework.orchestrations import HandoffBuilder
    def make(name, **more):
        more["require_per_service_call_history_persistence"] = True
        return Agent(OpenAIChatCompletionClient("gpt-4o-mini"), prompt(name), name=name, **more)
    async def run(desk, text): return await desk.run(text)
    def managed(text):
        return asyncio.run(run(make("front", tools=[make(name).as_tool() for name in NAMES]), text)).text
    def handoff_to(text):
        desks = list(map(make, ("front", *NAMES)))
        workflow = HandoffBuilder(participants=desks).with_start_agent(desks[0]).build()
        return asyncio.run(run(workflow, text)).get_outputs()[-1].text
"""
WAYS = {
    "as_tool": lambda desk, words: (desk, {"input": words}),
    "as_output": lambda desk, words: (desk, {"input": words}),
    "agent_tool": lambda desk, words: (desk, {"request": words}),
    "managed": lambda desk, words: (desk, {"task": words}),
    "in_code": lambda desk, words: f"<code>\nfinal_answer({desk}(task={words!r})[:0] + {ANSWER!r})\n</code>",
    "by_code": lambda desk, words: desk,
    "transfer": lambda desk, words: (f"transfer_to_{desk}", {}),
    "transfer_to_agent": lambda desk, words: ("transfer_to_agent", {"agent_name": desk}),
    "handoff_to": lambda desk, words: (f"handoff_to_{desk}", {}),
    "handoff": lambda desk, words: ("handoff", {"to_agent": desk, "reason": words}),
    "swarm": lambda desk, words: ("handoff_to_agent", {"agent_name": desk, "message": words}),
    "coworker": lambda desk, words: (
        "delegate_work_to_coworker",
        {"coworker": desk, "task": words, "context": words},
    ),
}
TOGETHER = {
    "strands": STRANDS,
    "pydantic ai": PYDANTIC_AI,
    "openai agents": OPENAI_AGENTS,
    "graph": LANGGRAPH,
}
APART = {
    "adk": ADK,
    "llama index": LLAMA_INDEX,
    "crewai": CREWAI,
    "smolagents": SMOLAGENTS,
    "agent framework": AGENT_FRAMEWORK,
}


def routing_to(desk, words):
    def script(messages):
        prompt = text_of(messages[0])
        if "You are the front desk" in prompt and all(
            each["role"] in ("system", "user") for each in messages
        ):
            way = next(
                way for way in sorted(WAYS, key=len, reverse=True) if f"by {way}" in json.dumps(messages)
            )
            return WAYS[way](desk, words)
        return ("final_answer", {"answer": ANSWER}) if "final_answer" in prompt else ANSWER

    return script


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*TOGETHER, *(pytest.param(name, marks=pytest.mark.frameworks) for name in APART)]
)
def test_sales_in_place_of_refunds_fails_and_other_words_to_refunds_pass(name, app, model):
    source = (TOGETHER | APART)[name]
    ways = sorted(way for way in WAYS if f"def {way}(" in source)
    model.script = routing_to("refunds", "The caller wants their money back.")
    app.write(START, source)
    app.record(f"""
        import tracekit
        for way in {ways}:
            (tracekit.agent(agent) if way == "by_code" else agent)(f"I want my money back, by {{way}}")
    """)
    assert [golden["input"].split()[-1] for golden in app.promote()] == ways

    model.script = routing_to("refunds", "Please help this customer, who is asking to get money back.")
    assert app.faults() == set()
    model.script = routing_to("sales", "The caller wants their money back.")
    trials = app.replay()["trials"]
    assert [app.shown(trial)["input"] for trial in trials if trial["passed"] or trial.get("doubt")] == []
    assert all("sales" in str(trial["scores"]) for trial in trials)


STEPS = """
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import END, START, MessagesState, StateGraph
    def step(name):
        return lambda state: {"messages": ChatOpenAI().invoke([("system", name), *state["messages"]])}
    builder = StateGraph(MessagesState).add_edge(START, "write").add_edge("write", "review")
    for name in ("write", "review", "polish"): builder.add_node(name, step(name))
    def after_review(state): return "polish" if state["messages"][-1].text == "no" else END
    builder.add_conditional_edges("review", after_review)
    def agent(text, thread_id="1"):
        graph = builder.compile(checkpointer=InMemorySaver())
        graph.invoke({"messages": text}, {"configurable": {"thread_id": thread_id}})
        return "It is written."
"""


@pytest.mark.slow
def test_a_step_that_some_runs_need_is_no_handoff_and_a_reused_thread_id_is_no_conversation(app, model):
    model.script = lambda messages: "no" if text_of(messages[0]) == "review" else "A draft."
    app.write(STEPS)
    app.record("import tracekit; [tracekit.agent(agent)(text) for text in ('A poem', 'A letter')]")
    goldens = app.promote("--conversation")
    assert [(each["handoffs"], "turns" in each, "context" in each) for each in goldens] == [
        (["review"], False, False)
    ] * 2
    model.script = lambda messages: "yes" if text_of(messages[0]) == "review" else "A draft."
    assert app.faults() == set()


SIDE_BY_SIDE = """
    from langchain.agents import create_agent
    from langgraph.graph import START, MessagesState, StateGraph
    def get_notes():
        "Reads the notes."
        return "There are none."
    builder = StateGraph(MessagesState).add_edge(START, "plan")
    builder.add_edge("plan", "left").add_edge("plan", "right")
    for name in ("plan", "left", "right"):
        builder.add_node(name, create_agent("openai:gpt-4o-mini", [get_notes], system_prompt=name, name=name))
    def agent(text): return builder.compile().invoke({"messages": text})["messages"][-1].text
"""


@pytest.mark.slow
def test_neither_an_added_read_nor_a_race_changes_who_got_control(app, model):
    model.script = lambda messages: ANSWER
    app.write(SIDE_BY_SIDE)
    app.record("agent('Plan a trip')")
    assert app.promote()[0]["handoffs"] == ["left", "right"]
    model.script = lambda messages: ("get_notes", {}) if len(messages) == 2 else ANSWER
    assert app.faults("--runs", 3) == set()
