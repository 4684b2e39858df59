"""A research agent: it searches until the model has enough, within a bound, and cites what it found."""

import json
import re
from pathlib import Path

from openai import OpenAI

import tracekit

MODEL = "gpt-4o-mini"
MAX_SEARCHES = 4
INSTRUCTIONS = (
    "Answer the question from the library alone. Search until you have two sources, "
    "and cite each claim with its source's id in square brackets."
)
SEARCH = {
    "name": "search_library",
    "description": "Find notes by keyword.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}

client = OpenAI()


@tracekit.tool
def search_library(query: str) -> list[dict[str, str]]:
    notes = json.loads(Path(__file__).with_name("library.json").read_text())
    words = set(re.findall(r"\w+", query.lower()))
    return [note for note in notes if words & set(note["id"].split("-"))]


@tracekit.agent
def agent(question: str) -> str:
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": question}]
    for _ in range(MAX_SEARCHES + 1):
        tools = [{"type": "function", "function": SEARCH}]
        reply = client.chat.completions.create(model=MODEL, messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            notes = search_library(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(notes)})
    return "I ran out of searches before I found an answer."
