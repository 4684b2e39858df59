"""`intercept` in tracekit.toml: makes tools of plain functions, with no edit to the program."""

import functools
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from wrapt import register_post_import_hook

from tracekit.recorder import frameworks
from tracekit.recorder.faults import describe, report_failed_hook
from tracekit.recorder.functions import wrap_agent, wrap_tool
from tracekit.recorder.patching import on_undo
from tracekit.recorder.playback import playback_url
from tracekit_replay.core.user_code import signature


@dataclass(frozen=True)
class _Target:
    entry: str
    """As "module:function", with " as name" where the model knows it by another name."""
    is_agent: bool = False
    unless_a_framework: bool = False
    """A framework marks its own runs. Without one, the input would be known only as the model's prompt."""

    @property
    def module(self) -> str:
        return self.entry.partition(":")[0].removesuffix(".py").replace("/", ".")

    @property
    def path(self) -> list[str]:
        return self.entry.partition(":")[2].partition(" as ")[0].strip().split(".")

    def is_defined_in(self, filename: str) -> bool:
        stem = "/" + self.module.replace(".", "/")
        return f"/{filename}".endswith((f"{stem}.py", f"{stem}/__init__.py"))

    def apply(self, module: Any) -> None:
        """Raises `AttributeError` or `TypeError` if the module has no such function, or not yet."""
        if self.unless_a_framework and any(framework.runs_tools for framework in frameworks.active):
            return
        found = functools.reduce(getattr, self.path, module)
        function = function_of(found, self.path[-1])
        if function.__module__ == "typing":  # what stands under the name of an @overload
            raise TypeError("it has no implementation")
        if self.is_agent and not hasattr(function, "tracekit_agent_name"):
            divert(function, wrap_agent)
            vars(function)["tracekit_agent_name"] = self.path[-1]
        elif not self.is_agent and not hasattr(function, "tracekit_tool_name"):
            name = self.entry.partition(" as ")[2].strip() or _tool_name(found, self.path[-1])
            divert(function, lambda real: wrap_tool(real, name))
            vars(function)["tracekit_tool_name"] = name


_targets: list[_Target] = []


def watch(entries: Sequence[str], agent: str | None = None) -> None:
    """With `agent`, each call of that function is a run, so that a loop's tool calls share one trace."""
    _targets.extend(map(_Target, entries))
    on_undo(_targets.clear)  # the audit hook cannot be removed, and then has nothing to do
    if agent and re.fullmatch(r"[\w./-]+:[\w.]+", agent):
        _targets.append(_Target(agent, is_agent=True, unless_a_framework=not entries))
    sys.addaudithook(_watch_for_modules)
    for frame in _module_frames():
        if _runs_a_target_module(frame) and _may_trace():
            frame.f_trace = _LineFollower(frame)
            _start_tracing()
    for target in _targets:
        register_post_import_hook(functools.partial(_apply_to_module, target), target.module)


def apply_all() -> None:
    for target in _targets:
        try:
            module = import_module(target.module)
        except Exception as error:
            _give_up(target, describe(error))
        else:
            _apply_to_module(target, module)


def _tool_name(found: Any, fallback: str) -> str:
    name = getattr(found, "name", None)
    return name if isinstance(name, str) else fallback


def _apply_to_module(target: _Target, module: ModuleType) -> None:
    if target not in _targets:
        return
    try:
        target.apply(module)
    except (AttributeError, TypeError) as error:
        if not any(frame.f_globals is vars(module) for frame in _module_frames()):
            _give_up(target, _explain(error))


