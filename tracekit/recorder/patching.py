"""Hooks on other libraries' functions."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Hook = Callable[..., Any]


def around(owner: Any, name: str) -> Callable[[Hook], Hook]:
    """Replaces `owner.name` with the decorated hook, whose first argument is the original.

    Raises if the original lacks a parameter that the hook names, so that a changed framework is noticed
    when the hook is set, not in the middle of a call.
    """

    def install(hook: Hook) -> Hook:
        original = getattr(owner, name)
        _check_fit(hook, original, f"{owner.__name__}.{name}")

        def patched(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        async def patched_async(*args: Any, **kwargs: Any) -> Any:
            return await hook(original, *args, **kwargs)

        replacement = patched_async if inspect.iscoroutinefunction(hook) else patched
        setattr(owner, name, functools.wraps(original)(replacement))
        return hook

    return install


def _check_fit(hook: Hook, original: Any, label: str) -> None:
    if not (wanted := _positional_names(hook)[1:]):
        return
    found = _positional_names(inspect.unwrap(original))
    is_method = found[:1] == ["self"]
    if wanted[is_method:] != found[is_method : len(wanted)]:
        raise TypeError(f"{label} takes ({', '.join(found)}), not ({', '.join(wanted)})")


def _positional_names(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [
        each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
