"""MCP tools inside a framework are that framework's: recorded once, and asked about once."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

import tracekit
from tests.support import AGENTS
from tests.support.recorder import isolated, recorded_run, returns, start_trial

pytestmark = pytest.mark.slow


def on_openai_agents(server, model_url):
    from agents import Agent, OpenAIResponsesModel, Runner, set_tracing_disabled
    from agents.mcp import MCPServerStdio
    from openai import AsyncOpenAI

    async def run():
        model = OpenAIResponsesModel("gpt-4o-mini", AsyncOpenAI(base_url=model_url, api_key="unused"))
        async with MCPServerStdio(server, client_session_timeout_seconds=120) as tools:
            return (
                await Runner.run(Agent("router", model=model, mcp_servers=[tools]), "a refund")
            ).final_output

    set_tracing_disabled(True)
    return asyncio.run(run())


def on_strands(server, model_url):
    from mcp import StdioServerParameters, stdio_client
    from strands import Agent
    from strands.models.openai import OpenAIModel
    from strands.tools.mcp import MCPClient

    model = OpenAIModel(client_args={"base_url": model_url, "api_key": "unused"}, model_id="gpt-4o-mini")
    with MCPClient(lambda: stdio_client(StdioServerParameters(**server)), startup_timeout=120) as client:
        return str(Agent(model, tools=client.list_tools_sync(), callback_handler=None)("a refund"))


def on_langchain(server, model_url):
    from fastmcp.client.transports import StdioTransport
    from langchain.agents import create_agent
    from langchain.mcp import MCPAdapter
    from langchain_openai import ChatOpenAI

    async def run():
        async with MCPAdapter(StdioTransport(**server, keep_alive=False)) as adapter:
            model = ChatOpenAI(model="gpt-4o-mini", base_url=model_url, api_key="unused")
            graph = create_agent(model, await adapter.list_tools())
            return (await graph.ainvoke({"messages": ["a refund"]}))["messages"][-1].content

    return asyncio.run(run())


def on_pydantic_ai(server, model_url):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=model_url, api_key="unused"))
    tools = MCPToolset(StdioTransport(**server, keep_alive=False), init_timeout=120)
    return Agent(model, toolsets=[tools]).run_sync("a refund").output


@pytest.mark.parametrize("run", [on_openai_agents, on_strands, on_langchain, on_pydantic_ai])
@isolated
def test_a_frameworks_mcp_tools(run, model_url):
    os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
    tracekit.instrument()
    log = Path("tools.log").resolve()
    server = {
        "command": sys.executable,
        "args": [str(AGENTS / "support_mcp_server.py")],
        "env": {"TOOL_LOG": str(log)},
    }
    answer = run(server, model_url)
    calls = recorded_run().tool_calls
    assert [(call.name, call.read_only) for call in calls] == [
        ("classify_intent", True),
        ("route_to_queue", False),
    ]
    assert (calls[0].result["intent"], calls[1].result) == ("billing", "Ticket T-7781 queued in billing")

    engine = start_trial(**{call.name: returns(call.result) for call in calls})
    assert run(server, model_url) == answer
    assert [call["args"] for call in engine.asked] == [call.args for call in calls]
    assert len(log.read_text().splitlines()) == 2
