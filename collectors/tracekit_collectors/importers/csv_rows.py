"""The rows of a CSV table of spans, as the objects that the same export has in JSON."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

from tracekit_collectors.conventions.content.values import decode, python_literal
from tracekit_collectors.importers.json_stream import MAX_VALUE_CHARACTERS
from tracekit_collectors.importers.report import Skipped

_TRACE_COLUMNS = {"trace_id", "traceId", "context.trace_id"}
_TIME_COLUMNS = {"start_time", "startTime", "start_time_unix_nano", "request_time"}
_LINES_ABOVE_HEADER = 10
_MEND = "Export it again, as JSON if you can"


class Header(NamedTuple):
    lines_above: int
    delimiter: str
    is_padded: bool
    """A space follows each delimiter."""


def find_header(head: str) -> Header | None:
    """A line near the top that names a column of trace ids and one of start times."""
    for number, line in enumerate(re.split("\r\n?|\n", head, maxsplit=_LINES_ABOVE_HEADER + 1)[:-1]):
        for delimiter in ",;\t|":
            names = {name.strip(' "') for name in line.split(delimiter)}
            if names & _TRACE_COLUMNS and names & _TIME_COLUMNS and "{" not in line:
                return Header(number, delimiter, f"{delimiter} " in line)
    return None


def read_rows(file: TextIO, header: Header) -> Iterator[tuple[int, dict[str, Any] | Skipped]]:
    """Each with the line that it starts on."""
    csv.field_size_limit(MAX_VALUE_CHARACTERS)
    lines = islice(file, header.lines_above, None)
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=header.is_padded, strict=True)
    names: list[str] = []
    while True:
        line = header.lines_above + rows.line_num + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, Skipped(f"this is not valid CSV ({error}). {_MEND}")
            continue
        if not names:
            names = [name.strip() for name in cells]
        elif not any(map(str.strip, cells)) or cells == names:
            continue
        elif len(cells) != len(names):
            yield line, Skipped(f"this row has {len(cells)} of the header's {len(names)} cells. {_MEND}")
        else:
            yield line, _row({name: cell for name, cell in zip(names, cells, strict=True) if cell})


def _row(cells: dict[str, str]) -> dict[str, Any]:
    # Some versions of Langfuse write every cell as JSON, strings too.
    if any(cells[name].startswith('"') for name in _TRACE_COLUMNS & cells.keys()):
        return {name: decode(cell) for name, cell in cells.items()}
    # pandas writes lists and objects as Python does. OpenInference's `input.value` is always text.
    return {name: cell if name.endswith(".value") else python_literal(cell) for name, cell in cells.items()}
