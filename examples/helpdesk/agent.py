"""Routes one helpdesk ticket. Its tools call the application's API."""

import json
import os
from typing import Literal

import httpx
from openai import OpenAI
from pydantic import TypeAdapter

import tracekit

INSTRUCTIONS = "You route support tickets. Classify the message, look the customer up, then route it."
KEYWORDS = {"billing": ("charge", "refund", "invoice"), "technical": ("crash", "error", "login")}

helpdesk = httpx.Client(base_url=f"http://127.0.0.1:{os.environ.get('HELPDESK_PORT', 8750)}/api")
model = OpenAI()


class Tools:
    def __init__(self, ticket):
        self.ticket = ticket

    @tracekit.tool(read_only=True)
    def classify_intent(self, text: str):
        """Classify a support message as billing, technical or general."""
        found = (intent for intent, words in KEYWORDS.items() if any(word in text.lower() for word in words))
        return {"intent": next(found, "general")}

    @tracekit.tool
    def lookup_customer(self, email: str):
        """Find a customer by email address."""
        return helpdesk.get("/customer", params={"email": email}).json()

    @tracekit.tool
    def route_to_queue(
        self, queue: Literal["billing", "technical", "general"], priority: Literal["normal", "high"]
    ):
        """Move the ticket to a queue."""
        order = {"queue": queue, "priority": priority}
        return helpdesk.post(f"/tickets/{self.ticket}/route", json=order).raise_for_status().json()


def definition(tool):
    described = {
        "name": tool.__name__,
        "description": tool.__doc__,
        "parameters": TypeAdapter(tool).json_schema(),
    }
    return {"type": "function", "function": described}


@tracekit.agent
def agent(ticket: str, message: str) -> str:
    box = Tools(ticket)
    tools = {tool.__name__: tool for tool in (box.classify_intent, box.lookup_customer, box.route_to_queue)}
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": message}]
    for _ in range(10):
        response = model.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=[definition(tool) for tool in tools.values()]
        )
        reply = response.choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            result = tools[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    raise RuntimeError("no answer after 10 model calls")
