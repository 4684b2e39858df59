"""The definitions that `@tool` functions would have, for agents that never show theirs to a model."""

import inspect
from typing import Any

from pydantic import TypeAdapter

from tracekit.recorder import offers


def definitions() -> dict[str, dict[str, Any]]:
    return {name: _definition(name, function) for name, function in offers.functions.items()}


def _definition(name: str, function: Any) -> dict[str, Any]:
    definition: dict[str, Any] = {"name": name, "description": inspect.getdoc(function)}
    try:
        parameters = TypeAdapter(function).json_schema()
    except Exception:  # an annotation may name any class, or one that only a type checker imports
        return definition
    required = [argument for argument in parameters.get("required", ()) if argument not in ("self", "cls")]
    is_named = parameters.get("type") == "object"
    return {**definition, "parameters": {**parameters, "required": required}} if is_named else definition
