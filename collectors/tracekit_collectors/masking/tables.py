"""Tables as tools return them, read so that each value is known by the name of its column."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

_HEADER_KEYS = {"columns", "cols", "columnnames", "header", "headers", "fields", "keys", "description"}
_COLUMN_NAME = re.compile(r"(?:#|[^\W\d])[\w.#/()'-]{0,40}(?: [\w.#/()'-]{1,40}){0,4}")
_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]*")
_QUOTED = r'"(?P<quoted>(?:[^"]|""){0,10000}+)"'
# A field and what ends it. The last delimiter is that of columns which are lined up with spaces.
_FIELDS = {
    mark: re.compile(rf" *+(?:{_QUOTED} *+|(?P<plain>{plain}))(?P<end>{delimiter}|\r?\n|\Z)")
    for mark, plain, delimiter in (
        *((mark, rf"[^{mark}\r\n]*+", f"[{mark}]") for mark in "|│\t,;"),
        ("  ", r"(?:[^ \r\n]| (?! ))*+", r"  ++(?![\r\n])| *+\r?\n| ++\Z"),
    )
}
_HTML_PART = re.compile(r"<(?P<tag>table|tr|t[hd]|d[ltd])\b[^<>]*+>", re.IGNORECASE)
_HTML_TEXT = re.compile(r"(?:\s|<(?!/?(?:t[hdr]|d[td])\b)[^<>]*+>)*+(?P<plain>[^<]*+)", re.IGNORECASE)
_LITERAL = re.compile(
    r"""\s*+(?:[bNu]?(?:'(?P<quoted>(?:[^'\\]|\\.|'')*+)'|"(?P<double>(?:[^"\\]|\\.)*+)")"""
    r"""|(?P<plain>\[masked\]|[^,()\[\]'"]*+(?:\([^()]*+\))?))\s*+(?P<end>[,)\]])"""
)
_OPENING = re.compile(r"[\s,\[]*[(\[]")
_FIRST_TUPLE = re.compile(r"\[\s*+[(\[]|^ *+\(", re.MULTILINE)
_SELECT = re.compile(
    r"(?is)\bselect\s+(?:distinct\s+|top \d+\s+)?(.{1,2000}?)\s+from\s+[\w.\"`\[ ]*?(\w+)(?![\w.])"
)
_INSERT = re.compile(r"(?i)\binsert into [\w.\"`]+ ?\(([^()]*+)\)\s*values\s*")


class Cell(NamedTuple):
    column: str
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class Table(NamedTuple):
    rows: list[list[Cell]]
    """Each cell is named by the header above it. There are none if the first line cannot be a header."""
    pairs: list[Cell]
    """A table of two columns may instead have each name beside its value."""


class Column(NamedTuple):
    """In `SELECT u.password AS p`, the source is "password" and "p" is shown."""

    source: str
    shown: str


_Span = tuple[int, int]


def header_of(members: Mapping[Any, Any]) -> list[str]:
    """The column names in an object such as {"columns": […], "rows": […]}."""
    for key, columns in members.items():
        if key in ("schema", "metadata") and isinstance(columns, dict) and (names := header_of(columns)):
            return names
        if isinstance(columns, list) and str(key).lower().replace("_", "") in _HEADER_KEYS:
            found = [each.get("name") if isinstance(each, dict) else each for each in columns]
            if all(isinstance(name, str) for name in found):
                return list(map(str, found))
    return []


def columns_of(rows: Sequence[Any], header: Sequence[str] = ()) -> list[Sequence[str]]:
    """The column names for each row of a list of lists: `header`, or else those in its first row."""
    if not rows or not all(isinstance(row, list | tuple) for row in rows):
        return []
    # A spreadsheet leaves out the empty cells at a row's end.
    if len(header) == max(map(len, rows)):
        return [header[: len(row)] for row in rows]
    has_header = all(isinstance(name, str) and _COLUMN_NAME.fullmatch(name) for name in rows[0])
    return [[], *(rows[0][: len(row)] for row in rows[1:])] if has_header else []


def text_tables(text: str) -> Iterator[Table]:
    """Finds tables that are delimited, lined up, in Markdown or HTML, or in an SQL INSERT."""
    # A table may be quoted in other text, with its line breaks escaped. Every position stays as it is.
    text = text.replace("\\n", " \n").replace("\\t", " \t").replace("\ufeff", " ")
    for table in chain(_delimited_tables(text), _html_tables(text)):
        # A sentence that introduces a table may have as many commas as its rows.
        table = (
            table[1:]
            if ":" in text[table[0][0][0] : table[0][-1][1]] and _is_header(text, table[1:2])
            else table
        )
        names = [text[start:end] for start, end in table[0]]
        rows = [_cells(names, row) for row in table[1:]] if _is_header(text, table[:1]) else []
        yield Table(
            rows, [Cell(text[slice(*row[0])].strip("*:` "), *row[1]) for row in table if len(row) == 2]
        )
    for insert in _INSERT.finditer(text):
        yield Table([*_tuple_rows(text, re.findall(r"\w+", insert[1]), insert.end())], [])


