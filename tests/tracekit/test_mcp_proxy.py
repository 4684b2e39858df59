"""A command agent that tracekit does not record itself, with a real MCP client and server."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support.projects import tools_run, write_settings

SERVER = """
from mcp.server import MCPServer
from mcp.types import CallToolResult

server = MCPServer("helpdesk")

@server.tool()
def route(queue: str) -> CallToolResult:
    with open("tools.log", "a") as log:
        log.write(queue + "\\n")
    return CallToolResult(content=[], structured_content={"ticket": "T-1"})

server.run()
"""
# The client gives its server almost no variables, as MCP clients do.
CLIENT = """
import asyncio, sys
from mcp import Client, StdioServerParameters, stdio_client

async def main():
    proxied = ["-m", "tracekit", "mcp-proxy", "--", sys.executable, "server.py"]
    async with Client(stdio_client(StdioServerParameters(command=sys.executable, args=proxied))) as client:
        await client.list_tools()
        reply = await client.call_tool("route", {"queue": sys.argv[1]})
        print("Failed." if reply.is_error else f"Opened {reply.structured_content['ticket']}.")

asyncio.run(main())
"""


@pytest.mark.slow
def test_the_proxy_records_and_plays_back_a_servers_tools(cli):
    Path("server.py").write_text(SERVER)
    Path("client.py").write_text(CLIENT)
    client = f"{shlex.quote(sys.executable)} -I client.py"
    write_settings('tools = "recorded"\nruns = 1', agent=f"{client} billing")
    captured = cli("capture", "routed", "--input", "help", "--json").json["golden"]
    assert captured["tool_calls"] == [
        {"name": "route", "args": {"queue": "billing"}, "result": {"ticket": "T-1"}}
    ]
    assert captured["output_text"] == "Opened T-1."
    assert cli("replay").code == 0
    drifted = cli("replay", "--agent", f"{client} technical", "--mode", "contract")
    assert drifted.code == 1
    assert "route.queue billing → technical" in drifted.stdout
    assert tools_run() == ["billing"]
