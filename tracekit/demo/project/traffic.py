"""A day in production. A ticket that reached the right queue has its trace tagged "golden"."""

from opentelemetry import trace
from support_agent import agent

import tracekit

PROBLEMS = [
    ("billing", "I was charged twice this month"),
    ("billing", "The invoice shows the wrong tax number"),
    ("billing", "Please refund the seats that we never used"),
    ("technical", "The export crashes on large files"),
    ("technical", "Webhooks arrive hours late"),
    ("technical", "The dashboard shows a blank page"),
    ("account access", "The password reset mail never comes"),
    ("account access", "Our admin is locked out"),
    ("escalation", "I want to speak to a manager"),
    ("escalation", "This is a formal complaint"),
]

for number, (queue, problem) in enumerate(PROBLEMS * 4, 1001):
    with trace.get_tracer("helpdesk").start_as_current_span("ticket"):
        if queue in agent(f"{problem}. Customer C-{number}."):
            tracekit.tag("golden")
