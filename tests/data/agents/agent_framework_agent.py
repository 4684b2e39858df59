"""Support router on Microsoft Agent Framework. Needs: agent-framework-core agent-framework-openai."""

import asyncio
import sys

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection

router = Agent(
    OpenAIChatCompletionClient(MODEL, **connection()), INSTRUCTIONS, name="support_agent", tools=TOOLS
)


async def converse(text: str) -> str:
    return (await router.run(text)).text


def agent(text: str) -> str:
    return asyncio.run(converse(text))


if __name__ == "__main__":
    print(agent(sys.argv[1]))
