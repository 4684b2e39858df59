"""Finds out whether a tool still asks a person from its own code, which it cannot do while it is played back.

Where the seal lets nothing through, the tool's code first runs as far as its question. Elsewhere it is enough
that the code still names the way to ask."""

import dis
import inspect
import traceback
from dataclasses import dataclass
from types import CodeType, FunctionType, TracebackType
from typing import Any

from tracekit.recorder import playback
from tracekit.recorder.values import to_data
from tracekit_replay.core.protocol import RehearsalEnd


@dataclass(frozen=True)
class Gate:
    """A framework's way for a tool to ask."""

    name: str
    """The function, method or exception that the tool's code uses."""
    pause: str
    """The name of the exception that then stops the tool."""

    def line_in(self, function: Any, known: dict[Any, int] | None = None) -> int:
        """Gives the last line that names the gate, itself or through the program's own functions, or 0."""
        function, known = _plain(function), known or {}
        if not isinstance(function, FunctionType) or "site-packages" in function.__code__.co_filename:
            return 0
        if function in known:
            return known[function]
        known[function], code = 0, function.__code__
        codes = [code, *(inner for inner in code.co_consts if isinstance(inner, CodeType))]
        named = {name: function.__globals__.get(name) for each in codes for name in each.co_names}
        gates = {
            name
            for name, value in named.items()
            if self.name in (name, isinstance(value, FunctionType | type) and value.__name__)
            or self.line_in(value, known)
        }
        steps = (step for each in codes for step in dis.get_instructions(each) if step.opcode in dis.hasname)
        known[function] = max((_line(step) for step in steps if step.argval in gates), default=0)
        return known[function]


class Rehearsal:
    """Run the tool's code inside `with`, if it `may_run`. Whatever it raises there is swallowed."""

    def __init__(self, name: str, function: Any, gate: Gate | None) -> None:
        self._name, self._function, self._gate = name, function, gate
        recorded = [each for each in playback.situation().get("approvals", ()) if each["name"] == name]
        self._line = gate.line_in(function) if gate and recorded else 0
        self.asks = bool(self._line) or any(each["asked_by_tool"] for each in recorded)
        """Stays true unless the tool shows that it no longer asks."""
        self.is_by_server = any(each["is_by_server"] for each in recorded)
        self.has_asked = False
        self.result: Any = None
        self.said: Any = None
        """What an MCP server answered, before a framework wrapped it."""
        self.is_under_way = False
        self._id: int | None = None

    def may_run(self) -> bool:
        self._id = playback.begin_rehearsal() if self.asks else None
        return self._id is not None

    def __enter__(self) -> None:
        self.is_under_way = True

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        assert self._id is not None
        self.is_under_way = False
        end = RehearsalEnd(id=self._id, name=self._name)
        if self.has_asked or (self._gate and type(error).__name__ == self._gate.pause):
            end["outcome"] = "asked"
        elif error is None:
            end["outcome"], end["result"] = "returned", to_data(self.said or self.result)
        elif self._line:
            code = _plain(self._function).__code__
            if any(line > self._line for frame, line in traceback.walk_tb(trace) if frame.f_code is code):
                end["outcome"] = "passed the gate"
        self.asks = playback.end_rehearsal(end)
        return isinstance(error, Exception)


def _plain(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "__func__", function)) if inspect.isroutine(function) else None


def _line(step: dis.Instruction) -> int:
    return (step.positions and step.positions.end_lineno) or 0
