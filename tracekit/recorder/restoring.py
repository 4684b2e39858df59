"""Recorded JSON back into what a tool returns or raises, or an agent takes."""

import ast
import base64
import builtins
import inspect
import io
import json
import operator
import re
import sys
import typing
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from tracekit.recorder.values import BYTES_KEY, IMAGE_KEY, KIND_KEY, media
from tracekit_collectors.core.json_text import as_text
from tracekit_replay.core.user_code import signature

_NAMED_ERROR = re.compile(r"(?:\w+\.)*(?P<kind>[A-Z]\w*)(?:: (?P<text>.*)|\((?P<quoted>.*)\))?", re.DOTALL)
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


class RecordedError(Exception):
    """An error that a tool raised when it was recorded, of a type that cannot be found here."""


def declared_type(function: Any, parameter: str | None = None) -> Any:
    """Gives the type that the function declares for its result or for `parameter`, or else `Any`."""
    try:
        function = inspect.unwrap(function)
        found = signature(function)
        declared = found.parameters[parameter].annotation if parameter else found.return_annotation
        # Only this annotation is resolved: the others may name what is imported for typing alone.
        holder = type("Holder", (), {"__annotations__": {"result": declared}})
        hint = typing.get_type_hints(holder, getattr(function, "__globals__", {}))["result"]
    except Exception:
        return Any
    return Any if hint is inspect.Signature.empty else hint


def restore(value: Any, declared: Any) -> Any:
    """The value as the declared type, or as it was recorded if it does not fit that type."""
    if (revived := _revived(value)) is not value:
        return revived if declared is Any else _validated(revived, declared)
    if declared is Any:
        return value
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        adapter = TypeAdapter(declared)
        for text in _readings(value):
            with suppress(ValidationError):
                typed = adapter.validate_json(text, by_name=True)
                return value if _only_coerced(typed, value) else typed
    except PydanticUserError:
        return _plain_object(value, declared)
    return value


def _revived(value: Any) -> Any:
    """Rebuilds the bytes, images and files in a value. A value without any comes back as the same object."""
    if isinstance(value, list):
        items = list(map(_revived, value))
        return value if all(map(operator.is_, items, value)) else items
    if not isinstance(value, dict):
        return value
    if value.keys() == {BYTES_KEY}:
        return base64.b64decode(value[BYTES_KEY])
    if value.keys() == {IMAGE_KEY}:
        return import_module("PIL.Image").open(io.BytesIO(base64.b64decode(value[IMAGE_KEY])))
    if (items := _revived(given := list(value.values()))) is not given:
        value = dict(zip(value, items, strict=True))
    if known := media.get(str(value.get(KIND_KEY))):
        return known.load({name: item for name, item in value.items() if name != KIND_KEY})
    return value


def _validated(value: Any, declared: Any) -> Any:
    from pydantic import PydanticUserError, TypeAdapter, ValidationError

    try:
        return TypeAdapter(declared).validate_python(value)
    except (PydanticUserError, ValidationError):
        return value


def _readings(value: Any) -> Iterator[str]:
    """Frameworks record a result as JSON, as JSON inside text or as a repr, and text may look like JSON."""
    yield json.dumps(value)
    if isinstance(value, str):
        yield value
        with suppress(*_NOT_A_LITERAL):
            yield json.dumps(ast.literal_eval(value))
    else:
        yield json.dumps(as_text(value))


def _only_coerced(typed: Any, value: Any) -> bool:
    """`-> float` that returned 3, or `-> int` that returned True: the model must read the same text again."""
    return type(typed) in (int, float, bool) and type(value) in (int, float, bool)


def _plain_object(value: Any, declared: Any) -> Any:
    """Restores an instance of a class that pydantic cannot describe."""
    arguments = [argument for argument in typing.get_args(declared) if argument is not type(None)]
    if typing.get_origin(declared) is list and isinstance(value, list):
        return [restore(item, arguments[0]) for item in value]
    if len(arguments) == 1 and type(None) in typing.get_args(declared):
        return restore(value, arguments[0])
    if inspect.isclass(declared) and isinstance(value, dict):
        with suppress(TypeError, AttributeError):
            instance = object.__new__(declared)
            for name, item in value.items():
                object.__setattr__(instance, name, item)
            return instance
    return value


def rebuild_error(recorded: str, function: Any = None) -> Exception:
    """Reads "KeyError: 'a'" and "KeyError('a')". No module is imported for a name in a golden."""
    match = _NAMED_ERROR.fullmatch(recorded)
    if not match or not (kind := _error_class(match["kind"], function)):
        return RecordedError(recorded)
    text = match["text"] or match["quoted"] or ""
    argument: Any = text
    if match["quoted"] or issubclass(kind, KeyError):
        with suppress(*_NOT_A_LITERAL):
            argument = ast.literal_eval(text)
    with suppress(Exception):
        error = kind(argument)
        if str(error) in (text, str(argument)):
            return error
    # The constructor wants more than a message, or words its own.
    with suppress(TypeError):
        namespace = {"__init__": Exception.__init__, "__str__": lambda _: text, "__module__": kind.__module__}
        return typing.cast(Exception, type(kind.__name__, (kind,), namespace)(text))
    return RecordedError(recorded)


def _error_class(name: str, function: Any) -> type[Exception] | None:
    home = sys.modules.get(getattr(function, "__module__", ""))
    for namespace in (home, builtins):
        found = getattr(namespace, name, None)
        if isinstance(found, type) and issubclass(found, Exception):
            return found
    kinds = [Exception]
    for kind in kinds:
        if kind.__name__ == name:
            return kind
        kinds += type.__subclasses__(kind)
    return None
