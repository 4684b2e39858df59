"""What a framework's run is given beside its input, and what it stops to ask a person.

Recording notes both on the run's spans. In a trial, the run is given the golden's context again, and its
questions are answered as they were then."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from opentelemetry import trace

from tracekit.recorder import playback, tool_spans
from tracekit.recorder.state import State
from tracekit.recorder.tracing import next_span
from tracekit.recorder.values import is_small_data, to_data, to_json
from tracekit_collectors.core import attributes
from tracekit_replay.core.protocol import CONVERSATION_KEYS

# These say how the program reaches its services. They are not about the case, and may be secret.
_CONNECTION = re.compile(
    r"(^|_)(key|token|secret|password|credentials?|auth|dsn|ur[il]|endpoint|host|headers|cookies?)$", re.I
)

_memories: dict[str, dict[Any, Any]] = {}

is_inside_run = ContextVar("tracekit_is_inside_run", default=False)
"""A run within a run is a sub-agent's, which gets its context from its caller."""


@dataclass
class Question:
    """A tool call that waits for approval, or a question of a graph's node."""

    id: str
    """Is the same when the run pauses and when it goes on, even in another process."""
    name: str
    args: Any
    call_id: str | None = None
    approved: bool | None = None
    answer: Any = None
    asked_by_tool: bool = False
    at_once: bool = False
    """It was asked and answered without the run pausing."""

    def answer_as_recorded(self) -> bool:
        """Takes the golden's answer. Returns False outside a trial, and if the golden has none."""
        reply = playback.ask_approval(self.name, to_data(self.args))
        self.approved, self.answer = reply.get("approved"), reply.get("answer")
        return self.approved is not None


class RunNotes:
    """Is made just before a framework starts a run, and puts notes on the first span of that run."""

    def __init__(
        self,
        context: Mapping[str, Any],
        answered: Iterable[Question] = (),
        with_content: bool = True,
        more: Mapping[str, Any] | None = None,
    ) -> None:
        self._span: trace.Span | None = None
        self._with_content = with_content
        self._more = {key: value for key, value in (more or {}).items() if value}
        self._content = {
            attributes.CONTEXT: {key: value for key, value in context.items() if value not in (None, {})},
            attributes.APPROVALS: list(answered),
        }
        next_span.set(self._adopt)

    def _adopt(self, span: trace.Span) -> None:
        if self._span:  # Tasks that the run started have copies of `next_span`.
            return
        self._span = span
        span.set_attributes(self._more)
        if self._with_content:
            span.set_attributes({key: to_json(value) for key, value in self._content.items() if value})

    def release(self) -> None:
        """No later span of the caller is taken for this run's."""
        next_span.set(None)

    def end(self, waiting: Iterable[Question] = ()) -> None:
        """Notes the questions that the run ended on."""
        self.release()
        if self._span and self._with_content:
            note_questions(waiting, self._span)


def note_questions(questions: Iterable[Question], parent: trace.Span | None = None) -> None:
    if listed := list(questions):
        context = trace.set_span_in_context(parent) if parent else None
        notes = {attributes.APPROVALS: to_json(listed)}
        tool_spans.tracer.start_span("approval", context, attributes=notes).end()


def trial_memory(thread_id: Any, key: Any, make: Callable[[], Any]) -> Any:
    """Gives a trial an empty memory of its own where the program has chosen a thread, which may be a user's.

    Gives None for the trial's own thread, and wherever the next turn may come to another process."""
    conversation_id = playback.sent_situations.get(playback.playback_url() or "", {}).get("conversation_id")
    if not conversation_id or conversation_id in str(thread_id):
        return None
    if conversation_id not in _memories:
        _memories.clear()
    memories = _memories.setdefault(conversation_id, {})
    return memories[key] if key in memories else memories.setdefault(key, make())


def case_data(holder: Any) -> Any:
    """Gives the part of a run's dependencies that describes the case: no clients, secrets or thread ids."""
    if holder is None or isinstance(holder, str | int | float):
        return holder
    fields = State(holder).read()
    return to_data({name: value for name, value in fields.items() if _describes_case(name, value)})


def _describes_case(name: str, value: Any) -> bool:
    is_private = name.startswith("_") or name in CONVERSATION_KEYS or _CONNECTION.search(name)
    return not is_private and is_small_data(value)


def recorded_deps(deps: Any, declared: Any = None) -> Any:
    """Gives a run's dependencies the golden's values. What is not data, such as a client, stays as it is."""
    context = playback.context()
    if (recorded := context.get("deps")) is None:
        return deps
    if not isinstance(recorded, dict):
        is_alike = isinstance(deps, type(recorded)) or (deps is None and declared is type(recorded))
        return context.pop("deps") if is_alike else deps
    if deps is None:
        deps = _blank(declared)
    state = State(deps)
    current = state.read()
    if not isinstance(deps, dict) and current.keys().isdisjoint(recorded):
        return deps  # These are another agent's, such as a guardrail's that runs first.
    for name, value in context.pop("deps").items():
        if (name in current or isinstance(deps, dict)) and to_data(current.get(name)) != value:
            state.assign(name, value)
    return deps


def _blank(declared: Any) -> Any:
    """Makes an instance of a declared class, with None for each field that has no default."""
    if hasattr(declared, "model_construct"):
        required = [name for name, field in declared.model_fields.items() if field.is_required()]
        return declared.model_construct(**dict.fromkeys(required))
    if isinstance(declared, type) and dataclasses.is_dataclass(declared):
        fields = [field for field in dataclasses.fields(declared) if field.init]
        required = [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]
        return declared(**dict.fromkeys(required))
    kind = getattr(declared, "__origin__", declared)
    return {} if isinstance(kind, type) and issubclass(kind, dict) else None