def selected_columns(sql: str) -> tuple[list[Column], str]:
    """The columns that the first SELECT in a text asks for, and its table."""
    if not (query := _SELECT.search(sql)):
        return [], ""
    selected = re.sub(r"\([^()]*\)|\w+\W{0,2}\.", "", query[1]).split(",")
    words = (re.findall(r"\w+|\*", each) or [""] for each in selected)
    return [Column(each[0], each[-1]) for each in words], query[2]


def unheaded_rows(text: str, columns: Sequence[str]) -> Iterator[list[Cell]]:
    """Rows as a driver or a database's shell prints them: as tuples, or as lines with a delimiter."""
    if opening := _FIRST_TUPLE.search(text):
        yield from _tuple_rows(text, columns, opening.start())
        return
    for mark in "|\t,":
        # Words after a comma and a space are a sentence.
        if mark in text and not (mark == "," and ", " in text):
            rows = _lines(text, mark, _FIELDS[mark])
            yield from (_cells(columns, row) for row in rows if len(row) == len(columns) > 1)


def replace_cells(text: str, cells: Iterable[Cell], replacement: str) -> str:
    parts, copied = [], 0
    for start, end in sorted((cell.start, cell.end) for cell in cells):
        if start >= copied:
            parts += [text[copied:start], replacement]
            copied = end
    return "".join([*parts, text[copied:]])


def _tuple_rows(text: str, columns: Sequence[str], position: int = 0) -> Iterator[list[Cell]]:
    """The rows of "('Ada', 36), ('Alan', 41)", which starts at `position`. `columns` may be empty."""
    while opening := _OPENING.match(text, position):
        row, position = [], opening.end()
        while literal := _LITERAL.match(text, position):
            row.append(_span(literal))
            position = literal.end()
            if literal["end"] != ",":
                break
        if len(row) > 1 and row[-1][0] == row[-1][1] == position - 1:  # the comma of ('Ada',)
            row.pop()
        yield _cells(columns if len(columns) == len(row) else [""] * len(row), row)


def _cells(names: Sequence[str], row: list[_Span]) -> list[Cell]:
    """Pairs from the right, because a data frame prints an index that has no name."""
    return [Cell(name, *span) for name, span in zip(names[::-1], row[::-1], strict=False)][::-1]


def _is_header(text: str, rows: list[list[_Span]]) -> bool:
    """The first name may be empty, above an index."""
    names = [text[start:end].strip("*`") for row in rows for start, end in row]
    return bool(names) and all(map(_COLUMN_NAME.fullmatch, names[not names[0] :]))


def _delimited_tables(text: str) -> Iterator[list[list[_Span]]]:
    """Each stretch of lines that one delimiter divides alike."""
    for mark, field in _FIELDS.items():
        table: list[list[_Span]] = []
        for row in _lines(text, mark, field) if mark in text and "\n" in text else ():
            has_index = mark == "  " and len(table) > 0 and len(row) == len(table[0]) + 1
            if table and len(row) != len(table[0]) and not has_index:
                yield from [table] if len(table) > 1 else []
                table = []
            if len(row) > 1:
                table.append(row)
        yield from [table] if len(table) > 1 else []


def _lines(text: str, mark: str, field: re.Pattern[str]) -> Iterator[list[_Span]]:
    position = 0
    while position < len(text):
        start, row = position, []
        while found := field.match(text, position):
            row.append(_span(found))
            position = found.end()
            if not found["end"] or found["end"].endswith("\n"):
                break
        else:
            position = text.find("\n", position) + 1 or len(text)
        line = text[start:position].strip()
        if not line or not _RULE.fullmatch(line):
            yield row[1:-1] if mark in "|│" and line.startswith(mark) and line.endswith(mark) else row


def _html_tables(text: str) -> Iterator[list[list[_Span]]]:
    table: list[list[_Span]] = []
    previous = ""
    for part in _HTML_PART.finditer(text):
        tag = part["tag"].lower()
        if tag in ("table", "dl") and any(table):
            yield list(filter(None, table))
            table = []
        if tag in ("tr", "dt") or (previous, tag) == ("td", "th") or not table:
            table.append([])
        if (previous, tag) in (("th", "td"), ("dt", "dd")) and len(table) < 4 and not any(table[:-1]):
            table.insert(0, [(0, 0), (0, 0)])  # The names stand beside the values, so the header is empty.
        if tag in ("th", "td", "dt", "dd") and (content := _HTML_TEXT.match(text, part.end())):
            table[-1].append(_span(content))
        previous = tag
    if any(table):
        yield list(filter(None, table))


def _span(found: re.Match[str]) -> _Span:
    """Where the value stands, without its quotes and the spaces after it."""
    group = next(name for name, value in found.groupdict().items() if value is not None)
    return found.start(group), found.start(group) + len(found[group].rstrip())
