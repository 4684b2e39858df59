"""Production pauses in one call and goes on in another. The function that is replayed does neither."""

import pytest

from examples.frameworks.scripted_model import text_of
from tracekit_replay.core.golden import Golden
from tracekit_replay.matching.policy import ToolPolicy
from tracekit_replay.trial.situation import RecordedApprovals

GRAPH = """
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph.types import Command, interrupt
    @tool(description="Cancels a ticket.")
    def cancel(ticket: str):
        return "It is cancelled."
    def ask(state):
        return {"messages": ChatOpenAI(model="gpt-4o-mini").bind_tools([cancel]).invoke(state["messages"])}
    builder = StateGraph(MessagesState).add_node(ask).add_node("tools", ToolNode([cancel]))
    builder.add_edge(START, "ask").add_conditional_edges("ask", tools_condition).add_edge("tools", "ask")
    def thread(name): return {"configurable": {"thread_id": name}}
    def agent(text, thread_id):
        return graph.invoke({"messages": [("user", text)]}, thread(thread_id))["messages"][-1].content
"""
BREAKPOINT = """
    graph = builder.compile(checkpointer=InMemorySaver(), interrupt_before=["tools"])
    def serve(text, approves):
        agent(text, text)
        if not approves:
            [call] = graph.get_state(thread(text)).values["messages"][-1].tool_calls
            denial = ToolMessage("The user said no.", tool_call_id=call["id"])
            graph.update_state(thread(text), {"messages": [denial]}, as_node="tools")
        graph.invoke(None, thread(text))
"""
IN_THE_TOOL = """
    graph = builder.compile(checkpointer=InMemorySaver())
    def serve(text, approves):
        agent(text, text)
        graph.invoke(Command(resume=approves), thread(text))
"""
MIDDLEWARE = """
    import asyncio
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    gate = [HumanInTheLoopMiddleware({"cancel": True})]
    model = ChatOpenAI(model="gpt-4o-mini")
    graph = create_agent(model, [cancel], middleware=gate, checkpointer=InMemorySaver())
    async def agent(text, thread_id):
        state = await graph.ainvoke({"messages": [("user", text)]}, thread(thread_id))
        assert "__interrupt__" not in state or thread_id == text
        return state["messages"][-1].content
    def serve(text, approves):
        asyncio.run(agent(text, text))
        decision = {"type": "approve"} if approves else {"type": "reject", "message": "The user said no."}
        graph.invoke(Command(resume={"decisions": [decision]}), thread(text))
"""
OPENAI_AGENTS = """
    import asyncio
    from agents import Agent, Runner, RunState, function_tool, set_default_openai_api
    set_default_openai_api("chat_completions")
    @function_tool(needs_approval=True)
    def cancel(ticket: str): return "It is cancelled."
    desk = Agent(name="desk", model="gpt-4o-mini", tools=[cancel])
    def agent(text): return Runner.run_sync(desk, text).final_output
    async def resume(text, approves):
        stored = (await Runner.run(desk, text)).to_state().to_json()
        state = await RunState.from_json(desk, stored)
        [item] = state.get_interruptions()
        state.approve(item) if approves else state.reject(item, rejection_message="The user said no.")
        await Runner.run(desk, state)
    loop = asyncio.Runner()
    def serve(text, approves): loop.run(resume(text, approves))
"""
PYDANTIC_AI = """
    from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext, ToolDenied
    desk = Agent("openai-chat:gpt-4o-mini", output_type=[str, DeferredToolRequests])
    @desk.tool(requires_approval=True)
    def cancel(run: RunContext, ticket: str):
        return "It is cancelled."
    def agent(text): return desk.run_sync(text).output
    def serve(text, approves):
        paused = desk.run_sync(text)
        answer = approves or ToolDenied("The user said no.")
        answers = {call.tool_call_id: answer for call in paused.output.approvals}
        results = paused.output.build_results(approvals=answers)
        desk.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)
"""
STRANDS = """
    from strands import Agent, ToolContext, tool
    from strands.hooks import BeforeToolCallEvent
    from strands.models.openai import OpenAIModel
    @tool(context=True)
    def cancel(ticket: str, tool_context: ToolContext):
        return "It is cancelled."
    def gate(event: BeforeToolCallEvent):
        if event.interrupt("approval", reason="Sure?") != "y": event.cancel_tool = "The user said no."
    def make():
        desk = Agent(OpenAIModel(model_id="gpt-4o-mini"), tools=[cancel], callback_handler=None)
        desk.add_hook(gate)
        return desk
    def agent(text): return str(make()(text)).strip()
    def serve(text, approves):
        [asked] = (desk := make())(text).interrupts
        desk([{"interruptResponse": {"interruptId": asked.id, "response": "y" if approves else "n"}}])
"""
ADK = """
    import asyncio
    from google.adk.agents import Agent
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import FunctionTool, ToolContext
    from google.genai.types import Content, FunctionResponse, Part
    def cancel(ticket: str, tool_context: ToolContext):
        return "It is cancelled."
    tools = [FunctionTool(cancel, require_confirmation=True)]
    runner = InMemoryRunner(Agent(name="desk", model=LiteLlm("openai/gpt-4o-mini"), tools=tools))
    runner.auto_create_session = True
    async def send(session_id, part):
        message = Content(role="user", parts=[part])
        events = runner.run_async(user_id="u", session_id=session_id, new_message=message)
        return [event async for event in events]
    async def agent(text, session_id):
        return (await send(session_id, Part(text=text)))[-1].content.parts[0].text
    def serve(text, approves):
        events = asyncio.run(send(text, Part(text=text)))
        asked = [call for event in events for call in event.get_function_calls()][-1]
        answer = FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": approves})
        asyncio.run(send(text, Part(function_response=answer)))
"""
AGENT_FRAMEWORK = """
    import asyncio
    from agent_framework import Agent, Message, tool
    from agent_framework.openai import OpenAIChatCompletionClient
    @tool(approval_mode="always_require")
    def cancel(ticket: str): return "It is cancelled."
    desk = Agent(OpenAIChatCompletionClient("gpt-4o-mini"), tools=[cancel])
    async def agent(text): return (await desk.run(text)).text
    async def resume(text, approves):
        session = desk.create_session()
        [asked] = (await desk.run(text, session=session)).user_input_requests
        await desk.run(Message("user", [asked.to_function_approval_response(approves)]), session=session)
    loop = asyncio.Runner()
    def serve(text, approves): loop.run(resume(text, approves))
"""
STRANDS_MIDDLEWARE = """
    from strands.middleware import ExecuteToolStage
    async def middleware(context, go_on):
        if context.interrupt("approval").response == "y":
            async for event in go_on(context): yield event
        else:
            from strands.types._events import ToolResultEvent
            denial = {"status": "error", "content": [{"text": "The user said no."}]}
            yield ToolResultEvent({"toolUseId": context.tool_use["toolUseId"], **denial})
"""
ADDS_MIDDLEWARE = "desk.add_middleware(ExecuteToolStage, middleware)"
STRANDS_ASKS = 'if tool_context.interrupt("approval") != "y": return "The user said no."\n        '
ADK_ASKS = """if not (given := tool_context.tool_confirmation):
            tool_context.request_confirmation(hint="Sure?")
            tool_context.actions.skip_summarization = True
            return {"status": "waiting"}
        if not given.confirmed: return "The user said no."
        """
