"""The support tools as a larger program would write them. `TOOL_STYLE=typed` switches to these.

One has a decorator of tracekit's, and one returns a model. With `TOOL_FAILS=1` the first lookup raises.
"""

import os

from pydantic import BaseModel

import tracekit


class Customer(BaseModel):
    id: str
    plan: str
    seats: tuple[int, int]


class DirectoryError(Exception):
    pass


def typed(plain_classify, plain_lookup, route_to_queue) -> list:
    failures = [DirectoryError("error 503, try again")] if os.environ.get("TOOL_FAILS") else []

    def lookup_customer(email: str) -> Customer:
        """Find a customer by email address."""
        found = plain_lookup(email)
        if failures:
            raise failures.pop()
        return Customer(id=found["id"], plan=found["plan"], seats=(3, 5))

    return [tracekit.tool(read_only=True)(plain_classify), lookup_customer, route_to_queue]
