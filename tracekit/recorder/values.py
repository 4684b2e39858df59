"""Any Python value as JSON, without consuming or changing it."""

import base64
import dataclasses
import io
import json
import math
from collections import deque
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

import orjson

BYTES_KEY, IMAGE_KEY = "$bytes", "$image"
"""Each is the only key of an object that holds, in Base64, bytes or a Pillow image."""
KIND_KEY = "$kind"
"""Stands beside the fields of a `Media` value, and names its class."""
MAX_DEPTH = 200
SMALL_DATA_CHARACTERS = 50_000
_CHARACTERS_AN_ITEM = 25
_SCALARS = (str, int, float, bytes, date, time, timedelta, Decimal, UUID, PurePath, Enum, type(None))
_COLLECTIONS = (Mapping, list, tuple, set, frozenset, deque)
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


class Media(NamedTuple):
    """A class in which tools return images or files. Its values are rebuilt without a declared type."""

    kind: type
    dump: Callable[[Any], dict[str, Any]]
    load: Callable[[dict[str, Any]], Any]


media: dict[str, Media] = {}


def add_media(kind: Any, dump: Any = None, load: Any = None) -> None:
    """A pydantic model needs neither function."""
    media[f"{kind.__module__.partition('.')[0]}.{kind.__name__}"] = Media(
        kind,
        dump or (lambda value: value.model_dump(mode="json", exclude_none=True)),
        load or (lambda fields: kind.model_validate_json(json.dumps(fields))),
    )


def as_bytes(recorded: str | bytes) -> bytes:
    """Bytes that are valid text are recorded as text."""
    return recorded.encode() if isinstance(recorded, str) else recorded


add_media(
    io.BytesIO, lambda file: {"data": file.getvalue()}, lambda fields: io.BytesIO(as_bytes(fields["data"]))
)


def holds_media(value: Any, depth: int = 8) -> bool:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and any(holds_media(item, depth - 1) for item in items)
    return isinstance(value, (bytes, *(each.kind for each in media.values())))


def to_json(value: Any) -> str:
    """Never raises. What JSON cannot hold is described in a string."""
    try:
        return orjson.dumps(value, default=_simpler, option=_OPTIONS).decode()
    except orjson.JSONEncodeError:
        # Cycles, huge integers, tuples as keys, half an emoji: rare enough for a slow path.
        try:
            return json.dumps(_walk(value, set()), separators=(",", ":"))
        except (RuntimeError, ValueError):
            return json.dumps(_label(value))


def to_data(value: Any) -> Any:
    """The value as it will read in a golden."""
    return json.loads(to_json(value))


def as_input(named: Mapping[str, Any]) -> Any:
    """An agent's input is its one argument, or an object of several."""
    return next(iter(named.values())) if len(named) == 1 else named


def is_data(value: Any) -> bool:
    """Whether a model could have sent it, unlike a connection or a callback."""
    return (
        isinstance(value, (*_SCALARS, *_COLLECTIONS))
        or dataclasses.is_dataclass(value)
        or hasattr(type(value), "model_dump")
        or hasattr(type(value), "tolist")
    )


def is_small_data(value: Any) -> bool:
    """Whether it is data all the way down, and no more than a golden should hold. Stops early if not."""
    room, waiting = SMALL_DATA_CHARACTERS, [value]
    while waiting and room >= 0:
        item = waiting.pop()
        room -= _CHARACTERS_AN_ITEM + (len(item) if isinstance(item, str | bytes) else 0)
        if isinstance(item, _COLLECTIONS):
            if len(item) * _CHARACTERS_AN_ITEM > room:
                return False
            waiting += item.values() if isinstance(item, Mapping) else item
        elif dataclasses.is_dataclass(type(item)):
            waiting += [getattr(item, field.name) for field in dataclasses.fields(item)]
        elif hasattr(type(item), "model_dump"):
            waiting += vars(item).values()
        elif not isinstance(item, _SCALARS):
            return False
    return room >= 0


def _simpler(value: Any) -> Any:
    try:
        name = next((name for name, each in media.items() if isinstance(value, each.kind)), None)
        return {KIND_KEY: name, **media[name].dump(value)} if name else _convert(value)
    except Exception:
        return _label(value)


def _convert(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json", warnings=False, fallback=_simpler)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=to_json)
    if isinstance(value, _COLLECTIONS):
        return list(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return _text_or_base64(value)
    if kind.__module__.startswith("PIL.") and hasattr(value, "save"):
        value.save(picture := io.BytesIO(), "PNG" if value.mode in _PNG_MODES else "TIFF")
        return {IMAGE_KEY: base64.b64encode(picture.getvalue()).decode()}
    if isinstance(value, date | time):
        return value.isoformat()
    if hasattr(kind, "tolist"):
        return value.tolist()
    return float(value) if isinstance(value, float) else _describe(value)


def _text_or_base64(data: bytes | bytearray) -> Any:
    """Text stays readable, so that secrets and personal data in it are found."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {BYTES_KEY: base64.b64encode(data).decode()}


def _describe(value: Any) -> Any:
    """Gives the object's own text, or else its public fields. An address would differ in each run."""
    if any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return str(value)
    fields = {} if callable(value) else getattr(value, "__dict__", {})
    if public := {name: item for name, item in fields.items() if name[:1] != "_" and is_data(item)}:
        return public
    text = repr(value)
    return _label(value) if " at 0x" in text else text


def _label(value: Any) -> str:
    return f"<{type(value).__name__}>"


def _walk(value: Any, enclosing: set[int]) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if id(value) in enclosing or len(enclosing) > MAX_DEPTH:
        return _label(value)
    enclosing.add(id(value))
    try:
        if isinstance(value, dict):
            return {_key(key): _walk(item, enclosing) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [_walk(item, enclosing) for item in value]
        return _walk(_simpler(value), enclosing)
    finally:
        enclosing.remove(id(value))


def _key(key: Any) -> str:
    plain = to_data(key)
    return plain if isinstance(plain, str) else to_json(key)
