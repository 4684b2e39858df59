"""`intercept` in tracekit.toml: makes tools of plain functions, with no edit to the program."""

import functools
import inspect
import sys
from collections.abc import Iterable
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

from tracekit.recorder import frameworks, misfits
from tracekit.recorder.faults import describe

_pending: set[str] = set()


def watch(targets: Iterable[str]) -> None:
    """Each target is "module:function", with " as name" where the model knows it by another name."""
    _pending.update(targets)
    for target in list(_pending):
        if _module_name(target) not in sys.modules:
            frameworks.when_imported(
                _module_name(target), functools.partial(_apply, target, is_complete=True)
            )
    apply_loaded()


def apply_loaded() -> None:
    """Also before each model request, since no import hook tells when a script has defined its functions."""
    script = sys.modules["__main__"]
    for target in list(_pending):
        name = _module_name(target)
        is_script = f"/{getattr(script, '__file__', '')}".endswith(f"/{name.replace('.', '/')}.py")
        for module in filter(None, (script if is_script else None, sys.modules.get(name))):
            is_complete = module is not script and not getattr(module.__spec__, "_initializing", False)
            _apply(target, module, is_complete)


def apply_all() -> None:
    for target in list(_pending):
        try:
            module = import_module(_module_name(target))
        except Exception as error:
            _give_up(target, error)
        else:
            _apply(target, module, is_complete=True)


def _module_name(target: str) -> str:
    return target.partition(":")[0]


def _apply(target: str, module: ModuleType, is_complete: bool) -> None:
    path, _, alias = (part.strip() for part in target.partition(":")[2].partition(" as "))
    try:
        found = functools.reduce(getattr, path.split("."), module)
        _divert(_python_function(found), alias or path.rpartition(".")[2])
    except (AttributeError, TypeError) as error:
        if is_complete:
            _give_up(target, error)
    else:
        _pending.discard(target)


def _give_up(target: str, error: Exception) -> None:
    _pending.discard(target)
    misfits.report(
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
