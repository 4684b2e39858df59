"""Support router on Google ADK. Needs: google-adk litellm."""

import asyncio
import sys

from google.adk.agents import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection

router = Agent(
    name="support_agent",
    model=LiteLlm(f"openai/{MODEL}", **connection()),
    instruction=INSTRUCTIONS,
    tools=TOOLS,
    on_tool_error_callback=lambda tool, args, tool_context, error: {"error": repr(error)},
)


def agent(text: str) -> str:
    events = asyncio.run(InMemoryRunner(router).run_debug(text, quiet=True))
    return events[-1].content.parts[0].text


if __name__ == "__main__":
    print(agent(sys.argv[1]))
