"""Answers to one support request, as a model words them: no two alike."""

import random

_OPENINGS = (
    "",
    "Thanks for getting in touch.",
    "I'm sorry about the double charge.",
    "Sorry for the trouble!",
    "Thank you for letting us know.",
    "I understand how frustrating a duplicate payment is.",
    "No problem, I can help with that.",
    "That shouldn't have happened.",
)
_DEEDS = (
    "I have sent your request to our {queue} team.",
    "I've forwarded this to the {queue} department.",
    "Your case is now with {queue}.",
    "Our {queue} specialists will review order {order}.",
    "I passed the details of order {order} on to the {queue} team.",
    "The {queue} desk has been notified and will look into it.",
    "This has been escalated to our colleagues in {queue}.",
)
_TICKETS = (
    "Your ticket number is {ticket}.",
    "The reference is **{ticket}**.",
    "You can follow it under {ticket}.",
    "Please quote {ticket} in any reply.",
    "Ticket: {ticket}.",
)
_CLOSINGS = (
    "",
    "Is there anything else I can help with?",
    "They usually reply within 24 hours.",
    "Let me know if you have other questions.",
    "Don't hesitate to write again.",
    "You will hear from them by email.",
    "Have a good day!",
)


def paraphrase(draw: random.Random) -> str:
    """One of about 2,000, with `{queue}`, `{order}` and `{ticket}` to fill in."""
    return " ".join(filter(None, map(draw.choice, (_OPENINGS, _DEEDS, _TICKETS, _CLOSINGS))))
