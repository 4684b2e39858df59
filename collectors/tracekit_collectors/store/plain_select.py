"""Telling the queries that can only read views by name.

DuckDB reads Parquet files many times faster than Arrow's datasets, but it may also overwrite any file that it
is allowed to read. So only a query in which every part is known to be harmless runs beside such files.
"""

import json
import re
from typing import Any

import duckdb

# No table function is among them, since some of those take a path or run SQL.
_HARMLESS = {
    *("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"),
    *("JOIN", "SUBQUERY", "EXPRESSION_LIST", "EMPTY"),
    *("DISTINCT_MODIFIER", "LIMIT_MODIFIER", "ORDER_MODIFIER", "ORDER_DEFAULT", "ASCENDING", "DESCENDING"),
}


def is_plain_select(connection: duckdb.DuckDBPyConnection, sql: str) -> bool:
    [(syntax,)] = connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    parts: list[dict[str, Any]] = []

    def collect(part: dict[str, Any]) -> dict[str, Any]:
        parts.append(part)
        return part

    try:
        parsed = json.loads(syntax, object_hook=collect)
    except (ValueError, RecursionError):
        return False
    return not parsed["error"] and all(map(_is_harmless, parts))


def _is_harmless(part: dict[str, Any]) -> bool:
    if "type" not in part or "class" in part:  # a container or an expression, whose parts are checked too
        return True
    if part["type"] == "BASE_TABLE":  # DuckDB takes a name with a dot in it for a file's
        return not part["schema_name"] and bool(re.fullmatch(r"\w+", part["table_name"]))
    return str(part["type"]) in _HARMLESS
