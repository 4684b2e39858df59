"""Support router on the anthropic SDK's tool runner. Needs: anthropic."""

import functools
import json
import sys

from anthropic import Anthropic, beta_tool
from support_tools import INSTRUCTIONS, TOOLS, connection

client = Anthropic(base_url=connection()["base_url"].removesuffix("/v1"), api_key="unused")


def giving_text(function):
    @functools.wraps(function)
    def wrapper(**arguments):
        return json.dumps(function(**arguments), default=vars)

    return wrapper


tools = [beta_tool(giving_text(f)) for f in TOOLS]


def agent(text: str) -> str:
    messages = [{"role": "user", "content": text}]
    runner = client.beta.messages.tool_runner(
        model="claude", max_tokens=500, system=INSTRUCTIONS, messages=messages, tools=tools, max_iterations=10
    )
    return runner.until_done().content[0].text


if __name__ == "__main__":
    print(agent(sys.argv[1]))
