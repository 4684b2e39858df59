"""Support router on LlamaIndex. Needs: llama-index-core llama-index-llms-openai."""

import asyncio
import sys

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection

model = OpenAI(MODEL, api_base=connection()["base_url"], api_key="unused")
router = FunctionAgent(tools=TOOLS, llm=model, system_prompt=INSTRUCTIONS)


async def converse(text: str) -> str:
    return str(await router.run(text))


def agent(text: str) -> str:
    return asyncio.run(converse(text))


if __name__ == "__main__":
    print(agent(sys.argv[1]))