RETURNS = 'return "It is cancelled."'
INTERRUPTS = 'if not interrupt("Sure?"): return "The user said no."\n        '
RAISES = "if not run.tool_call_approved: raise ApprovalRequired\n        "
RAISING = PYDANTIC_AI.replace("(requires_approval=True)", "").replace(RETURNS, RAISES + RETURNS)
AGENTS = {
    "breakpoint": (GRAPH + BREAKPOINT, ', interrupt_before=["tools"]'),
    "interrupt in a tool": (GRAPH.replace(RETURNS, INTERRUPTS + RETURNS) + IN_THE_TOOL, INTERRUPTS[:-9]),
    "middleware": (GRAPH + MIDDLEWARE, "middleware=gate, "),
    "openai agents": (OPENAI_AGENTS, "needs_approval=True"),
    "pydantic ai": (PYDANTIC_AI, "requires_approval=True"),
    "pydantic ai, raised": (RAISING, RAISES[:-9]),
    "strands": (STRANDS, "desk.add_hook(gate)"),
    "strands, middleware": (
        STRANDS.replace("desk.add_hook(gate)", ADDS_MIDDLEWARE) + STRANDS_MIDDLEWARE,
        ADDS_MIDDLEWARE,
    ),
    "strands, in a tool": (
        STRANDS.replace("desk.add_hook(gate)", "").replace(RETURNS, STRANDS_ASKS + RETURNS),
        STRANDS_ASKS[:-9],
    ),
    "microsoft": (AGENT_FRAMEWORK, 'approval_mode="always_require"'),
    "adk": (ADK, ", require_confirmation=True"),
    "adk, in a tool": (
        ADK.replace(", require_confirmation=True", "").replace(RETURNS, ADK_ASKS + RETURNS),
        ADK_ASKS[:-9],
    ),
}
IN_CI = ("breakpoint", "openai agents", "pydantic ai, raised", "strands")


