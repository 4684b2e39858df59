"""Support router as a hand-written loop on the anthropic SDK. Needs: anthropic."""

import inspect
import json
import sys

from anthropic import Anthropic
from support_tools import INSTRUCTIONS, TOOLS, connection

client = Anthropic(base_url=connection()["base_url"].removesuffix("/v1"), api_key="unused")
FUNCTIONS = {f.__name__: f for f in TOOLS}


def spec(function) -> dict:
    properties = {name: {"type": "string"} for name in inspect.signature(function).parameters}
    return {"name": function.__name__, "input_schema": {"type": "object", "properties": properties}}


def answer(call) -> dict:
    block = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return {**block, "content": json.dumps(FUNCTIONS[call.name](**call.input), default=repr)}
    except Exception as error:
        return {**block, "content": f"Error: {error!r}", "is_error": True}


def agent(text: str) -> str:
    messages = [{"role": "user", "content": text}]
    for _ in range(10):
        reply = client.messages.create(
            model="claude",
            max_tokens=500,
            system=INSTRUCTIONS,
            messages=messages,
            tools=list(map(spec, TOOLS)),
        )
        if not (calls := [block for block in reply.content if block.type == "tool_use"]):
            return reply.content[0].text
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": list(map(answer, calls))})
    raise RuntimeError("no answer after 10 model calls")


if __name__ == "__main__":
    print(agent(sys.argv[1]))
