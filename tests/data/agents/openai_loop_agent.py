"""Support router as a hand-written loop on the openai SDK. Needs: openai."""

import inspect
import json
import sys

from openai import OpenAI
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection

client = OpenAI(**connection())
FUNCTIONS = {f.__name__: f for f in TOOLS}


def spec(function) -> dict:
    names = list(inspect.signature(function).parameters)
    parameters = {"type": "object", "properties": {n: {"type": "string"} for n in names}, "required": names}
    described = {"name": function.__name__, "description": function.__doc__, "parameters": parameters}
    return {"type": "function", "function": described}


def agent(text: str) -> str:
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": text}]
    for _ in range(10):
        response = client.chat.completions.create(
            model=MODEL, messages=messages, tools=[spec(f) for f in TOOLS]
        )
        message = response.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            content = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
    raise RuntimeError("no answer after 10 model calls")


if __name__ == "__main__":
    print(agent(sys.argv[1]))
