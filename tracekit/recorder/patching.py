"""Hooks on other libraries' functions."""

import functools
import gc
import inspect
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from wrapt import register_post_import_hook

from tracekit.recorder import misfits
from tracekit.recorder.faults import describe

Hook = Callable[..., Any]

_SIGNS_OF_CHANGE = (AttributeError, ImportError, LookupError, TypeError)
_NO_RESULT: Any = object()


def instances_of(*classes: type) -> list[Any]:
    """From the heap, which also holds what the program made before the hooks were set."""
    return [item for item in gc.get_objects() if issubclass(type(item), classes)] if classes else []


def around(owner: Any, name: str) -> Callable[[Hook], Hook]:
    """Replaces `owner.name` with the decorated hook, whose first argument is the original.

    Raises if the original lacks a parameter that the hook names. If a changed library trips the hook only
    during a call, a trial is refused, and any other call goes through as if there were no hook.
    """

    def install(hook: Hook) -> Hook:
        original, label = getattr(owner, name), f"{owner.__name__}.{name}"
        _check_fit(hook, original, label)

        def patched(*args: Any, **kwargs: Any) -> Any:
            watched = _Watched(original)
            try:
                return hook(watched.call, *args, **kwargs)
            except _SIGNS_OF_CHANGE as error:
                watched.excuse(error, label)
            return original(*args, **kwargs) if watched.result is _NO_RESULT else watched.result

        async def patched_async(*args: Any, **kwargs: Any) -> Any:
            watched = _Watched(original)
            try:
                return await hook(watched.call_async, *args, **kwargs)
            except _SIGNS_OF_CHANGE as error:
                watched.excuse(error, label)
            return await original(*args, **kwargs) if watched.result is _NO_RESULT else watched.result

        replacement = patched_async if inspect.iscoroutinefunction(hook) else patched
        setattr(owner, name, functools.wraps(original)(replacement))
        return hook

    return install


def hook_on_import(hooks: Mapping[str, Callable[[ModuleType], None]]) -> None:
    """Runs each function once its module has been imported. One that does not fit never breaks the import."""

    def install(module: ModuleType, name: str) -> None:
        try:
            hooks[name](module)
        except _SIGNS_OF_CHANGE as error:
            misfits.report(
                name, f"The hook on {name} does not fit the installed version ({describe(error)})."
            )

    for name in hooks:
        register_post_import_hook(functools.partial(install, name=name), name)


class _Watched:
    """One call of the original, so that its errors can be told from the hook's own."""

    __slots__ = ("_began", "_original", "result")

    def __init__(self, original: Hook) -> None:
        self._original, self._began, self.result = original, False, _NO_RESULT

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        self._began = True
        self.result = self._original(*args, **kwargs)
        return self.result

    async def call_async(self, /, *args: Any, **kwargs: Any) -> Any:
        self._began = True
        self.result = await self._original(*args, **kwargs)
        return self.result

    def excuse(self, error: Exception, label: str) -> None:
        """Returns only if the error is the hook's, and the call may go on."""
        if (self._began and self.result is _NO_RESULT) or hasattr(error, "tracekit_recorded"):
            raise error
        misfits.report(label, f"The hook on {label} does not fit the installed version ({describe(error)}).")


def _check_fit(hook: Hook, original: Any, label: str) -> None:
    if not (wanted := _positional_names(hook)[1:]):
        return
    found = _positional_names(inspect.unwrap(original))
    is_method = found[:1] == ["self"]
    if wanted[is_method:] != found[is_method : len(wanted)]:
        raise TypeError(f"{label} takes ({', '.join(found)}), not ({', '.join(wanted)})")


def _positional_names(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
