"""Support router on smolagents. Needs: smolagents[openai]."""

import inspect
import sys

from smolagents import OpenAIModel, Tool, ToolCallingAgent
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection


def as_tool(function) -> Tool:
    inputs = {
        name: {"type": "string", "description": name} for name in inspect.signature(function).parameters
    }
    fields = {
        "name": function.__name__,
        "description": function.__doc__,
        "inputs": inputs,
        "output_type": "any",
    }
    return type("SupportTool", (Tool,), {**fields, "forward": staticmethod(function)})()


model = OpenAIModel(MODEL, api_base=connection()["base_url"], api_key="unused")
router = ToolCallingAgent(list(map(as_tool, TOOLS)), model, instructions=INSTRUCTIONS, verbosity_level=-1)


def agent(text: str) -> str:
    return str(router.run(text))


if __name__ == "__main__":
    print(agent(sys.argv[1]))
