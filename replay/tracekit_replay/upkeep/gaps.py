"""The tools, enumerated values and tables that no golden touches."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from tracekit_replay.core.golden import Golden
from tracekit_replay.matching.values import leaves, show
from tracekit_replay.state.outdated import Tools, alternatives, rows_named

if TYPE_CHECKING:
    from sqlalchemy import Table

    from tracekit_replay.state.database import Schema

# As people write it, and as PostgreSQL gives it back: `status = ANY (ARRAY['open'::text, …])`.
_ONE_OF = re.compile(
    r"""\W*(\w+)[")]*(?:::[\w ]+)?\s*(?:IN|= ANY)\s*\((.*)\)\W*""", re.IGNORECASE | re.DOTALL
)
_LITERAL = re.compile(r"'((?:[^']|'')*)'")


@dataclass(frozen=True)
class Gap:
    kind: Literal["tool", "value", "table"]
    name: str
    """For a value, its place: `tool.argument` or `table.column`."""
    value: Any = None

    def __str__(self) -> str:
        return f"{self.name} = {show(self.value)}" if self.kind == "value" else self.name


def find_gaps(goldens: Collection[Golden], tools: Tools, schema: "Schema") -> list[Gap]:
    called, tables, values = set[str](), set[str](), defaultdict[str, list[Any]](list)
    for call in (call for golden in goldens for call in golden.accepted_calls):
        called.add(call.name)
        _note_values(values, call.name, call.args)
    for state in (golden.state for golden in goldens if golden.state):
        for table, rows in rows_named(state):
            tables.add(table)
            _note_values(values, table, rows)
        for check in state.sql:
            words = set(re.findall(r"\w+", check.query.lower()))
            for table in (name for name, each in schema.items() if each.name.lower() in words):
                tables.add(table)
                _note_values(values, table, check.rows)
    choices = [
        *(choice for name, tool in sorted(tools.items()) for choice in _tool_choices(name, tool)),
        *(choice for name, table in schema.items() for choice in _table_choices(name, table)),
    ]
    return [
        *(Gap("tool", name) for name in sorted(tools.keys() - called)),
        *(Gap("value", place, value) for place, value in choices if value not in values[place]),
        *(Gap("table", name) for name in schema if name not in tables),
    ]


def _note_values(values: defaultdict[str, list[Any]], owner: str, content: Any) -> None:
    for path, leaf in leaves(content):
        values[".".join([owner, *(step for step in path if isinstance(step, str))])].append(leaf)


def _tool_choices(name: str, tool: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    root = tool.get("parameters") or {}
    # Each part of the schema once, since a definition may refer to itself.
    waiting, seen = [(name, root)], set[int]()
    for place, schema in waiting:
        for option in alternatives(schema, root):
            yield from ((place, value) for value in option.get("enum") or () if value is not None)
            parts = {f"{place}.{key}": part for key, part in (option.get("properties") or {}).items()}
            parts |= {place: option["items"]} if "items" in option else {}
            waiting += [(inner, part) for inner, part in parts.items() if id(part) not in seen]
            seen.update(map(id, parts.values()))


def _table_choices(name: str, table: "Table") -> Iterable[tuple[str, str]]:
    choices = [(column.name, value) for column in table.c for value in getattr(column.type, "enums", ())]
    for condition in sorted(str(getattr(each, "sqltext", "")) for each in table.constraints):
        if (found := _ONE_OF.fullmatch(condition)) and not re.search(
            r"(?i)\b(and|or)\b", _LITERAL.sub("", found[2])
        ):
            choices += [(found[1], value.replace("''", "'")) for value in _LITERAL.findall(found[2])]
    return [(f"{name}.{column}", value) for column, value in choices if column in table.c]
