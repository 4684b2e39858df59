"""Telling the agent's own code from that of libraries."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, cast

from tracekit.recorder.launch import recorded_project

_RECORDER = str(Path(__file__).parent)
_INDENTED_IMPORT = re.compile(r"^[ \t]+(?:from|import) +([\w.]+)", re.MULTILINE)


def is_agent_code(filename: str) -> bool:
    is_foreign = "site-packages" in filename or filename.startswith(_RECORDER)
    return not is_foreign and filename.startswith(f"{recorded_project()}/")


def intercept_entries() -> dict[str, str]:
    """Gives the `intercept` entry for each function, tool or method of the agent, by its name."""
    entries = {}
    for module_name, names in _agent_modules():
        for name, value in list(names.items()):
            functions = [part for part in (value, *_fields(value).values()) if type(part) is FunctionType]
            if any((each.__module__, each.__name__) == (module_name, name) for each in functions):
                entries[name] = f"{module_name}:{name}"
            elif issubclass(type(value), type) and value.__module__ == module_name:
                for method, function in vars(value).items():
                    if type(function) is FunctionType and not method.startswith("__"):
                        entries.setdefault(method, f"{module_name}:{name}.{method}")
    return entries


def lazy_imports() -> set[str]:
    """The modules that the agent's loaded modules import inside a function or another block."""
    return set(_INDENTED_IMPORT.findall(_agent_source()))


def named_by_agent(tools: list[str]) -> list[str]:
    """Leaves out the tools that a framework makes for itself on import, whether or not anyone uses them."""
    words = set(re.findall(r"\w+", source := _agent_source()))
    return [tool for tool in tools if tool in words or (not tool.isidentifier() and tool in source)]


def _agent_source() -> str:
    files = {Path(names["__file__"]) for _, names in _agent_modules()}
    return "\n".join(
        path.read_text(errors="replace") for path in files if path.suffix == ".py" and path.is_file()
    )


def agent_module_names() -> list[str]:
    return [name for name, _ in _agent_modules()]


def _agent_modules() -> list[tuple[str, Mapping[str, Any]]]:
    modules = [(name, _fields(module)) for name, module in list(sys.modules.items())]
    return [(name, names) for name, names in modules if is_agent_code(str(names.get("__file__")))]


def _fields(value: Any) -> Mapping[str, Any]:
    """Reads an object's attributes without waking a lazy object or a proxy."""
    try:
        return cast(Mapping[str, Any], object.__getattribute__(value, "__dict__"))
    except Exception:
        return {}