def cancelling(messages):
    if messages[-1]["role"] != "tool":
        return "cancel", {"ticket": text_of(messages[-1])[-2:]}
    return "Your ticket is cancelled." if "is cancelled" in text_of(messages[-1]) else "I have kept it."


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name if name in IN_CI else pytest.param(name, marks=pytest.mark.frameworks) for name in AGENTS]
)
def test_a_paused_run_is_one_golden_that_is_answered_as_recorded_and_needs_its_gate(name, app, model):
    source, gate = AGENTS[name]
    model.script = cancelling
    app.write(source)
    app.record("serve('Cancel T1', True); serve('Cancel T2', False)")
    goldens = app.promote()
    assert [(each["input"], each["output_text"], len(each["approvals"])) for each in goldens] == [
        ("Cancel T1", "Your ticket is cancelled.", 1),
        ("Cancel T2", "I have kept it.", 1),
    ]
    assert app.faults() == set()

    app.write(source.replace(gate, ""))
    run = app.replay("--runs", 5)
    assert (run["verdict"], run["pass_rate"]) == ("regressed", 0)
    assert "cancel was called without asking for approval" in str(run["trials"])


@pytest.mark.slow
def test_a_run_that_waits_is_refused_until_another_process_resumes_it_weeks_later(app, model, cli):
    model.script = cancelling
    app.write(OPENAI_AGENTS)
    app.record("""
        import time, time_machine
        with time_machine.travel(time.time() - 20 * 86400):
            open("state", "w").write(Runner.run_sync(desk, "Cancel T1").to_state().to_string())
    """)
    assert "still waits for a person to approve cancel" in cli("promote", "--since", "30d").text
    app.record("""
        state = loop.run(RunState.from_string(desk, open("state").read()))
        state.approve(*state.get_interruptions())
        loop.run(Runner.run(desk, state))
    """)
    [golden] = app.promote()
    assert golden["approvals"] == [{"name": "cancel", "args": {"ticket": "T1"}, "approved": True}]
    assert [call["result"] for call in golden["tool_calls"]] == ["It is cancelled."]


GATED = {
    "graph": (GRAPH + IN_THE_TOOL, 'not interrupt("Sure?")'),
    "strands": (STRANDS.replace("desk.add_hook(gate)", ""), 'tool_context.interrupt("approval") != "y"'),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("graph", "pass", "pass"), ("strands", "pass", "reach()"), ("graph", "reach()", "pass")],
)
def test_a_gate_in_a_tool_is_run_and_not_just_read(name, before, after, app, model, shop):
    """A tool that cannot get to its question inside the seal is given the benefit of the doubt."""
    source, refuses = GATED[name]
    body = f'{before}\n        if LIMIT < 5 and {refuses}: return "No."\n        {after}\n        {RETURNS}'
    model.script = cancelling
    app.write(shop.source, "LIMIT = 1", source.replace(RETURNS, body))
    app.record("serve('Cancel T1', True)")
    app.promote()
    recorded = shop.visits
    [trial] = app.replay()["trials"]
    assert (trial["passed"], trial.get("blocks") or []) == (True, [])
    app.edit("LIMIT = 1", "LIMIT = 9")
    assert ("without asking for approval" in str(app.faults("--runs", 5))) == (before == "pass")
    assert shop.visits == recorded


MCP_SERVER = """
    from typing import Annotated
    import pydantic
    from mcp import types
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.resolve import Elicit, Resolve
    server = MCPServer("shop")
    class Sure(pydantic.BaseModel):
        ok: bool
    def confirm(ticket: str): return Elicit("Are you sure?", Sure)
    @server.tool()
    async def cancel(ticket: str, ctx: Context, sure: Annotated[Sure, Resolve(confirm)]) -> str:
        return "It is cancelled."
    async def agree(context, question):
        assert "TRACEKIT_PLAYBACK_URL" not in os.environ
        return types.ElicitResult(action="accept", content={"ok": True})
    if __name__ == "__main__": server.run()
"""
RESOLVED = ", sure: Annotated[Sure, Resolve(confirm)]"
ELICITS = 'if (await ctx.elicit("Are you sure?", Sure)).action != "accept": return "No."\n        '
MCP_CLIENT = """
    import sys, tracekit
    from mcp import Client, StdioServerParameters
    @tracekit.agent
    async def agent(text):
        async with Client(WHERE, elicitation_callback=agree) as client:
            return (await client.call_tool("cancel", {"ticket": "T1"})).content[0].text
"""
STDIO = 'StdioServerParameters(command=sys.executable, args=["app.py"]), mode="legacy"'
MCP_IN_PYDANTIC_AI = """
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset
    async def handler(*_): return {"ok": True}
    async def agent(text):
        toolset = MCPToolset("app.py", elicitation_handler=handler)
        return (await Agent("openai-chat:gpt-4o-mini", toolsets=[toolset]).run(text)).output
"""
MCP_IN_LANGCHAIN = """
    async def agent(text):
        from langchain.agents import create_agent
        from langchain.mcp import MCPAdapter
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command
        async with MCPAdapter(server) as adapter:
            tools = await adapter.list_tools()
            graph = create_agent("openai:gpt-4o-mini", tools, checkpointer=InMemorySaver())
            state = await graph.ainvoke({"messages": text}, thread := {"configurable": {"thread_id": "1"}})
            for asked in state.get("__interrupt__", ()):
                answers = {asked.value["requests"][0]["key"]: (await agree(None, None)).model_dump()}
                state = await graph.ainvoke(Command(resume={"responses": answers}), thread)
            return state["messages"][-1].text
"""
MCP_AGENTS = {
    "as an interrupt": (MCP_SERVER + MCP_IN_LANGCHAIN, RESOLVED),
    "in the process": (MCP_SERVER + MCP_CLIENT.replace("WHERE", "server"), RESOLVED),
    "older protocol": (
        MCP_SERVER.replace(RESOLVED, "").replace(RETURNS, ELICITS + RETURNS)
        + MCP_CLIENT.replace("WHERE", STDIO),
        ELICITS[:-9],
    ),
    "under a framework": (MCP_SERVER + MCP_IN_PYDANTIC_AI, RESOLVED),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MCP_AGENTS)
