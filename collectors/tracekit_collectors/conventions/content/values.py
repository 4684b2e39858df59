"""Gets values back from the text that spans hold."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

# Unlike orjson, this parser keeps integers of any size exact.
from pydantic_core import from_json, to_json

from tracekit_collectors.core.json_text import compact_json

_LONE_SURROGATE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..|\\\\)|\\ud[89a-f]..|[\ud800-\udfff]", re.IGNORECASE)
_JSON_WORD = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_PYTHON_LITERAL = re.compile(r"[\[(]*\{('|\d+:)|\(*\[[\[(]*'|\(+'[^']*',")
_QUOTED_JSON = re.compile(r'"(\\+")*[{\[]')
# Text is matched too, so that what only looks like an enum inside of it stays as it is.
_TEXT_OR_ENUM = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|<[\w.]+: ('\w*')>""")
_JSON_OPENERS = {"{", "[", '"'}
_OPENERS = {"(", *_JSON_OPENERS}
_LONGEST_LITERAL = 1_000_000
_DEEPEST_KEY = 16
_MOST_TOKENS = 10**12


def decode(value: Any) -> Any:
    """Returns the value of JSON text. Anything else comes back as it is."""
    if not isinstance(value, str):
        return value
    try:
        return from_json(value, cache_strings="keys")
    except (ValueError, TypeError):
        if value.lstrip()[:1] not in _JSON_OPENERS:
            return value
        repaired = _LONE_SURROGATE.sub(lambda match: match[1] or "\ufffd", value)
        return value if repaired == value else decode(repaired)


def decode_start(text: str) -> Any:
    """Returns as much of a value as the start of its JSON holds, or None if it is no JSON."""
    try:
        return from_json(text, allow_partial=True)
    except (ValueError, TypeError):
        return None


def guess(text: Any) -> Any:
    """Returns the value of text that may be JSON, a Python repr or prose. "007" and "1.50" are prose."""
    if not isinstance(text, str):
        return text
    if text.lstrip()[:1] in _OPENERS:
        value = decode(text)
        return python_literal(text) if value is text else value
    if _JSON_WORD.fullmatch(text):
        value = from_json(text)
        return value if as_text(value) == text else text
    return text


def resolve(source: Any) -> Any:
    """Decodes one of a reading's `inputs` or `outputs`, however often an export quoted it.

    Only objects and lists are taken for JSON, or for a Python repr."""
    if not isinstance(source, str):
        return resolve(source()) if callable(source) else source
    if source and source[0] in "{[":
        value = decode(source)
        return python_literal(source) if value is source else value
    if _QUOTED_JSON.match(source) and not isinstance(value := resolve(_unquoted(source)), str):
        return value
    return source


def _unquoted(text: str) -> str:
    value = decode(text)
    return value if value is not text and isinstance(value, str) else ""


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact_json(value)


def as_dict(value: Any) -> dict[str, Any]:
    value = decode(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = decode(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else []


def as_name(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def as_count(value: Any) -> int | None:
    if value is not None and type(value) is not int:
        try:  # Tables hold counts as text, and data frames as floats, in some countries with a comma.
            value = int(float(str(value).removesuffix(",0")))
        except (ValueError, OverflowError):
            return None
    return value if value is not None and 0 <= value < _MOST_TOKENS else None


def is_cut_json(text: str) -> bool:
    if text[:1] not in _JSON_OPENERS:
        return False
    try:
        from_json(text)
    except (ValueError, TypeError) as error:
        return str(error).startswith("EOF")
    return False


def leaves(value: Any) -> Iterator[Any]:
    """Yields every string, number, boolean and None in a value."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
        else:
            yield item


def unflatten(attributes: Mapping[str, Any], prefix: str) -> list[Any]:
    """Rebuilds the list that was spread over keys such as `<prefix>0.message.role`."""
    return as_list(_filled(_layout(tuple(attributes), prefix), attributes))


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...], prefix: str) -> Any:
    """Builds that list with each value's key in its place. It is cached, as spans repeat the same keys."""
    tree: dict[str, Any] = {}
    for key in keys:
        if key.startswith(prefix):
            *branches, leaf = key[len(prefix) :].split(".", _DEEPEST_KEY)
            node = tree
            for branch in branches:
                if not isinstance(node.get(branch), dict):
                    node[branch] = {}
                node = node[branch]
            node.setdefault(leaf, key)
    return _with_lists({key: item for key, item in tree.items() if key.isdecimal()})


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=float)]
    return {key: _with_lists(item) for key, item in node.items()}


def _filled(layout: Any, attributes: Mapping[str, Any]) -> Any:
    filled = layout.copy()
    for place, item in enumerate(layout) if isinstance(layout, list) else layout.items():
        filled[place] = attributes[item] if isinstance(item, str) else _filled(item, attributes)
    return filled


def python_literal(text: str) -> Any:
    """Returns the value of a Python repr of lists and dicts. Any other text comes back as it is."""
    if len(text) > _LONGEST_LITERAL or not _PYTHON_LITERAL.match(text):
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            return from_json(to_json(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def python_object(text: str) -> dict[str, Any]:
    """Returns the fields in a repr such as `Name(field='value')`, or else none.

    Nothing in the text is run."""
    if len(text) > _LONGEST_LITERAL:
        return {}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_TEXT_OR_ENUM.sub(lambda match: match[1] or match[2], text), mode="eval")
        return as_dict(from_json(to_json(_fields_of(tree.body))))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return {}


def _fields_of(node: ast.expr) -> Any:
    if isinstance(node, ast.Call):
        return {str(field.arg).lstrip("_"): _fields_of(field.value) for field in node.keywords}
    if isinstance(node, ast.List):
        return list(map(_fields_of, node.elts))
    if isinstance(node, ast.Dict):
        keys = (ast.literal_eval(key) if key else None for key in node.keys)
        return dict(zip(keys, map(_fields_of, node.values), strict=True))
    return ast.literal_eval(node)
