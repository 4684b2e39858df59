"""MCP tools inside a framework are that framework's: recorded once, and asked about once."""

import asyncio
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


@pytest.mark.parametrize("run", [on_openai_agents, on_strands])
@isolated
def test_a_frameworks_mcp_tools(run, model_url):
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