def _module_frames() -> Iterable[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")


def _explain(error: Exception) -> str:
    if not isinstance(error, AttributeError) or not error.name:
        return str(error)
    close = get_close_matches(error.name, dir(error.obj), n=1)
    return f"there is no {error.name}" + (f"; did you mean {close[0]}?" if close else "")


def _give_up(target: _Target, cause: str) -> None:
    if not target.is_agent:
        report_failed_hook(
            target.entry,
            f'`intercept` in tracekit.toml has "{target.entry}", which cannot be intercepted ({cause}). '
            'Name a Python function, a method or a tool as "module:name".',
        )


# A module may call its functions before it has run to its end, and a script always does. So a module that
# defines a target is followed line by line, until its targets exist.


def _watch_for_modules(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and _defined_in(getattr(arguments[0], "co_filename", "")) and _may_trace():
        _start_tracing()


def _start_tracing() -> None:
    if sys.gettrace() is not _on_call:
        _LineFollower.displaced = sys.gettrace()
        sys.settrace(_on_call)


def _defined_in(filename: str) -> list[_Target]:
    return [target for target in _targets if target.is_defined_in(filename)]


def _may_trace() -> bool:
    """Outside a trial, a debugger or a coverage tool keeps its place."""
    return sys.gettrace() in (None, _on_call) or bool(playback_url())


def _on_call(frame: FrameType, event: str, _: Any) -> Any:
    return _LineFollower(frame) if _runs_a_target_module(frame) else None


def _runs_a_target_module(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and bool(_defined_in(frame.f_code.co_filename))


class _LineFollower:
    """The trace function of one module's body."""

    at_work = 0
    displaced: Any = None

    def __init__(self, frame: FrameType) -> None:
        name = frame.f_globals.get("__name__")
        self._awaited = [
            target
            for target in _defined_in(frame.f_code.co_filename)
            if name in (target.module, "__main__", "__mp_main__")
        ]
        _LineFollower.at_work += 1

    def __call__(self, frame: FrameType, event: str, _: Any) -> Any:
        for target in list(self._awaited):
            if target.path[0] in frame.f_globals:
                with suppress(AttributeError, TypeError):
                    target.apply(SimpleNamespace(**{target.path[0]: frame.f_globals[target.path[0]]}))
                    self._awaited.remove(target)
        if self._awaited and event != "return":
            return self
        frame.f_trace = None
        _LineFollower.at_work -= 1
        if not _LineFollower.at_work:
            sys.settrace(_LineFollower.displaced)
        return None


# A function is changed in place, so that every table, import and closure that holds it is reached.

_BODIES = {
    inspect.CO_COROUTINE: "async def diverted({head}):\n  {cells}\n  return await {call}",
    inspect.CO_GENERATOR: "def diverted({head}):\n  {cells}\n  return (yield from {call})",
    inspect.CO_ASYNC_GENERATOR: "async def diverted({head}):\n  {cells}\n  async for x in {call}: yield x",
}
_PLAIN_BODY = "def diverted({head}):\n  {cells}\n  return {call}"
_HOLDS_THE_BODY = re.compile(r"_?(async_)?(fn|func|function|entrypoint|callable|coroutine|method)")


def divert(function: FunctionType, wrap: Callable[[FunctionType], Callable[..., Any]]) -> None:
    """From now on a call of `function` goes to what `wrap` makes of the function as it was."""
    code = function.__code__
    real = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    real.__kwdefaults__ = function.__kwdefaults__
    # From Python 3.14 annotations are evaluated when they are read, which may be too early here.
    annotations = "__annotate__" if getattr(function, "__annotate__", None) else "__annotations__"
    setattr(real, annotations, getattr(function, annotations))
    vars(real).update(vars(function))

    # New code must have as many free variables as the function has cells, though it uses none.
    cells = ", ".join(f"cell{number}" for number in range(len(code.co_freevars)))
    body = next((body for flag, body in _BODIES.items() if code.co_flags & flag), _PLAIN_BODY).format(
        head="*args, _tracekit_target, **kwargs",
        cells=f"nonlocal {cells}" if cells else "pass",
        call="_tracekit_target(*args, **kwargs)",
    )
    namespace: dict[str, Any] = {}
    exec(f"def enclose({cells}):\n {body}\n return diverted.__code__", namespace)
    before = dict(vars(function))

    def restore() -> None:
        function.__code__, function.__kwdefaults__, function.__dict__ = code, real.__kwdefaults__, before

    on_undo(restore)
    vars(function).update(__wrapped__=real, __signature__=signature(real))
    function.__kwdefaults__ = {"_tracekit_target": wrap(real)}
    function.__code__ = namespace["enclose"](*code.co_freevars).replace(co_name=code.co_name)


def function_of(found: Any, name: str) -> FunctionType:
    """The Python function behind a method, a decorator's wrapper, or any framework's tool object."""
    if function := _as_function(found):
        return function
    is_holder = hasattr(found, "__dict__") and not (inspect.isclass(found) or inspect.ismodule(found))
    parts = {**vars(found), **(getattr(found, "__pydantic_private__", None) or {})} if is_holder else {}
    held = {key: function for key, part in parts.items() if (function := _as_function(part))}
    # Any other function is a callback, and taking it for the tool would leave the real one free to run.
    bodies = [each for key, each in held.items() if each.__name__ == name or _HOLDS_THE_BODY.fullmatch(key)]
    if len({inspect.unwrap(body) for body in bodies}) == 1:
        return bodies[0] if len(set(bodies)) == 1 else inspect.unwrap(bodies[0])
    choice = f", with functions in {', '.join(f'.{key}' for key in held)}" if held else ""
    raise TypeError(f"it is a {type(found).__name__}{choice}")


def _as_function(found: Any) -> FunctionType | None:
    if not callable(found):
        return None
    function = inspect.unwrap(getattr(found, "__func__", found), stop=inspect.isfunction)
    return function if isinstance(function, FunctionType) else None