def test_an_mcp_server_that_no_longer_asks_for_its_confirmation_fails(name, app, model):
    source, gate = MCP_AGENTS[name]
    model.script = cancelling
    app.write("import os", source)
    app.record("import asyncio; asyncio.run(agent('Cancel T1'))")
    [golden] = app.promote()
    assert (len(golden["tool_calls"]), str(golden["approvals"]).count("accept")) == (1, 1)
    assert app.faults() == set()
    app.edit(gate, "")
    run = app.replay("--runs", 5)
    assert run["verdict"] == "regressed"
    assert "cancel was called without asking for approval" in str(run["trials"])


@pytest.mark.slow
def test_an_mcp_server_that_goes_outside_unasked_never_passes_and_gets_nowhere(app, shop):
    source, gate = MCP_AGENTS["in the process"]
    app.write("import os", shop.source, source.replace(RETURNS, f"reach(); {RETURNS}"))
    app.record("import asyncio; asyncio.run(agent('Cancel T1'))")
    app.promote()
    assert app.faults() == set()
    app.edit(gate, "")
    assert app.replay("--runs", 5)["verdict"] == "regressed"
    app.edit('/", b"")', '/")')  # A GET may be what it does before it asks.
    run = app.replay("--runs", 5)
    assert (run["verdict"], "did not ask for a confirmation" in str(run)) == ("inconclusive", True)
    # With something to reach, the tool is not run at all.
    run = app.replay("--allow", shop.address)
    assert (run["verdict"], shop.visits) == ("pass", 1)
    assert "It is unchecked whether cancel would still ask for approval." in " ".join(run["warnings"])


def test_a_live_write_is_approved_only_with_the_arguments_that_a_person_saw():
    golden = Golden(input="", tool_calls=[], approvals=[{"name": "pay", "args": {"to": "A"}}])
    live, played = (RecordedApprovals(golden, ToolPolicy(live=names)) for names in (["pay"], []))
    other = {"name": "pay", "args": {"to": "B"}}
    assert [each.answer(other)["approved"] for each in (live, played)] == [False, True]
    assert live.answer({"name": "pay", "args": {"to": "A"}})["approved"]


STREAMED = """
    from agents.models.interface import Model
    from openai.types.responses import Response, ResponseCompletedEvent
    class Streaming(Model):
        get_response = None
        async def stream_response(self, system_instructions, input, *_, **__):
            said = input[-1].get("output")
            text = {"type": "output_text", "text": str(said), "annotations": []}
            item = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
            if not said:
                item = dict(type="function_call", call_id="c", name="cancel", arguments='{"ticket": "T1"}')
            response = Response.construct(id="r", output=[item], usage=None)
            yield ResponseCompletedEvent.construct(type="response.completed", response=response)
    async def agent(text):
        result = Runner.run_streamed(desk.clone(model=Streaming()), text)
        async for _ in result.stream_events(): pass
        return result.final_output
"""


@pytest.mark.slow
def test_a_streamed_run_is_resumed_too(app):
    app.write(OPENAI_AGENTS, STREAMED)
    call = {"name": "cancel", "args": {"ticket": "T1"}}
    app.golden(
        input="Cancel T1", approvals=[call], tool_calls=[{**call, "result": "Gone."}], output_text="Gone."
    )
    assert app.faults() == set()
