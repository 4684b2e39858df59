"""Importing the agent's function, and calling it the way that its signature asks."""

import asyncio
import dataclasses
import functools
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from tracekit.recorder import background, clock, intercept
from tracekit.recorder.own_code import agent_module_names
from tracekit.recorder.restoring import declared_type, restore
from tracekit_replay.core.protocol import CONVERSATION_KEYS, WORKSPACE_VARIABLE, Job
from tracekit_replay.core.user_code import signature


class Target:
    def __init__(self, name: str) -> None:
        module_name, _, attribute = name.rpartition(":")
        if module_name.endswith(".py"):
            sys.path.insert(0, str(Path(module_name).resolve().parent))
            module_name = Path(module_name).stem
        self._folder, self._attribute = Path.cwd(), attribute
        self._loaded_before = set(sys.modules)
        with clock.noting_dates() as readers:
            self._import(module_name)
        self._reads_date = bool(readers)
        self._imported_at: str | None = None
        if not callable(self._function):
            raise TypeError(
                f"{attribute} is of type {type(self._function).__name__}, not a function. "
                "Write one that takes the input, runs it and returns the answer"
            )
        self._parameters = signature(self._function).parameters
        if not self._parameters:
            raise TypeError(f"{attribute} has no parameter to take the input")
        self._takes_messages = next(iter(self._parameters), None) == "messages"
        self.takes_history = self._takes_messages or "history" in self._parameters
        self.takes_conversation_id = not self._parameters.keys().isdisjoint(CONVERSATION_KEYS)
        # One loop for all turns and trials, because the agent's async clients stay bound to it.
        self._loop = asyncio.Runner()

    def _import(self, module_name: str) -> None:
        self.module = import_module(module_name)
        self._function: Any = functools.reduce(getattr, self._attribute.split("."), self.module)

    def import_at(self, moment: str | None) -> None:
        """Runs the agent's own modules again if they read the date, which has to be the golden's."""
        if not self._reads_date or moment == self._imported_at:
            return
        self._enter_workspace(None)
        own = {name: sys.modules.pop(name) for name in {*agent_module_names()} - self._loaded_before}
        try:
            self._import(self.module.__name__)
        except Exception:  # It cannot run twice, as when it registers a metric, and keeps today's date.
            sys.modules.update(own)
            self._reads_date = False
        intercept.apply_all()
        self._imported_at = moment

    def call(self, job: Job) -> Any:
        answer = _joined(self._start(job))
        if isinstance(answer, Awaitable | AsyncIterator) or background.is_busy():
            answer = self._loop.get_loop().run_until_complete(_finish(answer))
        return answer

    def _start(self, job: Job) -> Any:
        given = job["input"]
        offered = {
            **self._recorded_arguments(job),
            **self._enter_workspace(job["variables"].get(WORKSPACE_VARIABLE)),
            "history": job["history"],
            **dict.fromkeys(CONVERSATION_KEYS, job["conversation_id"]),
        }
        context = {name: value for name, value in offered.items() if name in self._parameters}
        # `@tracekit.agent` records several arguments as one object.
        if (
            isinstance(given, dict)
            and len(self._parameters) > 1
            and given
            and given.keys() <= self._parameters.keys()
        ):
            return self._function(**context | {name: self._typed(name, given[name]) for name in given})
        if self._takes_messages and isinstance(given, str):
            given = [*job["history"], {"role": "user", "content": given}]
        first = next(iter(self._parameters))
        context.pop(first, None)
        return self._function(self._typed(first, given), **context)

    def _enter_workspace(self, workspace: str | None) -> dict[str, Any]:
        """A function that has no parameter for its workspace runs with that as the working folder."""
        if os.environ.pop(WORKSPACE_VARIABLE, None):
            os.chdir(self._folder)
        if not workspace:
            return {}
        os.environ[WORKSPACE_VARIABLE] = workspace
        if "workspace" not in self._parameters:
            os.chdir(workspace)
        is_path = declared_type(self._function, "workspace") is Path
        return {"workspace": Path(workspace) if is_path else workspace}

    def _recorded_arguments(self, job: Job) -> dict[str, Any]:
        """Gives the golden's context to the parameters that are named like its keys, or `context`."""
        recorded = job["situation"].get("context", {})
        named = {"context": recorded.get("deps", recorded), **recorded} if recorded else {}
        if "config" in named:
            named["config"] = {"configurable": {**named["config"], "thread_id": job["conversation_id"]}}
        # The hooks give these to the framework, so a default such as a client or an agent can stay.
        kept = {"agent", "config", "context", "deps", "state"}
        return {
            name: self._typed(name, named[name])
            for name, parameter in self._parameters.items()
            if name in named and (name not in kept or parameter.default in (None, parameter.empty))
        }

    def _typed(self, parameter: str, given: Any) -> Any:
        """Builds the model or dataclass that the parameter names, such as the body of a web request."""
        declared = declared_type(self._function, parameter)
        fields = getattr(declared, "model_fields", None)
        if fields is None and not dataclasses.is_dataclass(declared):
            return given
        required = [name for name, field in (fields or {}).items() if field.is_required()]
        # A framework's own trace has only the text that the body held.
        return restore(
            {required[0]: given} if isinstance(given, str) and len(required) == 1 else given, declared
        )


async def _finish(answer: Any) -> Any:
    earlier_tasks = asyncio.all_tasks()
    if isinstance(answer, Awaitable):
        answer = await answer
    if isinstance(answer, AsyncIterator):
        answer = iter([piece async for piece in answer])
    answer = _joined(answer)
    await background.settle(earlier_tasks)
    return answer


def _joined(answer: Any) -> Any:
    """A stream's pieces as one answer."""
    if not isinstance(answer, Iterator):
        return answer
    pieces = list(answer)
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces
