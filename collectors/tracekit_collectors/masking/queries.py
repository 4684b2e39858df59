"""A database's rows often come without a header, so that only the query says which cell is a password."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import re2

from tracekit_collectors.masking.names import Names, Secrecy
from tracekit_collectors.masking.prose import MASK
from tracekit_collectors.masking.tables import Cell, replace_cells, selected_columns, unheaded_rows

_SELECT = re2.compile(rb"""(?i)select[\s\\][\w\s.,*()"'`\[\]\\|:+-]*?(?:\s|\\n)from[\s\\]+[^\s;]*""")
_HOLDS_A_RESULT = re.compile(r"(?i)(?:result|output(?:\.value)?|response|content|text|stdout|rows|data)$")


@dataclass(frozen=True)
class Query:
    """A SELECT that asks for a secret. It masks whatever has the shape of its rows."""

    columns: tuple[str, ...]
    secrecies: tuple[Secrecy, ...]

    def mask(self, value: Any, key: str = "") -> Any:
        """A copy of a JSON-like value, which stands under `key`."""
        if isinstance(value, dict):
            return {
                name: MASK if self._hides(name, item) else self.mask(item, str(name))
                for name, item in value.items()
            }
        if isinstance(value, list | tuple):
            if self._is_row(value) and (not key or _HOLDS_A_RESULT.search(key)):
                return [
                    MASK if self._hides(*cell) else cell[1] for cell in zip(self.columns, value, strict=True)
                ]
            return [self.mask(item, key if isinstance(item, str) else "") for item in value]
        return self._text(value, key) if isinstance(value, str) else value

    def _text(self, text: str, key: str) -> str:
        try:
            parsed = json.loads(text)
        except (ValueError, RecursionError):
            parsed = None
        if isinstance(parsed, dict | list | str):
            masked = self.mask(parsed, key)
            return text if masked == parsed else json.dumps(masked)
        cells: Iterable[Cell] = (cell for row in unheaded_rows(text, self.columns) for cell in row)
        if len(self.columns) == 1 and _HOLDS_A_RESULT.search(key) and " " not in text.strip():
            cells = [*cells] or [Cell(self.columns[0], *line.span()) for line in re.finditer(r"\S+", text)]
        return replace_cells(text, [cell for cell in cells if self._hides(cell.column, cell.of(text))], MASK)

    def _is_row(self, cells: Any) -> bool:
        return len(cells) == len(self.columns) and not any(isinstance(cell, dict | list) for cell in cells)

    def _hides(self, column: Any, cell: Any) -> bool:
        if column not in self.columns or isinstance(cell, dict | list | bool):
            return False
        is_empty_or_header = str(cell).lower() in ("none", "null", "[]", column.lower())
        return not is_empty_or_header and self.secrecies[self.columns.index(column)].hides(str(cell))


def secret_queries(raw: bytes, names: Names) -> Iterator[Query]:
    """`raw` may be protobuf or JSON, with the query quoted in it."""
    for found in _SELECT.finditer(raw):
        sql = re.sub(r"\\+[nrt]?", " ", found[0].decode(errors="replace"))
        columns, _ = selected_columns(sql)
        secrecies = tuple(max(map(names.secrecy, column)) for column in columns)
        if any(secrecies):
            # Without the other columns' names, queries of one shape are equal and are applied once.
            shown = (
                column.shown if secrecy else "" for column, secrecy in zip(columns, secrecies, strict=True)
            )
            yield Query(tuple(shown), secrecies)
