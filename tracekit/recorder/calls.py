"""One tool call on its way to the tool: played back in a trial, and left alone outside one."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tracekit.recorder import playback
from tracekit.recorder.rehearsal import Gate, Rehearsal
from tracekit.recorder.values import to_data

RUN: Any = object()
"""In place of a recorded result: the real tool is to run."""

intercepted: set[str] = set()
"""The names of the tools that playback will be asked about."""

tool_functions: dict[str, Callable[..., Any]] = {}
"""The `@tool` and `intercept` functions, by tool name."""

declared_read_only: dict[str, bool | None] = {}
"""By the name of each `@tool` function."""

running: ContextVar["Call | None"] = ContextVar("tracekit_running_call", default=None)
"""The call whose real tool is running, so that a hook further down does not ask about it again."""


class MissingRecording(Exception):
    """The golden holds no result for this call. The text is meant for the model."""


@dataclass(slots=True)
class Call:
    name: str
    args: Any
    function: Any = None
    """The tool's own function, which declares the result's type."""
    read_only: bool | None = None
    returns: Any = None
    """The result's type, where it is not the function's."""
    is_agent: bool = False
    """The framework knows the tool to be another agent, which runs while its own tools are played back."""
    by_framework: bool = True
    change_state: Callable[[dict[str, Any]], None] | None = None
    """Makes the recorded changes to the agent's own state."""
    gate: Gate | None = None
    """How the tool's own code can ask a person."""
    _rehearsal: Rehearsal | None = None
    _real_run: tuple[str, int] | None = None
    """While the real tool runs in a trial: the playback URL, and the call's id there."""

    @property
    def rehearsal(self) -> Rehearsal:
        self._rehearsal = self._rehearsal or Rehearsal(self.name, self.function, self.gate)
        return self._rehearsal

    def shows_gate(self) -> bool:
        return bool(self.gate and self.gate.line_in(self.function))

    def rehearse(self, start: Callable[[], Any]) -> None:
        if playback.playback_url() and self.rehearsal.may_run():
            with self.running(), self.rehearsal:
                self.rehearsal.result = start()

    async def rehearse_async(self, start: Callable[[], Awaitable[Any]]) -> None:
        if playback.playback_url() and self.rehearsal.may_run():
            with self.running(), self.rehearsal:
                self.rehearsal.result = await start()

    def recorded(self, may_try: bool = False) -> Any:
        """The recorded result or `RUN`. Raises the recorded error, or `MissingRecording`.

        With `may_try`, a read with no recording may be tried inside the seal. It must go through `run`.
        """
        if not (url := playback.playback_url()):
            return RUN
        from tracekit.recorder.restoring import declared_type, rebuild_error, restore

        reply = playback.ask(
            self.name, to_data(self.args), self._read_only(), self.is_agent, may_try, self.rehearsal.asks
        )
        if reply["action"] == "run":
            self._real_run = (url, reply["id"]) if "id" in reply else None
            return RUN
        if self.change_state and (changes := reply.get("state_changes")):
            self.change_state(changes)
        if reply["action"] == "return":
            return restore(reply.get("result"), self.returns or declared_type(self.function))
        if reply["action"] == "miss":
            raise MissingRecording(reply["error"])
        error = rebuild_error(reply["error"], self.function)
        vars(error)["tracekit_recorded"] = True
        raise error

    def play(self, start: Callable[[], Any]) -> Any:
        if (result := self.recorded(may_try=True)) is not RUN:
            return result
        with self.running():
            return self.run(start)

    async def play_async(self, start: Callable[[], Awaitable[Any]]) -> Any:
        await self.rehearse_async(start)
        if (result := self.recorded(may_try=True)) is not RUN:
            return result
        with self.running():
            return await self.run(start)

    def run(self, start: Callable[[], Any]) -> Any:
        """Runs the real tool. Raises `MissingRecording` if it was only tried, and needed the outside."""
        if not self._real_run:
            return start()
        with self._ending_on_error():
            result = start()
        if inspect.isawaitable(result):
            return self._run_to_end(result)
        if not (inspect.isgenerator(result) or inspect.isasyncgen(result)):
            self._end_or_miss(raised=False)
        return result

    def end(self, raised: bool = False) -> str | None:
        """Tells the engine that the real tool has ended, and gives the text of a miss if it is one."""
        if not self._real_run:
            return None
        (url, call_id), self._real_run = self._real_run, None
        return playback.report_end(url, call_id, raised).get("error")

    async def _run_to_end(self, awaitable: Awaitable[Any]) -> Any:
        with self._ending_on_error():
            result = await awaitable
        self._end_or_miss(raised=False)
        return result

    @contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._end_or_miss(raised=True)
            raise
        except BaseException:
            self.end(raised=True)
            raise

    def _end_or_miss(self, raised: bool) -> None:
        if miss := self.end(raised):
            raise MissingRecording(miss) from None

    @contextmanager
    def running(self) -> Iterator[None]:
        # Not a token: frameworks that stream a tool's events may leave in another context than they entered.
        previous = running.get()
        running.set(None if self.is_agent else self)
        try:
            yield
        finally:
            running.set(previous)

    def wraps(self, name: str, function: Any) -> bool:
        """Whether this call is only a layer around that `@tool` function, and not its caller."""
        is_layer = self.by_framework or hasattr(self.function, "tracekit_tool_name")
        return is_layer and (name == self.name or _innermost(function) is _innermost(self.function))

    def _read_only(self) -> bool | None:
        if self.read_only is not None:
            return self.read_only
        return declared_read_only.get(getattr(self.function, "tracekit_tool_name", self.name))


def _innermost(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "__func__", function))
