"""The JSON files that people review and edit: read strictly, written whole or not at all."""

import json
import math
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.json_text import json_text

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 100

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[{}\[\]]|NaN|-?Infinity|-?\d[\d.eE+-]*+')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_CONFLICT = re.compile("^<{7} ", re.MULTILINE)


def read_json(path: Path) -> Any:
    text = _read_text(path)
    try:
        value = json.loads(text, object_pairs_hook=_unique, parse_constant=_refuse, parse_float=_finite)
        if text.count("{") + text.count("[") > MAX_DEPTH and too_deep(value):
            _refuse(value)
    except json.JSONDecodeError as error:
        raise TracekitError(f"{path}{_syntax_problem(error)}") from None
    except (ValueError, RecursionError):
        offset, problem = next(_problems(text), (0, "a number has too many digits. Put it in quotes."))
        raise TracekitError(f"{path}, line {_line(text, offset)}: {problem}") from None
    if _SURROGATE.search(text):
        # Half an emoji is valid JSON, but no table or terminal takes it.
        return json.loads(json_text(value))
    return value


def embedded_json(text: str) -> Any:
    """The object or array that the text spells, or None."""
    try:
        value = json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None
    return None if value is None or too_deep(value) else value


def file_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    """Refuses what `read_json` would refuse, and leaves the old file in place if anything fails."""
    if too_deep(value):
        raise TracekitError(f"{path} was not written: a value is nested over {MAX_DEPTH} levels deep.")
    content = file_text(value).encode("utf-8", "backslashreplace")
    if len(content) > MAX_BYTES:
        raise TracekitError(f"{path} was not written: it would be over {MAX_BYTES >> 20} MiB.")
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                if target.exists():  # A power cut must not cost the old content. A new file has none.
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TracekitError(f"{path} cannot be written: {error.strerror}.") from None


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TracekitError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB. Shorten it.")
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise TracekitError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TracekitError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _refuse(pairs)


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse(text)


def _refuse(_: object) -> NoReturn:
    """The parser's hooks are not told where they are, so `_problems` looks for the place afterwards."""
    raise ValueError


def too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return False
    return True


def _problems(text: str) -> Iterator[tuple[int, str]]:
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        string, colon = token.groups()
        if colon:
            if (key := json.loads(string)) in open_keys[-1]:
                yield token.start(), f"the key {string:.60} appears twice. Keep one of them."
            open_keys[-1].add(key)
        elif token[0] in "{[":
            open_keys.append(set())
            if len(open_keys) > MAX_DEPTH:
                yield token.start(), f"values are nested over {MAX_DEPTH} levels deep. Flatten them."
        elif token[0] in "}]":
            open_keys.pop()
        elif not string and not math.isfinite(float(token[0])):
            yield token.start(), f"{token[0]:.20} is not a finite number. Use null, or put it in quotes."


def _syntax_problem(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return " is empty. Restore it from git, or delete it."
    if conflict := _CONFLICT.search(error.doc):
        return f", line {_line(error.doc, conflict.start())}: a merge conflict is still open. Resolve it."
    place = f", line {error.lineno}, column {error.colno}"
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
    if rest.startswith(("//", "/*", "#")):
        return f"{place}: JSON has no comments. Remove it."
    if rest == "```":
        return f"{place}: this is a Markdown fence. Keep only the JSON inside it."
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("}", "]"))):
        return f"{place}: JSON allows no comma before a closing bracket. Remove the comma."
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"{place}: not valid JSON ({cause}). Correct it there."


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
