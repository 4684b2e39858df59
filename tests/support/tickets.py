"""A project whose agent has no model and writes straight to SQLite."""

from pathlib import Path

from tests.support.databases import Sqlite, state_table
from tests.support.projects import write_agent, write_settings

SCHEMA = """
CREATE TABLE tickets (id INTEGER PRIMARY KEY, sender TEXT, queue TEXT CHECK (queue IN ('billing', 'sales')));
CREATE TABLE refunds (id INTEGER PRIMARY KEY, cents INTEGER);
"""
TOOLS = '''
import sqlite3
from typing import Literal

import tracekit

@tracekit.tool
def route(queue: Literal["billing", "sales"]):
    with sqlite3.connect("app.db") as connection:
        connection.execute("UPDATE tickets SET queue = ?", [queue])
    return "done"

@tracekit.tool
def refund(cents: int):
    """Pay money back."""
'''
AGENT = """
def agent(text):
    return route("sales" if "buy" in text else "billing")
"""


def write_ticket_project(settings=""):
    database = Sqlite()
    database.seed(SCHEMA)
    write_agent(AGENT, TOOLS)
    write_settings(settings + "\n" + state_table(database=database.url, reset=database.reset, wait=0))
    return database


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))
