"""Support router as a hand-written loop on an MCP client. Needs: mcp openai."""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client
from openai import AsyncOpenAI
from support_tools import INSTRUCTIONS, MODEL, connection

SERVER = StdioServerParameters(
    command=sys.executable,
    args=[str(Path(__file__).with_name("support_mcp_server.py"))],
    env={name: value for name, value in os.environ.items() if name.startswith("TOOL_")},
)


async def converse(session, text: str) -> str:
    client = AsyncOpenAI(**connection())
    listed = (await session.list_tools()).tools
    tools = [{"type": "function", "function": {"name": t.name, "parameters": t.input_schema}} for t in listed]
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": text}]
    for _ in range(10):
        response = await client.chat.completions.create(model=MODEL, messages=messages, tools=tools)
        message = response.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = await session.call_tool(call.function.name, json.loads(call.function.arguments))
            text = result.content[0].text
            content = (
                json.dumps(result.structured_content or json.loads(text)) if not result.is_error else text
            )
            messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
    raise RuntimeError("no answer after 10 model calls")


async def connect(text: str) -> str:
    async with stdio_client(SERVER) as streams, ClientSession(*streams) as session:
        await session.initialize()
        return await converse(session, text)


def agent(text: str) -> str:
    return asyncio.run(connect(text))


if __name__ == "__main__":
    print(agent(sys.argv[1]))
