"""The support tools as an MCP server on stdio. Needs: mcp."""

from mcp.server.mcpserver import MCPServer
from support_tools import TOOLS

server = MCPServer("support")
for function in TOOLS:
    server.tool(annotations={"readOnlyHint": function.__name__ != "route_to_queue"})(function)

if __name__ == "__main__":
    server.run()
