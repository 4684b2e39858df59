"""A small helpdesk: a JSON API and a queue page.    python app.py serve | reset"""

import os
import sys
import uuid
from pathlib import Path

import uvicorn
from jinja2 import Template
from sqlalchemy import MetaData, NullPool, create_engine, text
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

HERE = Path(__file__).parent
QUEUES = ("inbox", "billing", "technical", "general")
PAGE = Template((HERE / "queues.html").read_text(), autoescape=True)
ROUTING = (
    "UPDATE tickets SET queue = :queue, priority = :priority, updated_at = CURRENT_TIMESTAMP WHERE id = :id",
    "DELETE FROM triage WHERE ticket_id = :id",
    "INSERT INTO events (id, ticket_id, description) VALUES (:event, :id, :description)",
)

engine = create_engine(
    os.environ.get("HELPDESK_DATABASE", f"sqlite:///{HERE}/helpdesk.db"), poolclass=NullPool
)


def reset():
    with engine.begin() as connection:
        tables = MetaData()
        tables.reflect(connection)
        tables.drop_all(connection)
        for statement in filter(str.strip, (HERE / "schema.sql").read_text().split(";")):
            connection.execute(text(statement))


def rows(query, **parameters):
    with engine.connect() as connection:
        return [dict(row) for row in connection.execute(text(query), parameters).mappings()]


def first(query, **parameters):
    found = rows(query, **parameters)
    return JSONResponse(found[0]) if found else JSONResponse({"error": "not found"}, 404)


def queue_page(request):
    tickets = rows("SELECT id, subject, queue, priority FROM tickets ORDER BY id")
    return HTMLResponse(PAGE.render(queues=QUEUES, tickets=tickets))


def customer(request):
    return first("SELECT id, plan FROM customers WHERE email = :email", email=request.query_params["email"])


def ticket(request):
    return first("SELECT id, subject, queue, priority FROM tickets WHERE id = :id", **request.path_params)


async def route(request):
    order = {**await request.json(), **request.path_params}
    event = {"event": str(uuid.uuid4()), "description": f"routed to {order['queue']}"}
    with engine.begin() as connection:
        for statement in ROUTING:
            connection.execute(text(statement), order | event)
    return JSONResponse(order)


app = Starlette(
    routes=[
        Route("/", lambda request: HTMLResponse('<a href="/queues">Queues</a>')),
        Route("/queues", queue_page),
        Route("/api/customer", customer),
        Route("/api/tickets/{id}", ticket),
        Route("/api/tickets/{id}/route", route, methods=["POST"]),
    ]
)

if __name__ == "__main__":
    if sys.argv[1:] == ["reset"]:
        reset()
    else:
        uvicorn.run(
            app, host="127.0.0.1", port=int(os.environ.get("HELPDESK_PORT", 8750)), log_level="warning"
        )
