"""Stands in for a model API. provider/model.txt says which model answers to the name "support-model"."""

import json
import re
from pathlib import Path
from typing import Any

from opentelemetry import trace

HOME = Path(__file__).with_name("provider")
NEW_MODEL = "support-model-2026-12"
USUAL_ERROR_RATE = 0.07
NEW_BILLING_ERROR_RATE = 0.8
CONFUSED_WITH = {
    "billing": "technical",
    "technical": "escalation",
    "account_access": "technical",
    "escalation": "billing",
}


def chat(model: str, messages: list[dict[str, str]]) -> dict[str, Any]:
    served = (HOME / "model.txt").read_text().strip()
    with trace.get_tracer("provider").start_as_current_span(f"chat {model}") as span:
        reply = next_step(served, messages[1]["content"], [json.loads(m["content"]) for m in messages[2:]])
        span.set_attributes(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": model,
                "gen_ai.response.model": served,
                "gen_ai.system_instructions": json.dumps(
                    [{"type": "text", "content": messages[0]["content"]}]
                ),
                "gen_ai.usage.input_tokens": len(json.dumps(messages)) // 4,
                "gen_ai.usage.output_tokens": len(json.dumps(reply)) // 4,
            }
        )
    return reply


def next_step(model: str, ticket: str, results: list[dict[str, str]]) -> dict[str, Any]:
    customer = re.findall(r"C-\d+", ticket)[0]
    match results:
        case []:
            return {"tool": "classify_intent", "args": {"text": ticket}}
        case [_]:
            return {"tool": "lookup_customer", "args": {"customer_id": customer}}
        case [{"intent": intent}, {"plan": plan}]:
            queue = CONFUSED_WITH[intent] if errs(model, intent) else intent
            priority = "high" if plan == "enterprise" else "normal"
            return {
                "tool": "route_to_queue",
                "args": {"customer_id": customer, "queue": queue, "priority": priority},
            }
        case [*_, {"ticket_id": ticket_id, "queue": queue}]:
            return {"text": f"Your ticket {ticket_id} is with our {queue.replace('_', ' ')} team."}
    return {"text": "Sorry, I could not route your ticket."}


def errs(model: str, intent: str) -> bool:
    """Spaces the errors evenly over the calls, so that the story is the same each time it is told."""
    is_weak_spot = (model, intent) == (NEW_MODEL, "billing")
    rate = NEW_BILLING_ERROR_RATE if is_weak_spot else USUAL_ERROR_RATE
    # Appending is atomic, so the file's length counts the calls of all the workers.
    with (HOME / f"calls-{rate}").open("ab", buffering=0) as counter:
        counter.write(b".")
        calls = counter.tell()
    return int(calls * rate) > int((calls - 1) * rate)
