"""Support router on Strands. Needs: strands-agents openai."""

import sys

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection


def agent(text: str) -> str:
    router = Agent(
        OpenAIModel(client_args=connection(), model_id=MODEL),
        system_prompt=INSTRUCTIONS,
        tools=[tool(f) for f in TOOLS],
        callback_handler=None,
    )
    return str(router(text)).strip()


if __name__ == "__main__":
    print(agent(sys.argv[1]))
