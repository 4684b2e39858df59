"""Recognises a query about one trace, so that DuckDB gets only the files that hold it.

DuckDB would find the trace by the Bloom filters, but only after reading the footer of every file.
"""

import json
from collections.abc import Sequence
from typing import Any

import duckdb

from tracekit_collectors.core.views import words

_VIEWS = {"spans", "logs", "traces", "tool_calls", "model_calls", "documents"}
"""Each row of these comes from the stored rows of its own trace alone."""


def sole_trace(connection: duckdb.DuckDBPyConnection, sql: str, parameters: Sequence[Any]) -> str | None:
    """Gives the id, if the query reads one such view and nothing else, under `WHERE trace_id = …`."""
    if "trace_id" not in words(sql):
        return None
    select = "SELECT json_serialize_sql(?::VARCHAR, skip_empty := true, skip_null := true)"
    [(syntax,)] = connection.execute(select, [sql]).fetchall()
    if syntax.count('"type":"SELECT_NODE"') != 1:
        return None
    try:
        statements = json.loads(syntax).get("statements")
    except RecursionError:
        return None
    match statements:
        case [{"node": {"from_table": {"table_name": view} as table, "where_clause": condition} as node}]:
            if view.lower() in _VIEWS and "column_name_alias" not in table and not node["cte_map"]:
                return _required_id(condition, parameters)
    return None


def _required_id(condition: Any, parameters: Sequence[Any]) -> str | None:
    match condition:
        case {"type": "CONJUNCTION_AND", "children": parts}:
            return next(filter(None, (_required_id(part, parameters) for part in parts)), None)
        case {"type": "COMPARE_EQUAL", "left": {"column_names": ["trace_id"]}, "right": value}:
            numbered = {str(number): each for number, each in enumerate(parameters, 1)}
            match value:
                case {"type": "VALUE_CONSTANT", "literal": {"kind": "STRING", "text": text}}:
                    return str(text)
                case {"type": "VALUE_PARAMETER", "identifier": name} if isinstance(numbered.get(name), str):
                    return str(numbered[name])
    return None
