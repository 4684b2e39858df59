"""`intercept` in tracekit.toml: makes tools of plain functions, with no edit to the program."""

import inspect
import sys
from collections.abc import Iterable
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from tracekit.recorder import frameworks
from tracekit.recorder.faults import describe

_pending: set[str] = set()


def watch(targets: Iterable[str]) -> None:
    """Each target is "module:function", with " as name" where the model knows it by another name."""
    for target in targets:
        _pending.add(target)
        frameworks.when_imported(target.partition(":")[0], lambda _: apply_loaded())


def apply_loaded() -> None:
    """A script is never imported, so its functions are looked for again before each model request."""
    for target in list(_pending):
        if module := _loaded(target.partition(":")[0]):
            _apply(target, module, final=not _is_running(module))


def apply_all() -> None:
    for target in list(_pending):
        try:
            module = import_module(target.partition(":")[0])
        except Exception as error:
            _give_up(target, error)
        else:
            _apply(target, module, final=True)


def _loaded(name: str) -> ModuleType | None:
    script = sys.modules["__main__"]
    spec, file = getattr(script, "__spec__", None), getattr(script, "__file__", None) or ""
    parts = tuple(name.split("."))
    is_script = (
        spec.name == name
        if spec
        else Path(file).with_name(Path(file).stem or "_").parts[-len(parts) :] == parts
    )
    return sys.modules.get(name) or (script if is_script else None)


def _is_running(module: ModuleType) -> bool:
    return module is sys.modules["__main__"]


def _apply(target: str, module: ModuleType, final: bool) -> None:
    path, _, alias = target.partition(":")[2].partition(" as ")
    try:
        found = reduce(getattr, path.strip().split("."), module)
        _divert(_python_function(found), alias.strip() or path.rpartition(".")[2].strip())
    except (AttributeError, TypeError) as error:
        if final:
            _give_up(target, error)
    else:
        _pending.discard(target)


def _give_up(target: str, error: Exception) -> None:
    _pending.discard(target)
    frameworks.report_misfit(
        target,
        f'`intercept` in tracekit.toml has "{target}", which cannot be intercepted ({describe(error)}). '
        'Name a Python function or method as "module:function".',
    )


def _python_function(found: Any) -> FunctionType:
    function = getattr(found, "__func__", found)
    function = inspect.unwrap(function, stop=inspect.isfunction)
    if not isinstance(function, FunctionType):
        raise TypeError(f"it is a {type(found).__name__}")
    return function


_BODIES = {
    inspect.CO_COROUTINE: "async def diverted({head}):\n  {cells}\n  return await {call}",
    inspect.CO_GENERATOR: "def diverted({head}):\n  {cells}\n  return (yield from {call})",
    inspect.CO_ASYNC_GENERATOR: "async def diverted({head}):\n  {cells}\n  async for x in {call}: yield x",
}
_PLAIN_BODY = "def diverted({head}):\n  {cells}\n  return {call}"


def _divert(function: FunctionType, name: str) -> None:
    """Changes the function in place, so that every table, import and closure that holds it is reached."""
    from tracekit.recorder.decorators import wrap_tool

    if hasattr(function, "tracekit_tool_name"):
        return
    code = function.__code__
    real = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    real.__kwdefaults__, real.__annotations__ = function.__kwdefaults__, function.__annotations__
    vars(real).update(vars(function))

    # New code must have as many free variables as the function has cells, though it uses none.
    cells = ", ".join(f"cell{number}" for number in range(len(code.co_freevars)))
    body = next((body for flag, body in _BODIES.items() if code.co_flags & flag), _PLAIN_BODY).format(
        head="*args, _tracekit_tool, **kwargs",
        cells=f"nonlocal {cells}" if cells else "pass",
        call="_tracekit_tool(*args, **kwargs)",
    )
    namespace: dict[str, Any] = {}
    exec(f"def enclose({cells}):\n {body}\n return diverted.__code__", namespace)
    vars(function).update(__wrapped__=real, __signature__=inspect.signature(real), tracekit_tool_name=name)
    function.__kwdefaults__ = {"_tracekit_tool": wrap_tool(real, name)}
    function.__code__ = namespace["enclose"](*code.co_freevars).replace(co_name=code.co_name)
