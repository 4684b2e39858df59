"""Support router on the OpenAI Agents SDK. Needs: openai-agents."""

import sys

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection

set_tracing_disabled(True)
router = Agent(
    "support_agent",
    model=OpenAIResponsesModel(MODEL, AsyncOpenAI(**connection())),
    instructions=INSTRUCTIONS,
    tools=[function_tool(f) for f in TOOLS],
)


def agent(text: str) -> str:
    return Runner.run_sync(router, text).final_output


if __name__ == "__main__":
    print(agent(sys.argv[1]))
