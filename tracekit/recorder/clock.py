"""A trial's clock, which starts at the time when its golden was recorded and runs on from there."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from types import CodeType, FrameType, FunctionType
from typing import Any

from tracekit.recorder.own_code import is_agent_code
from tracekit_replay.core.protocol import TIME_VARIABLE, posix_zone

# Spans, logs and checkpoints are stamped with the real time, and servers check signatures against theirs.
_REAL_CLOCK = tuple(
    f"{package}."
    for packages in (
        "tracekit tracekit_collectors opentelemetry openinference logfire logging uuid",
        "agents.tracing langchain_core.tracers langchain_core.callbacks langgraph.checkpoint langsmith",
        "strands.telemetry llama_index_instrumentation",
        "aiobotocore botocore google.auth google.oauth2 azure msal authlib oauthlib jwt jose",
        "ssl cryptography OpenSSL urllib3 httpx httpcore aiohttp http openai anthropic",
    )
    for package in packages.split()
)

_SIGNING = {"hmac", "HMAC", "jwt"}
_CALENDAR = {"today", "now", "utcnow", "localtime", "gmtime", "strftime"}
_READING = {"time", "time_ns", *_CALENDAR}
_DATE_LIBRARIES = ("arrow.", "pendulum.", "dateutil.", "django.utils.timezone.")

_travel: Any = None
_own_zone = os.environ.get("TZ")


def start_at(moment: str | None) -> None:
    """Sets the clock and the time zone to an ISO 8601 time. With None, both are the machine's again."""
    global _travel
    if _travel:
        _travel.stop()
        _travel = None
        _set_variables({"TZ": _own_zone, TIME_VARIABLE: None})
    if not moment:
        return
    start = datetime.fromisoformat(moment)
    shift_ns = int(start.timestamp() * 1e9) - time.time_ns()
    _set_variables({"TZ": posix_zone(moment), TIME_VARIABLE: moment})
    _travel = _follow_clock(lambda reader: 0 if _needs_real_time(reader) else shift_ns)


@contextlib.contextmanager
def noting_dates() -> Iterator[list[str]]:
    """Lists the modules in which the agent reads the date meanwhile. A timer's `time.time()` is no date."""
    readers: list[str] = []

    def note(reader: FrameType) -> int:
        code, module = reader.f_code, f"{reader.f_globals.get('__name__')}."
        if module.startswith(_DATE_LIBRARIES) or (
            _CALENDAR & {*code.co_names} and is_agent_code(code.co_filename)
        ):
            readers.append(module)
        return 0

    travel = _follow_clock(note)
    try:
        yield readers
    finally:
        travel.stop()


def _follow_clock(shift_for: Callable[[FrameType], int]) -> Any:
    """Moves each reading of the clock by the nanoseconds that `shift_for` gives for the code that reads."""
    import time_machine

    def now_ns() -> int:
        reader = sys._getframe(1)
        while reader.f_back and reader.f_globals.get("__name__") == time_machine.__name__:
            reader = reader.f_back
        return time_machine.escape_hatch.time.time_ns() + shift_for(reader)

    travel = time_machine.travel(time.time())
    travel.start().time_ns = now_ns  # type: ignore[method-assign]
    return travel


def _needs_real_time(reader: FrameType) -> bool:
    if f"{reader.f_globals.get('__name__')}.".startswith(_REAL_CLOCK):
        return True
    if reader.f_code.co_name == "<module>":
        return False
    if any(frame and _signs(frame.f_code) for frame in (reader, reader.f_back)):
        return True
    # The time may be on its way to a function that signs, unless that one reads the clock by itself.
    named = map(reader.f_globals.get, reader.f_code.co_names)
    called = (each.__code__ for each in named if type(each) is FunctionType)
    return any(_signs(code) and code.co_argcount and _READING.isdisjoint(code.co_names) for code in called)


def _signs(code: CodeType) -> bool:
    return code.co_name != "<module>" and not _SIGNING.isdisjoint(code.co_names)


def _set_variables(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    time.tzset()
