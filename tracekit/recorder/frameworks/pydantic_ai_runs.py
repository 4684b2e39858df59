"""Pydantic AI's runs: their deps, their approvals, and the images and files that their tools return."""

import dataclasses
import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic_ai import Agent, ApprovalRequired, DeferredToolResults, ToolApproved, ToolDenied, ToolReturn
from pydantic_ai.messages import MULTI_MODAL_CONTENT_TYPES, BinaryContent
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import ApprovalRequiredToolset

from tracekit.recorder import calls, playback, values
from tracekit.recorder.calls import Call
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.rehearsal import Gate
from tracekit.recorder.situation import (
    Question,
    RunNotes,
    case_data,
    note_questions,
    recorded_deps,
)

GATE = Gate("ApprovalRequired", "ApprovalRequired")

_asked_unseen: set[str] = set()
"""The ids of calls whose tool asked for approval, though its code does not show that it does."""


def watch_runs() -> None:
    """Every way to run an agent is built on `iter`."""
    for kind in (*MULTI_MODAL_CONTENT_TYPES, ToolReturn):
        values.add_media(kind, _fields, functools.partial(_rebuilt, kind))

    @around(Agent, "iter")
    def start(original: Hook, self: Any, *args: Any, **options: Any) -> Any:
        if not calls.running.get():
            if (deps := recorded_deps(options.get("deps"), self.deps_type)) is not None:
                options["deps"] = deps
            results = options.get("deferred_tool_results")
            decisions = results.approvals.items() if results else ()
            answers = [_answered(Question(id_, "", {}, id_), decision) for id_, decision in decisions]
            if settings := self._resolve_instrumentation_settings():
                RunNotes({"deps": case_data(deps)}, answers, settings.include_content)
        return original(self, *args, **options)

    @around(ToolManager, "resolve_deferred_tool_calls")
    async def resolve(original: Hook, self: Any, requests: Any, **options: Any) -> Any:
        questions = list(map(_question, requests.approvals))
        if questions and not requests.calls and all(each.answer_as_recorded() for each in questions):
            results = DeferredToolResults(approvals={each.id: _decision(each) for each in questions})
        else:
            results = await original(self, requests, **options)
        decisions = results.approvals if results else {}
        if self.ctx.trace_include_content:
            note_questions(
                _answered(replace(each, at_once=True), decisions[each.id])
                if each.id in decisions
                else replace(each, approved=None, answer=None)
                for each in questions
            )
        return results


def note_request(validated: Any, call: Call) -> None:
    """Is called when a running tool has raised `ApprovalRequired`."""
    if not (call.shows_gate() or _is_behind_gate(validated.tool)):
        _asked_unseen.add(validated.call.tool_call_id)


async def ask_as_recorded(validated: Any, call: Call, start: Callable[[], Awaitable[Any]]) -> None:
    """A denied call has no recording, so the framework has to hear the question that the tool would ask."""
    rehearsal = call.rehearsal
    if rehearsal.is_by_server:
        return
    if not validated.ctx.tool_call_approved:
        await call.rehearse_async(start)
        is_recorded = any(each["name"] == call.name for each in playback.situation().get("approvals", ()))
        if rehearsal.asks or (is_recorded and _is_behind_gate(validated.tool)):
            raise ApprovalRequired
    rehearsal.asks = False


def _is_behind_gate(tool: Any) -> bool:
    toolset = getattr(tool, "source_toolset", None)
    while toolset is not None and not isinstance(toolset, ApprovalRequiredToolset):
        toolset = getattr(toolset, "wrapped", None)
    return toolset is not None


def _question(call: Any) -> Question:
    question = Question(call.tool_call_id, call.tool_name, call.args_as_dict(), call.tool_call_id)
    question.asked_by_tool = question.id in _asked_unseen
    _asked_unseen.discard(question.id)
    return question


def _answered(question: Question, decision: Any) -> Question:
    question.approved = decision is True or isinstance(decision, ToolApproved)
    question.answer = getattr(decision, "override_args" if question.approved else "message", None)
    return question


def _decision(question: Question) -> Any:
    if question.approved:
        return ToolApproved(override_args=question.answer)
    return ToolDenied(question.answer) if question.answer else ToolDenied()


def holds_media(result: Any) -> bool:
    """The framework's own span keeps such a result only in a form from which it cannot be rebuilt."""
    if isinstance(result, ToolReturn):
        return bool(result.content) or values.holds_media(result.return_value)
    return values.holds_media(result)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _rebuilt(kind: Any, fields: dict[str, Any]) -> Any:
    if kind is not ToolReturn:
        fields = {name.lstrip("_"): value for name, value in fields.items()}
    if kind is not BinaryContent:
        return kind(**fields)
    return BinaryContent.narrow_type(BinaryContent(values.as_bytes(fields.pop("data")), **fields))
