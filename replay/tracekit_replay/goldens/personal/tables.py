"""The tables in a tool's result as records, so that a column says as much as a key would."""

import ast
import html
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from warnings import catch_warnings

from tracekit_collectors.masking.tables import (
    Cell,
    columns_of,
    header_of,
    selected_columns,
    text_tables,
    unheaded_rows,
)
from tracekit_replay.core.json_files import embedded_json
from tracekit_replay.goldens.personal import cues
from tracekit_replay.goldens.personal.records import field_words, is_about_a_person, is_telling_key

Record = dict[str, Any]
_Row = list[tuple[str, Any]]

_LABELS = ("name", "key", "field", "label")
_LONGEST_LITERAL = 1_000_000
_LINK = re.compile(r"^\[([^\]]*)\]\(\S*\)$")
# In XML a tag names its text, and in HTML a class.
_ELEMENT = re.compile(r'<(?:\w+ (?:class|itemprop)="(?=[\w-]+")|(?=[\w-]+>))([\w-]{3,40})"?>([^<>]{1,200})</')
_NAME = re.compile(r"[^\W\d_]+(?:[ '’-][^\W\d_]+){0,3}")
_LONG_AGO = re.compile(r"(?:19\d\d|200\d)(?:-\d\d-\d\d|, \d\d?, \d\d?\))")


def records_in_tables(result: Any, args: Any, subject: str) -> tuple[list[Record], str]:
    """Also gives what the records are about. The call's arguments may name the table and its columns."""
    columns: list[str] = []
    for text in args.values() if isinstance(args, dict) else [args]:
        selected, table = selected_columns(text) if isinstance(text, str) else ([], "")
        if selected:
            columns, subject = [column.shown for column in selected], field_words(table)
        elif isinstance(text, str) and len(text) < 40 and is_about_a_person(field_words(text)):
            subject = field_words(text)
    records = [_named(row, subject) for row in _rows(result, columns)]
    return list(filter(None, records)), subject


def _rows(value: Any, columns: Sequence[str]) -> Iterator[_Row]:
    if isinstance(value, dict):
        parts = [item for item in value.values() if isinstance(item, dict)]
        if len(parts) == len(value) and any(map(is_telling_key, map(str, value))):  # A data frame, by column.
            yield from ([(str(name), each.get(row)) for name, each in value.items()] for row in parts[0])
        for item in value.values():
            yield from _rows(item, header_of(value) or columns)
    elif isinstance(value, list) and value and all(isinstance(row, list | tuple) for row in value):
        named = columns_of(value, columns)
        if named and any(map(is_telling_key, map(_column, named[-1]))):
            rows = [[*zip(names, row, strict=False)] for names, row in zip(named, value, strict=True)]
        else:
            rows = [[("", cell) for cell in row] for row in value]
        yield from _either_way(rows, [(str(row[0]), row[1]) for row in value if len(row) == 2])
    elif isinstance(value, list):
        fields = (item for item in value if isinstance(item, dict) and "value" in item)
        yield [(str(each[key]), each["value"]) for each in fields for key in _LABELS if key in each]
        for item in value:
            yield from _rows(item, columns)
    elif isinstance(value, str):
        parsed = embedded_json(value) or _python_literal(value)
        yield from _text_rows(value, columns) if parsed is None else _rows(parsed, columns)


def _python_literal(text: str) -> Any:
    if text.startswith(("[", "{")) and len(text) < _LONGEST_LITERAL:
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            catch_warnings(action="ignore"),
        ):
            return json.loads(json.dumps(ast.literal_eval(text), default=str))
    return None


def _column(name: str) -> str:
    """Leaves out the table in `c.name`."""
    return re.sub(r"^\w+\.(?=\w\w)", "", name)


def _text_rows(text: str, columns: Sequence[str]) -> Iterator[_Row]:
    def read(cells: list[Cell]) -> _Row:
        return [(cell.column, html.unescape(_LINK.sub(r"\1", cell.of(text)))) for cell in cells]

    if elements := _ELEMENT.findall(text):  # A record in XML ends where a name comes again.
        starts = [index for index, (name, _) in enumerate(elements) if name == elements[0][0]]
        for start, end in pairwise([*starts, len(elements)]):
            yield [(name, html.unescape(value)) for name, value in elements[start:end]]
    if unheaded := list(map(read, unheaded_rows(text, columns))):
        yield from (row for row in unheaded if any(name.lower() != cell.lower() for name, cell in row))
        return
    for rows, pairs in text_tables(text):
        yield from _either_way(list(map(read, rows)), read(pairs))


def _either_way(rows: list[_Row], pairs: _Row) -> list[_Row]:
    """Two columns are names and values if a name such as "Date of birth" stands below the first line."""
    return [pairs] if any(is_telling_key(name) for name, _ in pairs[1:]) else rows


def _named(row: _Row, subject: str) -> Record:
    """After `SELECT *` nothing names the columns. In a row about a person, the values' forms have to."""
    if not row or any(name for name, _ in row):
        return {_column(name): cell for name, cell in row}
    texts = [cell for _, cell in row if isinstance(cell, str) and not cell.isdecimal()]
    if not is_about_a_person(subject) and not any(re.fullmatch(r"\S+@\S+\.\w+", text) for text in texts):
        return {}
    names = [text for text in texts[:3] if _NAME.fullmatch(text) and text[0].isupper() and not text.isupper()]
    return {
        "customer name": " ".join(names[: 1 if names and " " in names[0] else 2]),
        "home address": [text for text in texts if cues.STREET.match(text)],
        "date of birth": [text for text in texts if _LONG_AGO.search(text)][:1],
    }
