"""Switches libraries' caches of model replies off in a trial, where they would hide a changed model."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from tracekit.recorder.patching import Hook, around
from tracekit.recorder.playback import playback_url


def _skipped_in_trials(original: Hook, *args: Any, **kwargs: Any) -> Any:
    return None if playback_url() else original(*args, **kwargs)


def _dspy(caches: ModuleType) -> None:
    around(caches.Cache, "get")(_skipped_in_trials)
    around(caches.Cache, "put")(_skipped_in_trials)


def _litellm(caches: ModuleType) -> None:
    around(caches.Cache, "should_use_cache")(_skipped_in_trials)


def _langchain(models: ModuleType) -> None:
    def generate(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        has_cache = self.cache is not False and (self.cache is not None or models.get_llm_cache() is not None)
        model = self.model_copy(update={"cache": False}) if has_cache and playback_url() else self
        return original(model, *args, **kwargs)

    async def generate_async(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        return await generate(original, self, *args, **kwargs)

    around(models.BaseChatModel, "_generate_with_cache")(generate)
    around(models.BaseChatModel, "_agenerate_with_cache")(generate_async)


HOOKS: dict[str, Callable[[ModuleType], None]] = {
    "dspy.clients.cache": _dspy,
    "langchain_core.language_models.chat_models": _langchain,
    "litellm.caching.caching": _litellm,
}
"""By the module that each is set on."""
